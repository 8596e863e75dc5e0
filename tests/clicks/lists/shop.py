"""A made-up shop, in which each user keeps to one aisle and walks along it."""

import numpy as np

AISLES, SHELVES = 6, 30
WEIGHTS = {"view": 1, "cart": 3, "purchase": 10}
START = 1_700_000_000


def item(aisle, shelf):
    return f"a{aisle}-{shelf % SHELVES}"


def aisle_of(item_id):
    return int(item_id[1])


def event(user, item_id, time=None, word="view"):
    return {"user": user, "item": item_id, "type": word} | ({"time": time} if time else {})


def walks(users=600, steps=8, seed=0):
    """User n keeps to aisle n modulo AISLES, and mostly moves on to the next shelf."""
    random = np.random.default_rng(seed)
    for user in range(users):
        shelves = random.integers(SHELVES) + random.choice([1, 1, 1, 2, 3], steps).cumsum()
        times = np.sort(random.integers(START, START + 10**6, steps))
        for shelf, time in zip(shelves.tolist(), times.tolist(), strict=True):
            yield event(f"u{user}", item(user % AISLES, shelf), time)


def products():
    """Rows of id, title and category. Even aisles are under Home, and odd ones under Garden."""
    return [
        (item(aisle, shelf), f"thing{aisle} size{shelf}", f"{top} > A{aisle}")
        for aisle, top in enumerate(["Home", "Garden"] * (AISLES // 2))
        for shelf in range(SHELVES)
    ]
