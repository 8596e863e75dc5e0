"""A status as people read it."""

from collections.abc import Mapping, Sequence

import typer

from streamer.cli.output import as_text, print_table
from streamer.monitor.overview import Row
from streamer.monitor.status import Status

_COLOURS = {"ok": "green", "warning": "yellow", "failing": "red"}
_MOST_PARTITIONS = 20
_OUTCOMES = ("counted", "rejected", "filtered", "duplicates", "forgotten")


def print_status(status: Status) -> None:
    warnings = sum(check["state"] == "warning" for check in status["checks"])
    if not status["healthy"]:
        typer.secho("Unhealthy", fg="red", bold=True)
    elif warnings:
        typer.secho(
            f"Healthy, with {warnings} warning{'s' * (warnings > 1)}", fg="yellow", bold=True
        )
    else:
        typer.secho("Healthy", fg="green", bold=True)
    for check in status["checks"]:
        state = typer.style(f"{check['state']:<7}", fg=_COLOURS[check["state"]])
        typer.echo(f"  {state}  {check['name']:<10}  {as_text(check['message'])}")
    _print_totals(status["totals"])
    _table("Records", status["sources"], ["source", *_OUTCOMES], "last read")
    _print_partitions(status["partitions"])
    _table("Top reject reasons", status["reject_reasons"], ["records", "source", "reason"], "last")
    _print_clicks(status["serving"], status["evaluations"])
    lists = [row for row in status["list_evaluations"] if row["test_users"]]
    _table("Lists of 10", lists, ["model", "recall", "ndcg", "coverage", "test_users"], "measured")
    if latest := status["category_evaluation"]:
        figures = ["top1", "top3", "macro_f1", "test_products", "note"]
        _table("Categories", [latest], figures, "measured")


def _print_totals(totals: Row) -> None:
    users, items = (
        f"{'about ' if totals[f'{side}_estimated'] else ''}{totals[side]:,}"
        for side in ("users", "items")
    )
    rate, speed = totals["positive_rate"], totals["records_per_second"]
    lines = {
        "events": f"{totals['events']:,}",
        "positives": f"{totals['positives']:,}" + ("" if rate is None else f" ({rate:.2%})"),
        "users": users,
        "items": items,
        "products": f"{totals['products']:,}",
        "categories": f"{totals['categories']:,}",
        "records/s": None if speed is None else f"{speed:,.0f}",
    }
    _print_lines("Totals", lines)


def _print_partitions(partitions: list[Row]) -> None:
    title = "Progress"
    if len(partitions) > _MOST_PARTITIONS:
        title += f" (the {_MOST_PARTITIONS} of {len(partitions)} partitions with most lag)"
        partitions = sorted(partitions, key=lambda row: -(row["lag"] or 0))[:_MOST_PARTITIONS]
    columns = ["source", "partition", "next_offset", "lag", "obstacle"]
    _table(title, partitions, columns, "lag checked")


def _print_clicks(serving: Row, evaluations: list[Row]) -> None:
    lines = {
        "model": serving["model"] + _pin(serving),
        "why": serving["reason"],
        "fitted": _age(serving),
        "trend": serving["trend"] and f"{serving['trend']} (usual AUC {serving['usual_auc']:.3f})",
        "lists": serving["list_reason"],
    }
    _print_lines("Serving", lines)
    figures = ["model", "auc", "auc_low", "auc_high", "log_loss", "test_events", "note"]
    _table("Latest evaluation", evaluations, figures, "measured")


def _pin(serving: Row) -> str:
    pinned = serving["pinned"]
    if pinned in (None, serving["model"]):
        return " (pinned)" if pinned else ""
    when = "but held back" if pinned in serving["held_back"] else "from the next cycle"
    return f" ({pinned} is pinned, {when})"


def _print_lines(title: str, lines: Mapping[str, str | None]) -> None:
    typer.secho(f"\n{title}", bold=True)
    for name, text in lines.items():
        if text:
            print(f"{name:<10}  {as_text(text)}")


def _table(title: str, rows: list[Row], columns: Sequence[str], age_heading: str) -> None:
    """Leaves out a column with no value, and a table with no row."""
    columns = [name for name in columns if any(row[name] is not None for row in rows)]
    if rows:
        cells = ([*(_rounded(row[name]) for name in columns), _age(row)] for row in rows)
        print_table([*columns, age_heading], cells, title)


def _rounded(value: object) -> object:
    return round(value, 4) if isinstance(value, float) else value


def _age(row: Row) -> str:
    seconds = row["age_seconds"]
    if seconds is None:
        return "never"
    units = ((86_400, "days"), (3600, "h"), (60, "min"))
    size, unit = next((pair for pair in units if seconds >= 2 * pair[0]), (1, "s"))
    return f"{max(seconds, 0) // size:.0f} {unit} ago" + (" (stale)" if row.get("stale") else "")
