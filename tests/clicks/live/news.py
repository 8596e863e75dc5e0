"""A small news site: stories break and fade, readers tire of them, and the top slot does best."""

import numpy as np
from scipy.special import expit

from tests.clicks.planted import LONG_AGO_SECONDS

SLOT_EFFECTS = [0.8, 0, -0.8]


def visits(count=2400, users=150, seconds_apart=40, seed=0):
    """For each visit, the events of its slate. A story breaks every 40 visits."""
    random = np.random.default_rng(seed)
    quality, seen = random.normal(-1, 0.7, 10 + count // 40), set()
    for visit in range(count):
        user, newest = int(random.integers(users)), 9 + visit // 40
        slate = []
        for slot, age in enumerate(random.choice(10, 3, replace=False).tolist()):
            item = newest - age
            log_odds = quality[item] - 0.2 * age + SLOT_EFFECTS[slot] - ((user, item) in seen)
            log_odds += 0.7 * (user % 2 == item % 2)
            seen.add((user, item))
            slate.append(
                {"user": f"u{user}", "item": f"i{item}", "slot": slot + 1}
                | {"clicked": bool(random.random() < expit(log_odds))}
                | {"time": LONG_AGO_SECONDS + seconds_apart * visit}
            )
        yield slate


def flat(slates):
    return [event for slate in slates for event in slate]
