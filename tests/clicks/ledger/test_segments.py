"""The format of a segment, as Python and SQL each read it."""

import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from streamer.clicks.ledger import storage
from streamer.clicks.ledger.segments import ROW, SHARDS, pack, shards, unpack

IDS = st.sampled_from(["a", "b", "\\", "\n", "\\n", "\\b", "\\\n", "a\r", "红", "é" * 256, " "])
ROWS = st.tuples(
    st.just(7),
    IDS,
    IDS,
    # Whole seconds, whole milliseconds or neither, and up to the widest span.
    st.builds(
        lambda n, step: n * step, st.integers(-(2**36), 2**37), st.sampled_from([1, 10**3, 10**6])
    ),
    st.integers(0, 3),
    st.booleans(),
    st.sampled_from([0, 1, 2**40]),
    st.integers(0, 1),
    st.sampled_from([0.0, 1.0, 2.5]),
    st.sampled_from([None, "", '{"slot": "1\\n"}', "\n"]),
)


def by_user(rows):
    return sorted(rows, key=lambda row: row[1])


@given(st.lists(ROWS, min_size=1, max_size=40))
def test_packing_keeps_every_column_and_each_users_order(database, rows):
    segments = list(pack(pl.DataFrame(rows, ROW, orient="row"), position=1))
    with database.transaction() as connection:
        storage.write_segments(connection, segments)
        query = f"SELECT {', '.join(ROW)} FROM streamer_data.ledger ORDER BY place"
        from_sql = list(map(tuple, connection.exec_driver_sql(query)))
        stored = storage.take_segments(connection, storage.labels(connection))
    assert sorted(stored) == sorted(segments)
    assert by_user(unpack(stored).frame().rows()) == by_user(from_sql) == by_user(rows)


def test_sql_and_python_agree_on_shards_and_ids_spread_evenly(sql):
    ids = [f"{prefix}{n}" for prefix in ("", "u", "用户-") for n in range(10_000)] + ["z" * 1024]
    ours = shards(pl.Series(ids))
    theirs = sql("SELECT streamer_data.shard(id) FROM unnest(%s) id", ids)
    assert ours.tolist() == [shard for (shard,) in theirs]
    sizes = np.bincount(ours, minlength=SHARDS)
    assert sizes.max() < 1.25 * sizes.min()
