"""Ids as codes, and rows grouped by user. Packing and the projections share this work."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamer.arrays import Integers


class ByUser(NamedTuple):
    """Users are numbered in the order of their ids. Each has a stretch of `order`."""

    ids: pl.Series
    starts: Integers
    sizes: Integers
    # Row numbers. Each user's rows keep their order.
    order: NDArray[np.uint32]

    def rows_of(self, users: Integers | slice) -> tuple[Integers, Integers]:
        """These users' rows in turn, and the place after each user's last."""
        starts, sizes = self.starts[users], self.sizes[users]
        ends = sizes.cumsum()
        places = (starts - ends + sizes).repeat(sizes)
        places += np.arange(len(places))
        return self.order.take(places).astype(np.intp), ends


def categorical(rows: pl.DataFrame) -> pl.DataFrame:
    """The rows with their ids hashed once, after which they group as quickly as numbers."""
    texts = [name for name in ("user_id", "item_id") if rows[name].dtype == pl.String]
    return rows.cast({name: pl.Categorical(pl.Categories.random()) for name in texts})


def coded(ids: pl.Series) -> tuple[NDArray[Any], pl.Series]:
    """Categorical ids as codes, and the id of each code. Some codes may not occur."""
    codes = ids.to_physical().to_numpy()
    every = pl.int_range(int(codes.max()) + 1, dtype=pl.UInt32, eager=True)
    return codes, every.cat.to(ids.dtype).cast(pl.String)


def by_user(user_ids: pl.Series) -> ByUser:
    """The ids must be categorical, and there must be some."""
    codes, ids = coded(user_ids)
    with ThreadPoolExecutor(1) as thread:
        sorting = thread.submit(ids.arg_sort)
        # One number sorts by code and place, many times sooner than a stable sort would.
        keys = np.empty((len(codes), 2), "<u4")
        keys[:, 0], keys[:, 1] = np.arange(len(codes), dtype=np.uint32), codes
        keys.view("<u8").reshape(-1).sort()
        order, code = keys[:, 0].copy(), keys[:, 1]
        firsts = np.concatenate([[0], np.flatnonzero(code[1:] != code[:-1]) + 1])
        starts, sizes = np.zeros((2, len(ids)), np.int64)
        starts[code[firsts]], sizes[code[firsts]] = firsts, np.diff(firsts, append=len(code))
    ranked = sorting.result().to_numpy()
    ranked = ranked[sizes[ranked] > 0]
    return ByUser(ids[ranked], starts[ranked], sizes[ranked], order)
