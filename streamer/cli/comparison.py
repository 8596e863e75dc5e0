"""What `streamer evaluate` shows."""

from typing import Any

from streamer.cli.output import print_json, print_table
from streamer.clicks.evaluation.protocols import Comparison, Evaluation


def print_comparison(run_id: int, comparison: Comparison, repeats: int, as_json: bool) -> None:
    evaluations = comparison.evaluations
    if as_json:
        run = {"run_id": run_id, "protocol": comparison.protocol}
        hidden = ("curves", "servable")
        print_json(
            [run | {k: v for k, v in vars(e).items() if k not in hidden} for e in evaluations]
        )
        return
    first = evaluations[0]
    splits = f", mean of {repeats} splits" if repeats > 1 else ""
    print_table(
        [
            "model",
            "AUC",
            "95% interval",
            "user AUC",
            "slate AUC",
            "precision",
            "log loss",
            "coverage",
            "fit s",
        ],
        map(_row, sorted(evaluations, key=lambda evaluation: -(evaluation.auc or 0))),
        f"Run {run_id}, {comparison.protocol} protocol{splits}: {first.train_events:,} events to"
        f" train, {first.test_events:,} to test, {first.test_positives:,} of those positive",
    )
    for note in dict.fromkeys(evaluation.note for evaluation in evaluations if evaluation.note):
        about = [_name(evaluation) for evaluation in evaluations if evaluation.note == note]
        print(note if len(about) == len(evaluations) else f"{', '.join(about)}: {note}")


def print_list_comparison(rows: list[dict[str, Any]], as_json: bool) -> None:
    first = rows[0]
    if as_json:
        print_json(rows)
    elif not first["test_users"]:
        print(first["note"])
    else:
        names = "recall", "ndcg", "coverage"
        print_table(
            ["model", "Recall@10", "NDCG@10", "coverage"],
            ([row["model"], *(f"{row[name]:.4f}" for name in names)] for row in rows),
            f"Run {first['run_id']}, {first['protocol']} protocol: {first['test_users']:,} users"
            " tested",
        )


def _name(evaluation: Evaluation) -> str:
    communities = evaluation.parameters.get("communities")
    return evaluation.model + (
        f" z={communities}" if communities and not evaluation.servable else ""
    )


def _row(e: Evaluation) -> list[str]:
    def figure(value: float | None) -> str:
        return "" if value is None else f"{value:.4f}"

    return [
        _name(e),
        figure(e.auc),
        "" if e.auc_low is None else f"{figure(e.auc_low)}-{figure(e.auc_high)}",
        *map(figure, (e.user_auc, e.slate_auc, e.average_precision, e.log_loss, e.coverage)),
        f"{e.fit_seconds:.2f}",
    ]
