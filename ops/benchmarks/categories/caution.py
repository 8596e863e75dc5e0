"""How far `best_category` can be trusted, what a typo costs, and which wrong labels are found."""

import argparse
import random
import re
from pathlib import Path

import numpy as np
import polars as pl

from ops.benchmarks.categories import catalogues
from ops.benchmarks.databases import scratch_database
from streamer.catalogue.cycle import run_cycle
from streamer.cli.output import print_table
from streamer.config.settings import Settings
from tests.support.postgres import query

# Each catalogue, and one that sells other things.
UNRELATED = {
    "instacart": "pricerunner",
    "bigbasket": "pricerunner",
    "flipkart": "instacart",
    "pricerunner": "flipkart",
}
_PLANTED = 200


def ask(url, call, titles):
    """The `category` of each title's first row, or None."""
    rows = query(
        url,
        f"SELECT (SELECT category FROM streamer.{call})"
        " FROM unnest(%s::text[]) WITH ORDINALITY t (title, place) ORDER BY place",
        list(titles),
    )
    return [category for (category,) in rows]


def promise(url, test, least):
    """The share of titles that are placed, and the share of those that are right."""
    paths = ask(url, f"best_category(title, {least})", test["title"])
    right = [
        f"{category} > ".startswith(f"{path} > ")
        for path, category in zip(paths, test["category"], strict=True)
        if path
    ]
    return f"{len(right) / len(test):.3f} / {np.mean(right):.3f}"


def with_typo(title, chance):
    """One word of four letters or more loses a letter, gains one, or has one changed or moved."""
    if not (words := list(re.finditer("[A-Za-z]{4,}", title))):
        return title
    word, letter = chance.choice(words), chance.choice("abcdefghijklmnopqrstuvwxyz")
    at = chance.randrange(word.start(), word.end() - 1)
    first, second = title[at : at + 2]
    typed = chance.choice([second, first + letter + second, letter + second, second + first])
    return title[:at] + typed + title[at + 2 :]


def typo_cost(url, test):
    chance = random.Random(0)
    clean, typed = (
        np.mean(np.array(ask(url, "classify(title, 1)", titles)) == test["category"].to_numpy())
        for titles in (test["title"], [with_typo(title, chance) for title in test["title"]])
    )
    return f"{clean - typed:.3f}"


def planted(products, departments):
    """Move some products to the category of a random product of another department."""
    chance, categories = random.Random(0), products["category"].to_list()
    moved = chance.sample(range(len(products)), _PLANTED)
    for row in moved:
        own = departments(categories[row])
        while departments(categories[row]) == own:
            categories[row] = chance.choice(products["category"])
    return products.with_columns(category=pl.Series(categories)), set(moved)


def misfiled(products, departments):
    """The share of planted labels that are suspect, and the other suspects in 1,000 products."""
    products, moved = planted(products, departments)
    with scratch_database() as (url, database):
        catalogues.train(database, products)
        run_cycle(database, Settings())
        found = {int(id) for (id,) in query(url, "SELECT product_id FROM streamer.review_queue")}
    return f"{len(found & moved) / _PLANTED:.3f}", f"{len(found - moved) / len(products) * 1e3:.1f}"


def departments_of(name, folder):
    if name == "instacart":
        return dict(pl.read_csv(folder / "instacart.csv")["aisle", "department"].rows()).get
    return lambda category: category.split(" > ")[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds the data files")
    parser.add_argument("--data", nargs="+", choices=UNRELATED, default=list(UNRELATED))
    parser.add_argument("--titles", type=int, default=1_500, help="how many each figure asks about")
    arguments = parser.parse_args()
    folder, rows = arguments.folder, []
    for name in arguments.data:
        training, test = catalogues.split(getattr(catalogues, name)(folder), seed=0)
        test = test.sample(arguments.titles, seed=0)
        foreign = getattr(catalogues, UNRELATED[name])(folder).sample(arguments.titles, seed=0)
        with scratch_database() as (url, database):
            catalogues.train(database, training)
            run_cycle(database, Settings())
            placed = np.mean([*map(bool, ask(url, "best_category(title)", foreign["title"]))])
            figures = [promise(url, test, least) for least in (0.7, 0.9, 0.97)]
            figures += [f"{placed:.3f}", typo_cost(url, test)]
        rows.append((name, *figures, *misfiled(training, departments_of(name, folder))))
    promises = [f"placed / right at {least}" for least in (0.7, 0.9, 0.97)]
    others = ["unrelated placed", "typo", "planted found", "false alarms in 1,000"]
    print_table(["catalogue", *promises, *others], rows, "Caution")


if __name__ == "__main__":
    main()
