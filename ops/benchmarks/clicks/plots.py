"""Prints the table of AUCs, and draws the plots, from what quality.py wrote."""

import json
import sys
from pathlib import Path

import matplotlib.pyplot as plt

TITLES = {
    "movielens": "MovieLens-1M",
    "mind": "MIND sample",
    "ebnerd": "EB-NeRD sample",
    "movietweetings": "MovieTweetings",
    "talkingdata": "TalkingData",
    "ads": "Synthetic ads",
}
CURVES = ("factors", "plsa", "smoothed", "spm", "item_rate", "item_knn")


def print_table(results, protocol, figure="auc"):
    columns = {
        TITLES[name]: {f"`{row['model']}`": row[figure] for row in result[protocol]}
        | {rival: row[figure] for rival, row in result[f"{protocol}_rivals"].items()}
        for name, result in results.items()
        if protocol in result
    }
    print(f"\n| `{figure}`, `{protocol}` | {' | '.join(columns)} |\n{'|---' * (len(columns) + 1)}|")
    for model in next(iter(columns.values()), []):
        cells = []
        for column in columns.values():
            text = "" if column[model] is None else f"{column[model]:.4f}"
            cells.append(
                f"**{text}**" if column[model] == max(filter(None, column.values())) else text
            )
        print(f"| {model} | {' | '.join(cells)} |")


def draw_roc(axes, result):
    rows = {row["model"]: row for row in result["paper"]}
    for model in CURVES:
        curves = rows[model]["curves"]
        axes.plot(
            curves["false_positive_rates"], curves["true_positive_rates"], label=model, lw=1.2
        )
    axes.plot([0, 1], [0, 1], ":", color="grey", lw=0.8)
    axes.set(xlabel="false positive rate", ylabel="true positive rate", xlim=(0, 1), ylim=(0, 1))


def draw_sweep(axes, result):
    spm, *rows = result["sweep"]
    for model in dict.fromkeys(row["model"] for row in rows):
        points = [(r["parameters"]["communities"], r["auc"]) for r in rows if r["model"] == model]
        axes.plot(*zip(*points, strict=True), "o-", label=model, ms=4)
    axes.axhline(spm["auc"], ls="--", color="black", lw=1, label="spm")
    ticks = sorted({row["parameters"]["communities"] for row in rows})
    axes.set(xscale="log", xlabel="communities", ylabel="AUC")
    axes.set_xticks(ticks, map(str, ticks))
    axes.minorticks_off()


def save(path, results, draw):
    if not results:
        return
    figure, panels = plt.subplots(1, len(results), figsize=(4 * len(results), 3.8), squeeze=False)
    for axes, (name, result) in zip(panels[0], results.items(), strict=True):
        draw(axes, result)
        axes.set_title(TITLES[name])
        axes.legend(fontsize=8, frameon=False)
    figure.tight_layout()
    figure.savefig(path, dpi=90)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    paths = {name: folder / f"{name}.json" for name in TITLES}
    results = {name: json.loads(path.read_text()) for name, path in paths.items() if path.exists()}
    print_table(results, "paper")
    print_table(results, "time")
    print_table(results, "time", "slate_auc")
    shown = {name: results[name] for name in ("movielens", "mind", "ads") if name in results}
    save(folder / "roc.png", shown, draw_roc)
    save(folder / "communities.png", {n: r for n, r in results.items() if "sweep" in r}, draw_sweep)
