"""The status that the command, the page, /healthz and the metrics all show.

The checks themselves are the view `streamer.health`. Only the check `database` is made here.
"""

from typing import Any

from streamer.errors import StreamerError
from streamer.monitor.overview import Overview

Status = dict[str, Any]


def read_status(views: Overview, most_reasons: int = 10) -> Status:
    checks = views.rows("checks")
    return {
        "healthy": all(check["state"] != "failing" for check in checks),
        "checks": checks,
        "totals": views.row("totals"),
        "offers": views.row("offers"),
        "sources": views.rows("sources"),
        "partitions": views.rows("partitions"),
        "reject_reasons": views.rows("reject_reasons", most=most_reasons),
        "processes": views.rows("processes"),
        "serving": views.row("serving"),
        "evaluations": views.rows("evaluations"),
        "list_evaluations": views.rows("list_evaluations"),
        "category_evaluation": views.row("category_evaluation"),
    }


def read_service_status(views: Overview, service_id: str, expected: int) -> Status:
    """The status of one `consume` or `work`, which should have `expected` processes running."""
    processes = [row for row in views.rows("processes") if row["service_id"] == service_id]
    running = sum(row["state"] == "running" for row in processes)
    problems = sorted({row["problem"] for row in processes if row["problem"]})
    check = {
        "name": "processes",
        "state": "ok" if running >= expected else "failing",
        "message": " ".join([f"{running} of {expected} running.", *problems]),
    }
    return {"healthy": running >= expected, "checks": [check], "processes": processes}


def unreadable(error: StreamerError) -> Status:
    """The status when the database gives none."""
    check = {"name": "database", "state": "failing", "message": str(error)}
    return {"healthy": False, "checks": [check]}
