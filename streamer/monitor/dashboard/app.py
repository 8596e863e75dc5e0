"""The dashboard's routes. All of them only read."""

from collections.abc import Callable, Sequence
from functools import partial
from time import monotonic

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.gzip import GZipMiddleware
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from streamer.database.connections import Database
from streamer.database.failures import NoConnectionError
from streamer.monitor.dashboard import sections
from streamer.monitor.dashboard.cache import Cached
from streamer.monitor.dashboard.server import as_json, as_metrics, as_verdict
from streamer.monitor.metrics import stream_metrics
from streamer.monitor.overview import overview
from streamer.monitor.status import Status

_LONGEST_QUESTION = 2000
_HEALTH_CACHE_SECONDS = 1
_OTHER_CACHE_SECONDS = 60
# A database that takes this long to begin a transaction has also held up the heartbeats.
_FROZEN_SECONDS = 15
# For this long after an outage, the checks allow for it.
_RECOVERY_SECONDS = 60

Endpoint = Callable[[Request], Response]
Section = Callable[..., Status]


def dashboard_app(
    database: Database, servable: Sequence[str], kafka_servers: str | None = None
) -> Starlette:
    """`servable` names the click models that can serve. The page calls the others baselines."""
    read = _Reader(database)
    health = Cached(partial(read, sections.health), _HEALTH_CACHE_SECONDS)
    heavy_users = Cached(partial(read, sections.heavy_users), _OTHER_CACHE_SECONDS)

    def readyz(request: Request) -> Response:
        status = health()
        return as_verdict(request, {"healthy": True, "checks": []} if _is_read(status) else status)

    def metrics(_: Request) -> Response:
        status = health()
        slow = {"heavy_users": heavy_users()} if _is_read(status) else {}
        return as_metrics(stream_metrics(status | slow))

    def section(part: Section, *arguments: str) -> Endpoint:
        """A database that is down is an answer like any other here, and the page shows it."""
        cached = Cached(partial(read, part, *arguments), _OTHER_CACHE_SECONDS)
        return lambda _: as_json(cached() | {"servable": servable})

    routes = [
        Route("/healthz", lambda request: as_verdict(request, health())),
        Route("/readyz", readyz),
        Route("/metrics", metrics),
        Route("/api/health", lambda _: as_json(health() | {"kafka_servers": kafka_servers})),
        *(
            Route(f"/api/{part.__name__}", section(part))
            for part in (sections.traffic, sections.offers, sections.examples)
        ),
        *(
            Route(f"/api/{part.__name__}/{span}", section(part, span))
            for part in (sections.clicks, sections.lists, sections.categories)
            for span in sections.SPANS
        ),
        *(
            Route(f"/api/{part.__name__}", _question(partial(read, part), "q"))
            for part in (sections.classify, sections.match, sections.recommend, sections.similar)
        ),
        Route("/api/rank", _question(partial(read, sections.rank), "q", "user", "context")),
        Mount("/", StaticFiles(packages=[("streamer.monitor.dashboard", "static")], html=True)),
    ]
    return Starlette(routes=routes, middleware=[Middleware(GZipMiddleware, compresslevel=1)])


def _is_read(status: Status) -> bool:
    return "totals" in status


class _Reader:
    """Reads a section, and tells the checks when it last found the database away."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._away_at = -float("inf")

    def __call__(self, section: Section, *arguments: str) -> Status:
        began = monotonic()
        try:
            with overview(self._database, sections.SQL) as views:
                if monotonic() - began > _FROZEN_SECONDS:
                    self._away_at = monotonic()
                if (ago := monotonic() - self._away_at) < _RECOVERY_SECONDS:
                    views.row("note_outage", ago=ago)
                return section(views, *arguments)
        except NoConnectionError:
            self._away_at = monotonic()
            raise


def _question(read: Section, *names: str) -> Endpoint:
    def answer(request: Request) -> Response:
        texts = [request.query_params.get(name, "") for name in names]
        if any(len(text) > _LONGEST_QUESTION or "\0" in text for text in texts):
            refusal = f"Type at most {_LONGEST_QUESTION:,} characters, with no NUL."
            return PlainTextResponse(refusal, 400)
        return as_json(Cached(partial(read, *texts), longest_seconds=0)())

    return answer
