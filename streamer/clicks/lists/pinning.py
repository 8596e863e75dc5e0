"""Overriding the choice of the order that `recommend` uses."""

from streamer.clicks.lists.model.registry import CLICKS, LIST_MODELS
from streamer.database.connections import Connection
from streamer.database.statements import Statements
from streamer.errors import InputError

SQL = Statements(__file__)


def pin_lists(connection: Connection, model: str | None) -> str:
    """Pin a model, or with None let the worker choose again. Return what serves now, and why."""
    if model not in (None, CLICKS, *LIST_MODELS):
        raise InputError(
            f"`{model}` is no list model: pin {', '.join(LIST_MODELS)}, {CLICKS} or auto."
        )
    return str(SQL.pin(connection, model=model).scalar_one())
