"""Holding some likes out, as a test."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, TypeAlias

import numpy as np

from streamer.arrays import Flags, Integers
from streamer.clicks.lists.model.blocks import Block, Blocks

ListProtocol: TypeAlias = Literal["time", "last"]

# Every rank of a time is below this.
_TIMES = 1 << 16
_TEST_SHARE = 0.1
# With fewer rows that have a time than this, each user's own order stands in for time.
_LEAST_TIMED_SHARE = 0.2
# With fewer of the test's users known from before, a split in time says little about tastes.
_LEAST_RETURNING_SHARE = 0.05
_ENOUGH_TESTS = 3000


@contextmanager
def held_out(blocks: Blocks, protocol: ListProtocol = "time") -> Iterator[None]:
    """Inside the `with` block, a fit sees only the training part.

    `time` tests the latest tenth of all rows. Where rows have no times, or users do not return, it
    tests the latest tenth of each user's rows, and prefers the latest users.
    `last` tests each user's last row.
    """
    if protocol == "last":
        blocks.add(_hold_out, 0, -1)
    else:
        cut = _cut(blocks)
        if _return_after(blocks, cut):
            blocks.add(_hold_out, 1, cut)
        else:
            is_enough = blocks.add(_test_rows, _TEST_SHARE, cut) >= _ENOUGH_TESTS
            blocks.add(_hold_out, _TEST_SHARE, cut if is_enough else -1)
    yield
    blocks.add(_put_back)


def users_return(blocks: Blocks) -> bool:
    """Whether enough of the users in the latest tenth of the rows had been there before."""
    return _return_after(blocks, _cut(blocks))


def rows_until(blocks: Blocks) -> Integers | None:
    """How many rows there are up to each time, or None if too few have one.

    Repeats are left out, so that one busy user moves nothing.
    """
    until = blocks.add(_rows_by_time).cumsum()
    return until if until[-1] - until[0] > _LEAST_TIMED_SHARE * until[-1] else None


def _rows_by_time(block: Block) -> Integers:
    return np.bincount(block.known.time, minlength=_TIMES)


def _cut(blocks: Blocks) -> int:
    """The time after which the latest tenth of the rows came."""
    if (until := rows_until(blocks)) is None:
        return _TIMES - 1
    return int(np.searchsorted(until, int((1 - _TEST_SHARE) * (until[-1] - 1)), "right"))


def _return_after(blocks: Blocks, cut: int) -> bool:
    returning, late = blocks.add(_late_users, cut)
    return returning > _LEAST_RETURNING_SHARE * late


def _late_users(block: Block, cut: int) -> tuple[int, int]:
    rows = block.training
    late = np.bincount(rows.user[rows.time > cut], minlength=rows.users)
    return int(((late > 0) & (late < rows.lengths)).sum()), int((late > 0).sum())


def _is_test(block: Block, share: float, cut: int) -> Flags:
    """Of the training rows, those after the cut that are in the last share of their user's.

    A share below 1 leaves each user a row, and takes at least one.
    """
    rows = block.training
    is_test = rows.time.astype(np.int32) > cut
    if share < 1:
        lengths = rows.lengths[rows.user]
        is_test &= (rows.steps_back < np.maximum(1, (share * lengths).astype(int))) & (lengths > 1)
    return is_test


def _test_rows(block: Block, share: float, cut: int) -> int:
    return int(_is_test(block, share, cut).sum())


def _hold_out(block: Block, share: float, cut: int) -> None:
    is_test = np.zeros(len(block.rows), bool)
    is_test[~np.any([is_test, *block.splits], axis=0)] = _is_test(block, share, cut)
    block.splits.append(is_test)
    block.reset()


def _put_back(block: Block) -> None:
    block.splits.pop()
    block.reset()
