"""A synthetic ad log with planted tastes, shaped like the one in the SPM paper.

Banerjee and Ramanathan (WWW 2008) describe theirs: 5,391,436 events, 869,478 users, 232 ads,
0.77% clicks, 80% of them on 5 ads, and 98 ads never clicked.
"""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
from numpy.typing import NDArray

PAPER_EVENTS = 5_391_436
PAPER_USERS = 869_478
PAPER_ADS = 232
_STAR_ADS = 5
# The share of the clicks that each slot gets.
_SLOT_SHARES = (0.4, 0.28, 0.19, 0.13)
_DEFAULT_END = datetime(2025, 1, 1, tzinfo=UTC)


def ad_log(
    events: int = PAPER_EVENTS,
    users: int | None = None,
    ads: int = PAPER_ADS,
    *,
    click_rate: float = 0.0077,
    star_share: float = 0.8,
    unclicked_share: float = 98 / PAPER_ADS,
    tastes: int = 4,
    taste_lift: float = 4.0,
    span: timedelta = timedelta(days=7),
    end: datetime = _DEFAULT_END,
    seed: int = 0,
) -> pl.DataFrame:
    """Columns `user`, `item`, `clicked` and `time`, in time order. Every user and ad appears.

    Without `users`, they grow with `events` in the paper's ratio. The five most shown ads get
    `star_share` of the clicks, and the least shown get none. User `u17` has taste `17 % tastes`,
    as has ad `ad17`, and a user clicks ads of their own taste `taste_lift` times as often.
    """
    if users is None:
        users = max(1, round(events * PAPER_USERS / PAPER_EVENTS))
    if not 0 < max(users, ads) <= events:
        raise ValueError("An ad log needs at least one event for each user and each ad.")
    random = np.random.default_rng(seed)
    user = _draw(random, random.lognormal(0, 1.2, users), events)
    ad = _draw(random, np.arange(1, ads + 1, dtype=np.float64) ** -1.1, events)

    appeal = random.lognormal(0, 0.5, ads).astype(np.float32)
    appeal[ads - round(ads * unclicked_share) :] = 0
    eagerness = random.lognormal(0, 0.7, users).astype(np.float32)
    chance = appeal[ad] * eagerness[user]
    chance[user % tastes == ad % tastes] *= taste_lift
    star = ad < _STAR_ADS
    for part, share in ((star, star_share), (~star, 1 - star_share)):
        if total := chance.sum(where=part, dtype=np.float64):
            chance[part] *= click_rate * events * share / total

    end_us = round(end.timestamp() * 1e6)
    time_us = random.integers(end_us - span // timedelta(microseconds=1), end_us, events)
    time_us.sort()
    return pl.DataFrame(
        {
            "user": _names("u", users).gather(user),
            "item": _names("ad", ads).gather(ad),
            "clicked": random.random(events, np.float32) < chance,
            "time": pl.Series(time_us).cast(pl.Datetime("us", "UTC")),
        }
    )


def demo_log(events: int = 300_000, *, end: datetime = _DEFAULT_END, seed: int = 0) -> pl.DataFrame:
    """A small log with a hundred events a user, enough for a fitted model to find the tastes."""
    return ad_log(
        events,
        users=max(1, events // 100),
        ads=40,
        click_rate=0.08,
        star_share=0.6,
        unclicked_share=0.1,
        taste_lift=8.0,
        end=end,
        seed=seed,
    )


def with_slots(log: pl.DataFrame, seed: int = 0) -> pl.DataFrame:
    """With a column `slot`, from 1. The lower on the page a slot is, the fewer clicks it gets."""
    random = np.random.default_rng(seed)
    of_clicks = random.choice(len(_SLOT_SHARES), len(log), p=_SLOT_SHARES)
    of_skips = random.integers(len(_SLOT_SHARES), size=len(log))
    return log.with_columns(slot=1 + np.where(log["clicked"], of_clicks, of_skips))


def _draw(
    random: np.random.Generator, weights: NDArray[np.float64], size: int
) -> NDArray[np.int32]:
    """Indexes in random order, each at least once, and otherwise in proportion to `weights`."""
    counts = 1 + random.multinomial(size - len(weights), weights / weights.sum())
    drawn = np.repeat(np.arange(len(weights), dtype=np.int32), counts)
    random.shuffle(drawn)
    return drawn


def _names(prefix: str, count: int) -> pl.Series:
    return prefix + pl.int_range(count, eager=True).cast(pl.String)
