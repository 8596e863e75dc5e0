"""The names that columns commonly have."""

import re
import unicodedata

from streamer.config.topics import FIELDS, SourceKind

# For each field, groups of names. A later group is used only where no earlier one fits.
Names = dict[str, list[list[str]]]

_NAMES = {
    "user": (
        "user userid",
        "uid customer customerid visitor visitorid reviewerid memberid clientid username",
    ),
    "item": (
        "item itemid movieid productid adid bookid articleid",
        "movie product ad book article sku isbn asin iid newsid songid trackid videoid contentid",
        "clickeditem clickeditemid clickedproductid",
    ),
    "clicked": ("clicked click isclick isclicked", "clicks clk hasclicked wasclicked label"),
    "rating": ("rating", "ratings bookrating movierating userrating stars starrating"),
    "type": ("type eventtype", "event action", "eventname seaction behavior behaviortype"),
    "time": (
        "time timestamp eventtime eventtimestamp datetime ts",
        "date eventdate createdat occurredat clicktime unixtime",
    ),
    "id": ("id productid itemid", "sku asin productcode", "parentasin handle urlhandle"),
    "title": ("title producttitle productname itemname", "name product"),
    "description": ("description productdescription", "desc", "bodyhtml"),
    "category": (
        "category categoryname productcategory",
        "maincategory",
        "categorylabel categories label",
    ),
    "category_path": (),
    "available": ("available isavailable",),
    "expires_at": ("expiresat",),
}
_OWN_NAMES: dict[SourceKind, dict[str, tuple[str, ...]]] = {
    "interactions": {"id": ("id", "eventid messageid")},
    # A catalogue's other dates, such as that of a launch, do not order its versions.
    "products": {"time": ("time",)},
}
NAMES: dict[SourceKind, Names] = {
    kind: {name: [group.split() for group in (_NAMES | own)[name]] for name in FIELDS[kind]}
    for kind, own in _OWN_NAMES.items()
}
REQUIRED = {"interactions": ("user", "item"), "products": ("title", "category")}
# Trackers put these beside a user id that is empty until the visitor signs in.
ANONYMOUS_USERS = ["anonymousid", "userpseudoid", "domainuserid"]
# Lists whose elements are items, or hold an item's `id`.
ITEM_LISTS = {
    f"{name}{ending}"
    for name in ("item", "product", "ad", "article", "movie", "sku", "impression", "result")
    for ending in ("", "id", "s", "ids", "list")
} | {"slate", "recommendations", "candidates", "shown"}


def plain(name: str) -> str:
    """`User-ID`, `userId` and `user id` are one name."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())
