"""The worker: a cycle, a pause, and again. Several workers take turns."""

import logging
import threading
import time
from contextlib import suppress

from streamer.catalogue.offers.service import finish_offers, tending_offers
from streamer.config.settings import Settings
from streamer.database.connections import Database
from streamer.database.revision import check_revision
from streamer.errors import SchemaError, StreamerError
from streamer.monitor.heartbeat import Vitals, heartbeat
from streamer.pipeline.kafka.lag import poll_lag, watch_lag
from streamer.pipeline.sources import counted_records
from streamer.signals import stop_on_signals
from streamer.worker.jobs import run_jobs
from streamer.worker.lease import LeaseLostError

log = logging.getLogger(__name__)

_LOOK_SECONDS = 10


def work(database: Database, settings: Settings, service_id: str | None = None) -> None:
    """Run until SIGTERM or Ctrl-C. Either abandons a fit, which leaves the old model serving."""
    stop_on_signals(exit_status=0)
    vitals = Vitals(settings.work_interval_seconds)
    threading.Thread(target=watch_lag, args=(database, settings, vitals), daemon=True).start()
    with heartbeat(database, "worker", vitals, service_id), tending_offers(database, settings):
        while True:
            counted = _counted(database)
            try:
                check_revision(database)
                run_jobs(database, settings)
                vitals.progress()
            except SchemaError:
                raise
            except LeaseLostError as error:
                log.warning("%s", error)
            except StreamerError as error:
                log.warning("%s", error)
                vitals.problem = str(error)
            _pause(database, settings.work_interval_seconds, counted)


def _pause(database: Database, seconds: float, counted: int) -> None:
    """End early once the data has doubled, so that a new installation soon has its models."""
    deadline = time.monotonic() + seconds
    while (left := deadline - time.monotonic()) > 0:
        time.sleep(min(left, _LOOK_SECONDS))
        if _counted(database) > 2 * counted:
            return


def _counted(database: Database) -> int:
    """Return 0 if the database is down. The next cycle reports that."""
    with suppress(StreamerError), database.transaction() as connection:
        return counted_records(connection)
    return 0


def work_once(database: Database, settings: Settings, service_id: str | None = None) -> None:
    try:
        poll_lag(database, settings)
    except StreamerError as error:
        log.warning("Lag is not checked. %s", error)
    with heartbeat(database, "worker", Vitals(), service_id):
        run_jobs(database, settings)
        finish_offers(database, settings)
