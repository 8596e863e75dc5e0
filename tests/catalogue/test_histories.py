"""Any mix of ingest, edits, snapshots, unload and rebuild, against a model in plain Python.

The model stores every row of every file, and works each product out anew from all of them.
"""

import json
import math
import random
import time
from collections import Counter
from contextlib import closing, nullcontext
from pathlib import Path

import psycopg2
import pytest

from streamer.catalogue.offers.placing import configure_offers, place_all
from streamer.catalogue.snapshots.load import load_snapshot
from streamer.config.settings import Settings
from streamer.features import WRITERS
from streamer.pipeline import sources
from streamer.pipeline.files.load import load_file
from streamer.pipeline.files.reading.options import FileOptions
from streamer.pipeline.retraction import retract_sources
from tests.support.products import apply, change, recount, stored

IDS = list("abcdef")
TITLES = ["red shoe", "blue shoes", "tin can 64GB"]
NAMES = ["A", "A > B", "A > B > B", "AB", "C", "C > B"]


def moved(names, old, new):
    def under(name, top):
        return name == top or name.startswith(f"{top} > ")

    def one(name):
        stays = not under(name, old) or (under(new, old) and under(name, new))
        return name if stays else new + name[len(old) :]

    return names and tuple(dict.fromkeys(map(one, names)))


class Shop:
    def __init__(self, database, sql, seed):
        self.database, self.sql, self.chance = database, sql, random.Random(seed)
        self.changes, self.edits, self.renames, self.placed = [], {}, [], {}
        self.files, self.snapshots, self.times, self.echoes = [], {}, [0], {}
        self.topic = self.new_topic()
        # Most rows repeat what was there, as in a nightly export.
        self.usual = {id: self.content() for id in IDS}

    def new_topic(self):
        with self.database.transaction() as connection:
            return sources.add_source(connection, "topic", "products", "topic").id

    def content(self):
        count = self.chance.choice([0, 1, 1, 2])
        return self.chance.choice(TITLES), tuple(self.chance.sample(NAMES, count))

    def rows(self):
        ids = self.chance.sample(IDS, self.chance.randint(2, len(IDS)))
        self.usual[ids[0]] = self.content() if self.chance.random() < 0.5 else self.usual[ids[0]]
        return [(id, *self.usual[id]) for id in ids]

    def keep(self, one):
        names = one.categories
        for old, new in self.renames:
            names = moved(names, old, new)
        names = () if names and self.echoes.get((one.id, *names), math.inf) < one.time_us else names
        self.changes.append(one._replace(categories=names))

    def winners(self):
        latest = {(c.id, c.source_id): c for c in self.changes}
        return {c.id: c for c in sorted(latest.values(), key=lambda c: (c.time_us, c.source_id))}

    def products(self):
        found = {}
        for id, one in self.winners().items():
            if one.categories is None or self.edits.get(id, ()) is None:
                continue
            model = self.placed.get((id, one.title))
            choices = {"person": self.edits.get(id), "feed": one.categories, "model": model}
            by = next((by for by, names in choices.items() if names), None)
            found[id] = (one.title, choices.get(by, ()), by)
        self.placed = {(id, p[0]): p[1] for id, p in found.items() if p[2] == "model"}
        for (id, _), (name,) in self.placed.items():
            self.echoes.setdefault((id, name), self.times[-1])
        return found

    def consume(self):
        """Records may be older than files that were loaded before them."""
        batch = [
            change(id, title, names if self.chance.random() < 0.8 else None, source=self.topic)
            for id in self.chance.sample(IDS, 2)
            for title, names in [self.content()]
        ]
        late = self.chance.choice(self.times[-6:])
        batch = [one._replace(offset=self.times[-1], time_us=late) for one in batch]
        apply(self.database, *batch)
        for one in batch:
            self.keep(one)

    def write(self, rows):
        path = Path(f"{len(self.times)}.jsonl")
        lines = ({"id": i, "title": t, "category": c, "night": path.stem} for i, t, c in rows)
        path.write_text("\n".join(map(json.dumps, lines)))
        return path

    def loaded(self, source, rows):
        self.files.append(source)
        for row in rows:
            self.keep(change(*row, source=source, time=self.times[-1] + 1))

    def load(self):
        rows = self.rows()
        self.loaded(load_file(self.database, WRITERS, "products", self.write(rows)).source_id, rows)

    def snapshot(self):
        name, rows = self.chance.choice("xxy"), self.rows()
        path = self.write(rows)
        reports = load_snapshot(
            *(self.database, WRITERS, name, {path: path.name}, FileOptions()),
            confirm=lambda question: None,
            progress_bar=lambda: nullcontext(lambda share: None),
        )
        source, ids = reports[path].source_id, {id for id, *_ in rows}
        held = dict(self.snapshots.values())
        going = held.pop(name, set()).difference(ids, *held.values())
        going = [id for id in going if self.winners()[id].categories is not None]
        self.loaded(source, rows + [(id,) for id in going])
        self.snapshots[source] = name, ids
        assert reports[path].removed == len(going)

    def take_back(self, source):
        with self.database.transaction() as connection:
            retract_sources(connection, WRITERS, [source])
        name, _ = self.snapshots.pop(source, (None, None))
        later = (id for id, (its, _) in self.snapshots.items() if its == name and id > source)
        heir = next(later, None)
        own = [c for c in self.changes if c.source_id == source]
        removals = [c._replace(source_id=heir) for c in own if heir and c.categories is None]
        self.changes = removals + [c for c in self.changes if c.source_id != source]

    def unload(self):
        if self.files:
            self.take_back(self.files.pop(self.chance.randrange(len(self.files))))

    def rebuild(self):
        self.take_back(self.topic)
        self.topic = self.new_topic()

    def edit(self):
        present = [id for id, one in self.winners().items() if one.categories is not None]
        if not present:
            return
        id, (_, names) = self.chance.choice(present), self.content()
        if names:
            self.sql("SELECT streamer.set_category(%s, %s)", id, list(names))
            self.edits[id] = names
        else:
            self.sql("SELECT streamer.delete_product(%s)", id)
            self.edits[id] = None

    def withdraw(self):
        if self.edits:
            self.sql("SELECT streamer.set_category(%s, NULL)", id := next(iter(self.edits)))
            del self.edits[id]

    def rename(self):
        old, new = self.chance.sample(NAMES, 2)
        try:
            self.sql("SELECT streamer.rename_category(%s, %s)", old, new)
        except psycopg2.errors.NoDataFound:
            assert all(moved(p[1], old, "other") == p[1] for p in self.products().values())
            return
        self.renames.append((old, new))
        self.changes = [c._replace(categories=moved(c.categories, old, new)) for c in self.changes]
        self.edits = {id: moved(names, old, new) for id, names in self.edits.items()}
        self.placed = {key: moved(names, old, new) for key, names in self.placed.items()}
        renamed = {(id, *moved((name,), old, new)): at for (id, name), at in self.echoes.items()}
        self.echoes = renamed | self.echoes

    def place(self):
        waiting = [(id, title) for id, (title, _, by) in self.products().items() if by is None]
        for id, title in waiting:
            for best in self.sql("SELECT category FROM streamer.best_category(%s, 0.1)", title):
                self.placed[id, title] = best
        place_all(self.database)


