"""Which topics to read, and what their records mean."""

import difflib
import re
from datetime import UTC, datetime
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    model_validator,
)

from streamer.config.connections import RegistrySettings
from streamer.config.paths import EACH, HEADER, KEY, POSITION, parse_path

SourceKind = Literal["interactions", "products"]
DateOrder = Literal["dmy", "mdy"]

OUTCOMES = ("clicked", "rating", "type")
FIELDS: dict[SourceKind, tuple[str, ...]] = {
    "interactions": ("user", "item", *OUTCOMES, "time", "id"),
    "products": (
        *("id", "title", "description", "category", "category_path"),
        *("time", "available", "expires_at"),
    ),
}
_KIND_OPTIONS: dict[SourceKind, tuple[str, ...]] = {
    "interactions": (
        *("positive_rating", "impression", "click", "other_types", "constant_type"),
        *("each", "weights", "context"),
    ),
    "products": ("debezium", "split_categories"),
}
MAX_CONTEXT_FIELDS = 8
_MAX_WEIGHT = 1_000_000
# Every part has a leading zero, so writing it shows how wide a format of digits is.
EXAMPLE_TIME = datetime(2001, 2, 3, 4, 5, 6, tzinfo=UTC)


def _listed(value: object) -> object:
    return value if isinstance(value, list | tuple) else (value,)


def _checked_path(text: str) -> str:
    parse_path(text)
    return text


def _checked_time_format(text: str) -> str:
    try:
        is_whole = (
            datetime.strptime(EXAMPLE_TIME.strftime(text), text).date() == EXAMPLE_TIME.date()
        )
    except (ValueError, re.error):
        is_whole = False
    if not is_whole:
        raise ValueError(
            f"`{text}` is no time format with a year, a month and a day: write it like"
            " %y%m%d%H or %d/%m/%Y %H:%M"
        )
    return text


def _named(value: object) -> object:
    """A list of paths stands for a table in which each path is its own name."""
    if isinstance(value, list | tuple) and all(isinstance(path, str) for path in value):
        return {path: path for path in value}
    return value


PathText = Annotated[str, AfterValidator(_checked_path)]
Paths = Annotated[tuple[PathText, ...], BeforeValidator(_listed)]
Weight = Annotated[float, Field(ge=0, le=_MAX_WEIGHT)]
Context = Annotated[dict[str, Annotated[Paths, Field(min_length=1)]], BeforeValidator(_named)]
Words = Annotated[tuple[str | bool | int, ...], BeforeValidator(_listed), Field(min_length=1)]


