"""Every count in the public views, against the stream's own tally."""

from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

from ops.chaos.rig import Rig

# A forgotten user's event is counted and taken back, or never counted, as the timing has it.
_OUTCOMES = {"accepted": "counted + forgotten", "duplicates": "duplicates", "rejected": "rejected"}


class Finding(NamedTuple):
    """`lost` and `doubled` are sums of the differences, each way, over all the rows."""

    what: str
    rows: int
    lost: int
    doubled: int


def audit(rig: Rig) -> list[Finding]:
    stream = rig.stream
    totals = [sum(column) for column in zip(*stream.items.values(), strict=True)]
    # For each, the tally and a query whose first column is the key.
    checks: dict[str, tuple[Mapping[Any, Sequence[int]], str]] = {
        "users": (stream.users, "user_id, events, positives FROM streamer.user_probabilities"),
        "items": (stream.items, "item_id, events, positives FROM streamer.item_probabilities"),
        "buckets": (
            stream.items,
            "item_id, events, positives FROM streamer.item_rates('99 years', now() + '2 days')",
        ),
        "totals": ({0: totals}, "0, events, positives FROM streamer.totals"),
        "words": (
            {f"{category}/{word}": [n] for (category, word), n in stream.words().items()},
            "category || '/' || word, count FROM streamer.word_probabilities",
        ),
        "categories": (
            {category: [n] for category, n in stream.categories().items()},
            "category, products FROM streamer.category_priors",
        ),
        "outcomes": (
            {0: [stream.outcomes[outcome] for outcome in _OUTCOMES]},
            f"0, {', '.join(f'sum({outcome})::bigint' for outcome in _OUTCOMES.values())}"
            " FROM streamer.consumer_progress WHERE source = 'interactions'",
        ),
        "stored rejects": (
            {0: [stream.outcomes["rejected"]]},
            "0, count(*) FROM streamer.rejected_events",
        ),
        "history": ({0: [stream.history]}, "0, count(*) FROM streamer_data.ledger"),
    }
    return [
        compare(what, expected, {key: counts for key, *counts in rig.query(f"SELECT {query}")})
        for what, (expected, query) in checks.items()
    ]


def compare(
    what: str, expected: Mapping[Any, Sequence[int]], stored: Mapping[Any, Sequence[int]]
) -> Finding:
    keys = expected.keys() | stored.keys()
    excesses = [
        have - want
        for key in keys
        for want, have in zip_longest(expected.get(key, ()), stored.get(key, ()), fillvalue=0)
    ]
    lost = -sum(excess for excess in excesses if excess < 0)
    return Finding(what, len(keys), lost, sum(excess for excess in excesses if excess > 0))
