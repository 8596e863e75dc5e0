"""A simulated site whose items change: the clicks that each way of choosing an item earns.

usage: python -m ops.benchmarks.clicks.simulation [SEED]
Twenty items are on offer. Each stays for two days, with a planted click rate that halves in a day
or stays as it is. A visitor is shown one, and the oracle always shows the best. The site learns
only from what it showed, with a commit every five minutes and a cycle every twelve hours.
"""

import sys
from contextlib import closing
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import psycopg2

from ops.benchmarks.clicks.filling import commit
from ops.benchmarks.databases import scratch_database
from streamer.clicks.cycle import run_cycle
from streamer.clicks.serving import pin
from streamer.config.settings import Settings

STEP, STEPS_A_DAY, DAYS = timedelta(minutes=5), 288, 4
ON_OFFER, LIFE_STEPS = 20, 2 * STEPS_A_DAY
VISITORS, VISITS_A_STEP = 50_000, 50
START = datetime(2025, 1, 1, tzinfo=UTC)
CHOOSE = """SELECT (SELECT item_id FROM streamer.rank_items(visitor, %s, explore => %s) LIMIT 1)
    FROM unnest(%s) visitor"""
# Each has its `explore` and its pinned model.
WAYS = {"smoothed, best first": (0, "smoothed"), "explore 1": (1, None), "explore 0.3": (0.3, None)}


def share_of_oracle(explore, pinned, fading, seed):
    random = np.random.default_rng(seed)
    apart = LIFE_STEPS // ON_OFFER
    planted = random.beta(2, 18, ON_OFFER + DAYS * STEPS_A_DAY // apart + 1)
    earned = best = 0
    with (
        scratch_database() as (url, database),
        closing(psycopg2.connect(url)) as connection,
    ):
        connection.autocommit = True
        cursor = connection.cursor()
        with database.transaction() as own:
            pin(own, pinned)
        for step in range(DAYS * STEPS_A_DAY):
            if step and step % (STEPS_A_DAY // 2) == 0:
                run_cycle(database, Settings())
            offered = step // apart + np.arange(ON_OFFER)
            age_days = (step - (offered - ON_OFFER + 1) * apart) / STEPS_A_DAY
            rates = dict(
                zip(map(str, offered), planted[offered] * 0.5 ** (age_days * fading), strict=True)
            )
            users = [f"u{user}" for user in random.integers(VISITORS, size=VISITS_A_STEP)]
            cursor.execute(CHOOSE, (list(rates), explore, users))
            items = [item for (item,) in cursor]
            chances = np.array([rates[item] for item in items])
            earned, best = earned + chances.sum(), best + len(users) * max(rates.values())
            clicked = random.random(len(users)) < chances
            visits = pl.DataFrame({"user": users, "item": items, "clicked": clicked})
            commit(database, visits.with_columns(time=START + step * STEP))
        cursor.execute("SELECT model FROM streamer.serving_model")
        return f"{earned / best:.1%} ({cursor.fetchone()[0]} serves at the end)"


if __name__ == "__main__":
    seed = int(sys.argv[1]) if sys.argv[1:] else 0
    for fading in (False, True):
        for name, way in WAYS.items():
            found = share_of_oracle(*way, fading, seed)
            print(f"{'fading' if fading else 'steady'} rates, {name}: {found}", flush=True)
