"""The items that might suit each history, with the features that the models weigh."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from streamer.arrays import Codes, Floats, Integers, Matrix
from streamer.clicks.lists.model.fit import ListFit
from streamer.clicks.lists.model.heap import replace_worst
from streamer.clicks.lists.model.histories import Histories
from streamer.clicks.lists.model.vectors import unit_rows
from streamer.kernels import kernel

# The logarithms of an item's counts in `ListFit`. The last is 1 for an item with one user, whose
# pairs and vector only repeat that user's history, and falls quickly with more.
POPULARITY = ("item_users", "popular", "recent", "among_last", "lone")
# Pairs with the last item, with the last few, and with all.
PAIRS = ("next", "near_lately", "near")
# The cosine to the sum of a history's vectors. `low` is for the items with a low rating.
_COSINES = ("fine_lately", "fine", "low", "broad_lately", "broad_ever", "fine_squared")
# The regression of an item on the whole history, and its logarithm.
VECTORS = (*_COSINES, "regression", "log_regression")
FEATURES = POPULARITY + PAIRS + VECTORS

_CANDIDATES = 200
_POPULAR = 30
_COSINE_ROWS = 250


class Candidates(NamedTuple):
    """Each history's candidates, which begin at `starts`. None is an item that the history has."""

    starts: Integers
    item: Codes
    features: Matrix

    @property
    def history(self) -> Integers:
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    def feature(self, name: str) -> Matrix:
        return self.features[:, FEATURES.index(name)]


class Finder:
    def __init__(self, fit: ListFit, half_life: int, floors: Floats | None = None) -> None:
        """`half_life` is a column of `fit.recent`. `floors` are those of the finder that tuned."""
        self._pairs, self._vectors = fit.pairs, fit.vectors
        recent = fit.recent[:, half_life]
        counts = [fit.item_users, fit.popular, recent, fit.among_last]
        lone = np.maximum(fit.item_users, 1) ** -2
        logs = np.log(np.column_stack(counts) + 0.5)
        # Tuning has seen too few items below these counts to say what their weights do there.
        seen = logs[fit.item_users > 0] if fit.item_users.any() else np.full((1, 4), np.log(0.5))
        self.floors: Floats = np.quantile(seen, 0.02, axis=0) if floors is None else floors
        self._popularity = np.column_stack([np.maximum(logs, self.floors), lone]).astype(np.float32)
        self._prior = 0.1 * self._popularity[:, 2:4].mean(axis=1)
        self._popular = np.argsort(-recent, kind="stable").astype(np.int32)
        self._popular = self._popular[fit.item_users[self._popular] > 0]
        self.vector_items = len(fit.vectors.items)
        self._vector_row = np.full(len(recent), -1, np.int32)
        self._vector_row[fit.vectors.items] = np.arange(self.vector_items)
        targets = fit.vectors.fine * fit.vectors.target[:, None]
        self._target_products = targets.T @ targets

    def find(self, histories: Histories) -> Candidates:
        """The histories are distinct. Memory grows by 12 kB for each."""
        pairs, vectors = self._pairs, self._vectors
        liked = histories[histories.weight > 0]
        last, lately, slowly, ever = (_fading(liked, power) for power in (30, 1.3, 0.5, 0))
        low = histories.matrix((histories.weight < 0).astype(np.float32))
        lately_, slowly_, ever_, low_ = (
            each[:, vectors.items] for each in (lately, slowly, ever, low)
        )
        fine = [unit_rows(each @ vectors.fine) for each in (lately_, slowly_, low_)]
        broad = [unit_rows(each @ vectors.broad) for each in (lately_, ever_)]
        paired = last @ pairs.next, lately @ pairs.near, ever @ pairs.near
        starts, item = self._choose(
            histories, paired[0] + paired[1] + 0.3 * paired[2], unit_rows(fine[1] + 0.5 * fine[2])
        )
        pair_features = np.column_stack([values_at(each, starts, item) for each in paired])
        rows = self._vector_row[item]
        tastes = np.stack([*fine, self._regression_taste(histories)], axis=1)
        fine_cosines = _cosines(starts, rows, vectors.fine, tastes)
        regression = fine_cosines[:, 3:] * np.append(vectors.target, np.float32(0))[rows, None]
        broad_cosines = _cosines(starts, rows, vectors.broad, np.stack(broad, axis=1))
        squared = np.maximum(fine_cosines[:, 1:2], 0) ** 2
        columns = [self._popularity[item], pair_features, fine_cosines[:, :3], broad_cosines]
        columns += [squared, regression, np.log(np.maximum(regression, 0) + 0.01)]
        return Candidates(starts, item, np.hstack(columns))

    def _choose(
        self, histories: Histories, paired: csr_array, taste: Matrix
    ) -> tuple[Integers, Codes]:
        """The most popular items, and the best of all by a rough score."""
        starts, popular = histories.first_new(self._popular, _POPULAR)
        bonus = csr_array(
            (np.full(len(popular), 1000, np.float32), popular, starts.astype("i4")), paired.shape
        )
        bonus += paired + histories.matrix(np.full(len(histories), -np.inf, np.float32))
        vectors, sizes, chosen = self._vectors, [], []
        for start in range(0, len(taste) or 1, _COSINE_ROWS):
            rows = slice(start, start + _COSINE_ROWS)
            has_taste = taste[rows].any(axis=1)
            starts, item = _highest_sums(
                *_arrays(bonus[rows]),
                taste[rows][has_taste] @ vectors.fine.T,
                np.where(has_taste, has_taste.cumsum() - 1, -1),
                *(vectors.items, self._vector_row, self._prior),
            )
            sizes.append(np.diff(starts))
            chosen.append(item)
        return np.concatenate([[0], *sizes]).cumsum(), np.concatenate(chosen)

    def _regression_taste(self, histories: Histories) -> Matrix:
        """Scaled so that its regressions, over all items, have a length of 1."""
        vectors = self._vectors
        had = histories.matrix(histories.strength)[:, vectors.items]
        had.data *= vectors.source[had.indices]
        taste = had @ vectors.fine
        squares = np.einsum("ij,ij->i", taste @ self._target_products, taste)
        return np.asarray(taste / np.sqrt(np.maximum(squares, 1e-12))[:, None])


