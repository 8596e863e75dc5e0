"""What each part of the page shows."""

import json

from streamer.database.statements import Statements
from streamer.monitor.overview import Overview, Row
from streamer.monitor.status import Status, read_status

SQL = Statements(__file__)

# The spans that the page offers for its histories, in days.
SPANS = {"day": 1, "week": 7, "month": 31, "all": 36_500}
# Past this many rows, the page names the view that has the rest.
_MOST = 200
_STEPS = 200


def health(views: Overview) -> Status:
    return read_status(views, _MOST) | {"rates": views.rows("rates")}


def traffic(views: Overview) -> Status:
    return {
        "trending": _trending(views),
        "heavy_users": views.rows("heavy_users", most=_MOST),
        "totals": views.row("totals"),
        "cardinalities": views.row("cardinalities"),
        "top_items": _titled(views, views.rows("top_items", most=_MOST)),
        "contexts": views.rows("context_rates", most=_MOST),
    }


def _trending(views: Overview) -> Status:
    """The last hour, or the last day where an hour is too short for anything to rise."""
    [end] = views.rows("trending_until")
    for period in ("hour", "day"):
        if items := views.rows("trending", period=period, until=end["until"]):
            break
    return end | {"period": period, "items": _titled(views, items)}


def heavy_users(views: Overview) -> Status:
    heaviest = views.row("heavy_users", most=1)
    return {"users": heaviest["total"] if heaviest else 0}


def clicks(views: Overview, span: str) -> Status:
    evaluations = views.rows("evaluations")
    run_id = evaluations[0]["run_id"] if evaluations else None
    return _history(views, "clicks", span) | {
        "serving": views.row("serving"),
        "evaluations": evaluations,
        "roc": views.rows("roc", run_id=run_id),
        "calibration": views.rows("calibration", run_id=run_id),
    }


def lists(views: Overview, span: str) -> Status:
    return _history(views, "lists", span) | {
        "serving": views.row("serving"),
        "evaluations": views.rows("list_evaluations"),
    }


def categories(views: Overview, span: str) -> Status:
    latest = views.row("category_evaluation")
    run_id = latest["run_id"] if latest else None
    return _history(views, "categories", span) | {
        "latest": latest,
        "weakest": views.rows("weakest_categories", run_id=run_id, most=_MOST),
        "confusions": views.rows("confusions", run_id=run_id),
    }


def offers(views: Overview) -> Status:
    return {"totals": views.row("offers"), "queue": views.rows("review_queue", most=_MOST)}


def examples(views: Overview) -> Status:
    return {"users": views.rows("some_users"), "items": views.rows("some_items")}


def classify(views: Overview, title: str) -> Status:
    return {
        "categories": views.rows("classified", title=title),
        "evidence": views.rows("evidence", title=title),
        "best": views.row("best_category", title=title),
    }


def match(views: Overview, title: str) -> Status:
    return {"products": views.rows("same_product", title=title)}


def recommend(views: Overview, user_id: str) -> Status:
    return {
        "user": views.row("user", user_id=user_id),
        "items": _titled(views, views.rows("recommended", user_id=user_id)),
        "serving": views.row("serving"),
    }


def similar(views: Overview, item_id: str) -> Status:
    asked, *items = _titled(views, [{"item_id": item_id}, *views.rows("similar", item_id=item_id)])
    return {"asked": asked, "items": items}


def rank(views: Overview, slate: str, user_id: str, context: str) -> Status:
    pairs = (entry.partition("=") for entry in _entries(context))
    fields = json.dumps({field.strip(): value.strip() for field, _, value in pairs})
    items = views.rows("ranked", user_id=user_id, items=_entries(slate), context=fields)
    return {"user": views.row("user", user_id=user_id), "items": _titled(views, items)}


def _entries(text: str) -> list[str]:
    """One a line, so that an id may hold a comma, or else separated by commas."""
    return [entry.strip() for entry in text.split("\n" if "\n" in text else ",") if entry.strip()]


def _history(views: Overview, job: str, span: str) -> Status:
    """Too many cycles are thinned by their ids, so that any span costs a few hundred probes."""
    cycles = views.rows(f"{job}_cycles", days=SPANS[span], most=_STEPS + 2)
    run_ids = [cycle["run_id"] for cycle in cycles]
    if thinned := len(cycles) > _STEPS + 1:
        first, last = cycles[0]["run_id"], cycles[0]["newest"]
        run_ids = [first + (last - first) * step // _STEPS for step in range(_STEPS + 1)]
    history = views.rows(f"{job}_history", run_ids=run_ids)
    return {"span": span, "thinned": thinned, "history": history}


def _titled(views: Overview, items: list[Row]) -> list[Row]:
    products = views.rows("titles", ids=[item["item_id"] for item in items])
    titles = {product["product_id"]: product["title"] for product in products}
    return [item | {"title": titles.get(item["item_id"])} for item in items]
