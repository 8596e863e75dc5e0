"""Which click model serves, and which are held back."""

from collections.abc import Mapping
from datetime import timedelta
from typing import NamedTuple

from streamer.clicks.evaluation.choice import PINNED, Choice, Hold
from streamer.clicks.models.registry import BASELINE, servable_models
from streamer.config.settings import Settings
from streamer.database.connections import Connection
from streamer.database.statements import Statements
from streamer.errors import InputError

SQL = Statements(__file__)


class Serving(NamedTuple):
    model: str
    pinned: str | None
    # Whether a cycle would see anything that the last one did not.
    outdated: bool
    holds: Mapping[str, Hold]


def check_serving(connection: Connection, settings: Settings) -> Serving:
    delay, events = timedelta(minutes=settings.click_delay_minutes), settings.training_events
    model, pinned, outdated = SQL.check(connection, click_delay=delay, training_events=events).one()
    return Serving(model, pinned, outdated, read_holds(connection))


def read_holds(connection: Connection) -> dict[str, Hold]:
    return {model: Hold(cause, reason) for model, cause, reason in SQL.holds(connection)}


def store_holds(connection: Connection, holds: Mapping[str, Hold], incumbent: str) -> None:
    SQL.clear_holds(connection)
    for model, hold in holds.items():
        SQL.add_hold(connection, model=model, **hold._asdict(), was_serving=model == incumbent)


def pinned_choice(connection: Connection, pinned: str | None) -> Choice | None:
    """The pinned model, if it can serve with no new fit. The caller has `serving` locked."""
    if pinned and (pinned == BASELINE or SQL.has_passed(connection, model=pinned).scalar_one()):
        return Choice(pinned, PINNED)
    return None


def pin(connection: Connection, model: str | None) -> str:
    """Pin a model, or with None let the worker choose again. Return the model that serves now."""
    if model not in (None, *servable_models()):
        raise InputError(f"`{model}` cannot serve: pin {', '.join(servable_models())} or auto.")
    serving: str = SQL.pin(connection, model=model).scalar_one()
    if choice := pinned_choice(connection, model):
        SQL.switch(connection, **choice._asdict())
        return choice.model
    return serving