def _fading(liked: Histories, power: float) -> csr_array:
    """Each history as a row of length 1, in which an item fades with the steps since."""
    faded = liked.strength * (1.0 + liked.steps_back) ** -power
    values = faded / np.sqrt(np.bincount(liked.user, faded**2))[liked.user]
    matrix = liked.matrix(np.where(values > 1e-3, values, 0).astype(np.float32)).copy()
    matrix.eliminate_zeros()
    return matrix


def values_at(matrix: csr_array, starts: Integers, item: Codes) -> Matrix:
    """The matrix's values for the items of each of its rows in turn, which begin at `starts`."""
    return _values_at(*_arrays(matrix), matrix.shape[1], starts, item)


def _arrays(matrix: csr_array) -> tuple[Integers, Codes, Matrix]:
    """Always of the same types, so that a kernel is compiled only once."""
    return matrix.indptr.astype("i8"), matrix.indices.astype("i4"), matrix.data.astype("f4")


@kernel
def _values_at(
    bounds: Integers, columns: Codes, values: Matrix, items: int, starts: Integers, item: Codes
) -> Matrix:
    found, row = np.empty(len(item), np.float32), np.zeros(items, np.float32)
    for h in range(len(starts) - 1):
        for entry in range(bounds[h], bounds[h + 1]):
            row[columns[entry]] = values[entry]
        for place in range(starts[h], starts[h + 1]):
            found[place] = row[item[place]]
        for entry in range(bounds[h], bounds[h + 1]):
            row[columns[entry]] = 0
    return found


@kernel
def _highest_sums(
    bounds: Integers,
    columns: Codes,
    bonuses: Matrix,
    cosines: Matrix,
    cosine_row: Integers,
    vector_items: Codes,
    vector_row: Codes,
    prior: Matrix,
) -> tuple[Integers, Codes]:
    """Each history's best items by prior + bonus + cosine. An item needs a bonus or a cosine."""
    starts = np.zeros(len(bounds), np.int64)
    chosen = np.empty(len(cosine_row) * _CANDIDATES, np.int32)
    best, best_items = np.empty(_CANDIDATES, np.float32), np.empty(_CANDIDATES, np.int32)
    vector_prior = prior[vector_items]
    for h, own in enumerate(cosine_row):
        best[:] = -np.inf
        for entry in range(bounds[h], bounds[h + 1]):
            item = columns[entry]
            score = prior[item] + bonuses[entry]
            if own >= 0 and vector_row[item] >= 0:
                score += cosines[own, vector_row[item]]
                cosines[own, vector_row[item]] = -np.inf
            if score > best[0]:
                replace_worst(best, best_items, score, item)
        for row in range(len(vector_items) if own >= 0 else 0):
            if cosines[own, row] + vector_prior[row] > best[0]:
                score = cosines[own, row] + vector_prior[row]
                replace_worst(best, best_items, score, vector_items[row])
        starts[h + 1] = starts[h]
        for place in range(_CANDIDATES):
            chosen[starts[h + 1]] = best_items[place]
            starts[h + 1] += best[place] > -np.inf
    return starts, chosen[: starts[-1]]


@kernel
def _cosines(starts: Integers, rows: Codes, vectors: Matrix, tastes: Matrix) -> Matrix:
    """The cosine of each candidate's vector to each of its history's tastes, or 0 with none."""
    cosines = np.zeros((len(rows), tastes.shape[1]), np.float32)
    for h in range(len(tastes)):
        for place in range(starts[h], starts[h + 1]):
            if rows[place] >= 0:
                vector = vectors[rows[place]]
                for column in range(tastes.shape[1]):
                    taste, total = tastes[h, column], np.float32(0)
                    for z in range(len(vector)):
                        total += taste[z] * vector[z]
                    cosines[place, column] = total
    return cosines
