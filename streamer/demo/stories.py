"""Synthetic stories that break and fade, shown to the users of the ad log."""

from datetime import datetime

import numpy as np
import polars as pl

_STORIES, _APART_HOURS = 20, 8
_NEWEST_HOURS = 0.75
# A story is shown for two days, and its click rate halves every three hours.
_SHOWN_HOURS, _HALF_LIFE_HOURS = 48, 3
_FIRST_RATE, _LAST_RATE = 0.5, 0.01


def story_log(events: int, users: pl.Series, end: datetime, seed: int = 0) -> pl.DataFrame:
    """With the columns of an ad log. `story1` broke 45 minutes before the end, `story2` 8 hours
    before that, and so on."""
    random = np.random.default_rng(seed)
    story = random.integers(_STORIES, size=2 * events)
    # It is shown most while it is new.
    age = _SHOWN_HOURS * random.random(len(story)) ** 3
    hours_ago = _NEWEST_HOURS + _APART_HOURS * story - age
    chance = _LAST_RATE + _FIRST_RATE * 0.5 ** (age / _HALF_LIFE_HOURS)
    log = pl.DataFrame(
        {
            "user": users.sample(len(story), with_replacement=True, seed=seed),
            "item": "story" + pl.Series(story + 1).cast(pl.String),
            "clicked": random.random(len(story)) < chance,
            "time": (hours_ago * 3600e6).astype("timedelta64[us]"),
        }
    )
    return log.filter(hours_ago > 0).head(events).with_columns(time=end - pl.col("time"))
