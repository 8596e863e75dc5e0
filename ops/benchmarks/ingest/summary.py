"""From throughput runs to medians, steady rates and ratios."""

from statistics import median
from typing import Any

from ops.benchmarks.ingest.reports import figure, table
from ops.benchmarks.ingest.systems import SYSTEMS
from ops.benchmarks.ingest.workloads import WORKLOADS

START_UP = "start-up"
Run = dict[str, Any]

_MEASURES = {
    "start_up_seconds": ("start-up, s", 1),
    "wall_seconds": ("wall, s", 1),
    "cpu_seconds": ("CPU, s", 1),
    "postgres_cpu_seconds": ("PostgreSQL CPU, s", 1),
    "other_cpu_seconds": ("other CPU, s", 1),
    "peak_mb": ("peak memory, MB", 0),
}
# What Streamer is compared with: each system, or the fastest or the slowest of several.
_COMPARISONS = (
    ("Flink SQL", ("flink",), max),
    ("Flink SQL, with windows and history", ("flink-full",), max),
    ("the faster Python rival", ("pathway", "quix", "quix-state"), max),
    ("one commit an event", ("each-event",), max),
    ("the lower ceiling", ("read-kafka-python", "postgres"), min),
)


def summarise(runs: list[Run]) -> str:
    results = {name: medians(runs, name) for name in WORKLOADS}
    parts = [
        f"### {name}\n\n{_results_table(found)}\n{_ratios_table(found)}"
        for name, found in results.items()
        if found
    ]
    parts.append(_growth_table(results["ads"], results["ads-10x"]))
    parts += [
        f"Failed: {run['system']} on {run['workload']}: {run['failure']}.\n"
        for run in runs
        if "failure" in run
    ]
    return "\n".join(filter(None, parts))


def medians(runs: list[Run], workload: str) -> dict[str, Run]:
    """By system. One that failed in any run on this workload, or at start-up, has no result."""
    results = {}
    for system in SYSTEMS:
        starts, full = (
            [run for run in runs if (run["workload"], run["system"]) == (name, system)]
            for name in (START_UP, workload)
        )
        if not (starts and full) or any("failure" in run for run in starts + full):
            continue
        result = {key: _median(full, key) for key in _MEASURES}
        start_up = result["start_up_seconds"] = _median(starts, "wall_seconds")
        events, steady_seconds = full[0]["events"], result["wall_seconds"] - start_up
        walls = [run["wall_seconds"] for run in full]
        results[system] = result | {
            "events": events,
            "runs": f"{len(walls)} ({min(walls):.1f} to {max(walls):.1f} s)",
            # A run too short to tell from its start-up has no steady rate.
            "rate": (events - starts[0]["events"]) / steady_seconds if steady_seconds > 0 else None,
        }
    return results


def _median(runs: list[Run], key: str) -> float | None:
    values = [run[key] for run in runs if run.get(key) is not None]
    return median(values) if values else None


def _results_table(results: dict[str, Run]) -> str:
    rows = [
        [
            *(SYSTEMS[system].label, figure(result["events"]), figure(result["rate"])),
            *(figure(result[key], decimals) for key, (_, decimals) in _MEASURES.items()),
            result["runs"],
        ]
        for system, result in results.items()
    ]
    titles = [title for title, _ in _MEASURES.values()]
    return table(["system", "events", "steady events/s", *titles, "runs"], rows)


def _ratios_table(results: dict[str, Run]) -> str:
    rates = {system: result["rate"] for system, result in results.items() if result["rate"]}
    rows = []
    for against, candidates, pick in _COMPARISONS:
        others = [other for other in candidates if other in rates]
        if "streamer" in rates and others:
            other = pick(others, key=rates.get)
            named = f"{against} ({SYSTEMS[other].label})" if len(candidates) > 1 else against
            rows.append([named, figure(rates["streamer"] / rates[other], 2)])
    return table(["Streamer against", "ratio of steady rates"], rows) if rows else ""


def _growth_table(small: dict[str, Run], large: dict[str, Run]) -> str:
    rows = [
        [
            SYSTEMS[system].label,
            figure(result["rate"] / small[system]["rate"], 2),
            *(figure(small[system]["peak_mb"]), figure(result["peak_mb"])),
        ]
        for system, result in large.items()
        if result["rate"] and small.get(system, {}).get("rate")
    ]
    columns = ["system", "rate at 10x over 1x", "peak MB at 1x", "peak MB at 10x"]
    return table(columns, rows) if rows else ""
