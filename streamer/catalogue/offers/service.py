"""Keeps offers moving beside a consumer or a worker, whichever is running."""

import logging
import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from streamer.catalogue.offers.placing import configure_offers, place_all, place_some
from streamer.catalogue.offers.sending import Sender
from streamer.config.settings import Settings
from streamer.database.connections import Database
from streamer.errors import StreamerError

log = logging.getLogger(__name__)

# How long a command that is otherwise done goes on trying unsure offers again.
RETRY_SECONDS = 10
_IDLE_SECONDS = 0.5
_FAILED_SECONDS = 3


@contextmanager
def tending_offers(database: Database, settings: Settings) -> Iterator[None]:
    """Placing and sending have a thread each, so that a broker's outage holds up only sending."""
    stop = threading.Event()

    def configure() -> bool:
        with database.transaction() as connection:
            configure_offers(connection, settings)
        return True

    def place() -> None:
        _repeat("Offers are not placed", configure, stop, once=True)
        _repeat("Offers are not placed", lambda: place_some(database), stop)

    def send() -> None:
        with Sender(database, settings) as sender:
            _repeat("Assignments are not sent", sender.send_some, stop)

    for job in (place, send):
        threading.Thread(target=job, name=f"{job.__name__} offers", daemon=True).start()
    try:
        yield
    finally:
        stop.set()


def finish_offers(database: Database, settings: Settings, retry_seconds: float = math.inf) -> None:
    """What a command does before it ends. Whatever cannot be sent now stays stored."""
    with database.transaction() as connection:
        configure_offers(connection, settings)
    place_all(database, retry_seconds)
    try:
        with Sender(database, settings) as sender:
            while sender.send_some(wait=True):
                pass
    except StreamerError as error:
        log.warning("Assignments are kept to be sent later. %s", error)


def _repeat(what: str, step: Callable[[], bool], stop: threading.Event, once: bool = False) -> None:
    """`step` returns whether it had work. A failure is logged when it begins."""
    failing = False
    while not stop.is_set():
        try:
            busy, failing = step(), False
        except Exception as error:
            if not (failing or stop.is_set()):
                known = isinstance(error, StreamerError)
                log.warning("%s for now. %s", what, error, exc_info=not known)
            busy, failing = False, True
        if busy and once:
            return
        if not busy:
            stop.wait(_FAILED_SECONDS if failing else _IDLE_SECONDS)