STEPS = {
    **{Shop.consume: 4, Shop.load: 3, Shop.snapshot: 5, Shop.unload: 4, Shop.rebuild: 1},
    **{Shop.edit: 2, Shop.withdraw: 2, Shop.rename: 1, Shop.place: 2},
}


@pytest.fixture
def sql(database_url):
    """One connection for all, since a new one costs more than these queries."""
    with closing(psycopg2.connect(database_url)) as connection:
        connection.autocommit = True
        cursor = connection.cursor()
        yield lambda statement, *values: cursor.execute(statement, values) or cursor.fetchall()


@pytest.mark.system
@pytest.mark.parametrize("seed", range(2))
def test_products_counts_and_messages_equal_a_recount(database, sql, seed):
    with database.transaction() as connection:
        configure_offers(connection, Settings(assignments_topic="t", assign_probability=0.1))
    shop = Shop(database, sql, seed)
    for step in shop.chance.choices(list(STEPS), STEPS.values(), k=60):
        shop.times.append(time.time_ns() // 1000)
        step(shop)
        expected = shop.products()
        shown = sql("SELECT product_id, title, categories, decided_by FROM streamer.products")
        assert {id: (title, tuple(names), by) for id, title, names, by in shown} == expected, step
        labels = [change(id, *p[:2]) for id, p in expected.items() if p[2] in ("feed", "person")]
        assert stored(sql) == recount(sql, labels), step

        by = Counter(p[2] for p in expected.values())
        totals = (len(expected), by["feed"], by["person"], by["model"], by[None])
        assert sql("TABLE streamer.product_totals") == [totals]
        waiting = {(id, p[0]) for id, p in expected.items() if p[2] is None}
        assert set(sql("SELECT id, title FROM streamer_data.waiting_offers")) == waiting
        deleted = {*shop.winners(), *(id for id, names in shop.edits.items() if not names)}
        ineligible = [id for (id,) in sql("SELECT id FROM streamer_data.ineligible_items")]
        assert sorted(ineligible) == sorted(deleted - expected.keys())
        last = dict(
            sql("SELECT id, value::json FROM streamer_data.unsent_assignments ORDER BY number")
        )
        told = {
            id: (value["title"], tuple(value["categories"]), value["decided_by"])
            for id, value in last.items()
            if value and value["decided_by"] in ("person", "model")
        }
        assert told == {id: p for id, p in expected.items() if p[2] in ("person", "model")}