class Fields(BaseModel):
    """Where each field is. Of several paths, the first with a value wins. `[]` turns one off."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    user: Paths | None = None
    item: Paths | None = None
    clicked: Paths | None = None
    rating: Paths | None = None
    type: Paths | None = None
    time: Paths | None = None
    id: Paths | None = None
    title: Paths | None = None
    description: Paths | None = None
    category: Paths | None = None
    # All of these paths count: they are the levels of one category, from the widest.
    category_path: Paths | None = None
    available: Paths | None = None
    expires_at: Paths | None = None


class Topic(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    name: str = Field(min_length=1)
    kind: SourceKind
    format: Literal["json", "json-schema", "avro", "protobuf"] = "json"
    debezium: bool = False
    fields: Fields = Fields()
    positive_rating: float | None = Field(None, allow_inf_nan=False)
    impression: Words = ("impression",)
    click: Words = ("click",)
    other_types: Literal["reject", "filter"] = "reject"
    constant_type: Literal["impression", "click"] | None = None
    where: dict[PathText, Words] = Field(default_factory=dict)
    each: PathText | None = None
    weights: dict[str, Weight] = Field(default_factory=dict)
    context: Context = Field(default_factory=dict)
    time_format: Annotated[str, AfterValidator(_checked_time_format)] | None = None
    date_order: DateOrder | None = None
    split_categories: str | None = Field(None, min_length=1)

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        mapped = self.fields.model_dump(exclude_none=True)
        for name in mapped:
            if name not in FIELDS[self.kind]:
                [nearest] = difflib.get_close_matches(name, FIELDS[self.kind], 1, cutoff=0)
                raise ValueError(f"{self.kind} have no field `{name}`: did you mean `{nearest}`?")
        changed = self.model_dump(exclude_defaults=True)
        for kind, options in _KIND_OPTIONS.items():
            for name in options:
                if kind != self.kind and name in changed:
                    raise ValueError(f"`{name}` is for topics of {kind}: remove it")
        if self.constant_type and any(mapped.get(name) for name in OUTCOMES):
            raise ValueError("`constant_type` replaces `clicked`, `rating` and `type`: keep one")
        if set(map(as_word, self.impression)) & set(map(as_word, self.click)):
            raise ValueError("`impression` and `click` share a word: keep it in one of them")
        if mapped.get("category_path") and (mapped.get("category") or self.split_categories):
            raise ValueError("`category_path` replaces `category` and `split_categories`: keep one")
        if self.time_format and self.date_order:
            raise ValueError("`time_format` replaces `date_order`: keep one")
        return self

    @model_validator(mode="after")
    def _each_is_used(self) -> Self:
        fields = [text for texts in self.paths().values() for text in texts]
        others = [*self.where, *(text for texts in self.context.values() for text in texts)]
        if self.each is None:
            for text in fields + others:
                if parse_path(text)[0] in (EACH, POSITION):
                    raise ValueError(f"`{text}` needs `each`: set it to the path of the list")
        elif parse_path(self.each)[0] in (KEY, HEADER, EACH, POSITION):
            raise ValueError("`each` must be a list in the record's value: give that list's path")
        elif all(parse_path(text)[0] != EACH for text in fields):
            raise ValueError(
                "`each` would repeat one event, as no field reads the list's element: map `item`"
                " to `@each` or `@each.FIELD`"
            )
        return self

    @model_validator(mode="after")
    def _weights_and_context_can_be_read(self) -> Self:
        if self.weights and not (self.constant_type or self.paths()["type"]):
            raise ValueError("`weights` are for the words of `type`: map `type`, or remove them")
        if len(set(map(as_word, self.weights))) < len(self.weights):
            raise ValueError("`weights` has a word twice, as letter case is ignored: keep one")
        if len(self.context) > MAX_CONTEXT_FIELDS:
            raise ValueError(f"`context` has over {MAX_CONTEXT_FIELDS} fields: remove some")
        if not all(0 < len(name) <= 100 and name.isprintable() for name in self.context):
            raise ValueError("a name in `context` must be 1 to 100 printable characters")
        return self

    def paths(self) -> dict[str, tuple[str, ...]]:
        """The paths of each field. Mapping one outcome turns the defaults of the others off."""
        mapped: dict[str, tuple[str, ...]] = self.fields.model_dump(exclude_none=True)
        if self.each:
            mapped.setdefault("item", (EACH, "item"))
        if mapped.setdefault("category_path", ()):
            mapped["category"] = ()
        chosen = self.constant_type or any(mapped.get(name) for name in OUTCOMES)
        return {
            name: mapped.get(name, () if chosen and name in OUTCOMES else (name,))
            for name in FIELDS[self.kind]
        }


def as_word(value: object) -> str:
    """The form in which a setting's word and a record's value are compared."""
    if isinstance(value, bool):
        return "1" if value else "0"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    word = str(value).strip().casefold()
    return {"true": "1", "false": "0"}.get(word, word)


class TopicSettings(RegistrySettings):
    interactions_topic: str = Field(
        "interactions", min_length=1, description="The topic of interactions."
    )
    products_topic: str = Field("products", min_length=1, description="The topic of products.")
    positive_rating: float | None = Field(
        None, allow_inf_nan=False, description="The lowest rating that counts as positive."
    )
    topics: list[Topic] = Field(
        default_factory=list,
        description="Topics with their formats and mappings, in place of the two default ones.",
    )

    @model_validator(mode="after")
    def _topics_can_be_read(self) -> Self:
        names = [topic.name for topic in self.all_topics()]
        for topic in self.all_topics():
            if names.count(topic.name) > 1:
                raise ValueError(f"The topic {topic.name} is set twice: keep one")
            if topic.format in ("avro", "protobuf") and not self.schema_registry_url:
                raise ValueError(
                    f"The topic {topic.name} is {topic.format}: set `schema_registry_url`"
                )
        return self

    def all_topics(self) -> list[Topic]:
        """Every topic to read, each with the settings that hold for it."""
        topics = list(self.topics)
        listed = {topic.name for topic in topics}
        for kind in FIELDS:
            name = getattr(self, f"{kind}_topic")
            # Beside a list, a default topic is read only if someone asked for it.
            if not listed or (f"{kind}_topic" in self.model_fields_set and name not in listed):
                topics.append(Topic(name=name, kind=kind))
        return [
            topic.model_copy(update={"positive_rating": self.positive_rating})
            if topic.kind == "interactions" and topic.positive_rating is None
            else topic
            for topic in topics
        ]
