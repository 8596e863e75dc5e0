"""A network with one hidden layer, which learns what the counts cannot show: how words combine,
and which categories are alike.

hidden = max(0, the sum of the title's cues' vectors / sqrt(how many have one))
score(c) = hidden . vector(c)

A category's vector is a part of its own plus one for each path above it, so a small category learns
from its siblings' products too.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from streamer.arrays import Codes, Flags, Floats, Integers, Matrix
from streamer.kernels import kernel

_WIDTH = 64
_EPOCHS = 14
_RATE = 0.4
# Steps shrink with this power of the squared errors that a vector has met.
_DECAY = 0.35
# The share of cues that each step hides.
_DROPOUT = 0.3
# Besides the finalists, a title is told apart from this many categories drawn at random.
_STRANGERS = 8
_LEAST_TITLES = 2
# Vectors are stored as whole numbers of this unit, and a cue's are below 5,000.
_UNIT = 1 / 1024


@dataclass(frozen=True)
class Network:
    # The words of the sample that have a vector, and those vectors.
    cues: Integers
    cue_vectors: Codes
    # By category. One that no title of the training belonged to is not `learned`.
    category_vectors: Codes
    learned: Flags

    def scores(self, titles: csr_array, finalists: Codes, votes: Floats) -> Floats:
        """A category that is not learned gets a share of the best score, by its votes."""
        known = titles[:, self.cues]
        scale = _UNIT**2 / np.sqrt(np.maximum(known.sum(axis=1), 1))
        hidden = np.maximum(known @ self.cue_vectors, 0) * scale[:, None]
        scores = np.column_stack(
            [(hidden * self.category_vectors[column]).sum(axis=1) for column in finalists.T]
        )
        learned = self.learned[finalists]
        best = np.where(learned, scores, 0).max(axis=1, keepdims=True, initial=0)
        most = np.maximum(votes.max(axis=1, keepdims=True), 1e-9)
        return np.where(learned, scores, best * votes / most)


def fit_network(titles: csr_array, labels: Integers, finalists: Codes, paths: Codes) -> Network:
    """Stochastic gradient descent on the log loss among each title's category and its finalists."""
    chance = np.random.default_rng(0)
    cues = np.flatnonzero(titles.sum(axis=0) >= _LEAST_TITLES)
    titles = titles[:, cues]
    # A category has a part of its own even where its path is another's parent.
    count = len(paths)
    is_parent = paths[:, 1:] >= 0
    parts = np.c_[np.arange(count), np.where(is_parent, count + paths[:, :-1], -1)].astype(np.int32)
    inputs = chance.normal(0, 0.02, (len(cues), _WIDTH)).astype(np.float32)
    outputs = chance.normal(0, 0.15, (parts.max() + 2, _WIDTH)).astype(np.float32)
    outputs[count:] /= 2
    # The last row stands for the levels that a path lacks.
    outputs[-1] = 0
    errors = np.ones(len(inputs)), np.ones(len(outputs))
    rates = np.linspace(_RATE, 0, _EPOCHS * len(labels)).reshape(_EPOCHS, -1)
    for epoch in rates:
        shown = titles.copy()
        shown.data = chance.random(shown.nnz) >= _DROPOUT
        shown.eliminate_zeros()
        strangers = chance.integers(0, count, (len(labels), _STRANGERS))
        _epoch(
            (shown.indptr.astype(np.int32), shown.indices.astype(np.int32)),
            np.c_[labels, finalists, strangers].astype(np.int32),
            parts,
            (chance.permutation(len(labels)), epoch),
            (inputs, outputs),
            errors,
        )
    learned = np.bincount(labels, minlength=count) > 0
    return Network(
        cues, _whole(inputs).clip(-4999, 4999), _whole(outputs[parts].sum(axis=1)), learned
    )


def _whole(vectors: Matrix) -> Codes:
    return np.asarray(np.rint(vectors / _UNIT), np.int32)


@kernel
def _epoch(
    titles: tuple[Codes, Codes],
    rivals: Codes,
    parts: Codes,
    steps: tuple[Integers, Floats],
    vectors: tuple[Matrix, Matrix],
    errors: tuple[Floats, Floats],
) -> None:
    """The first of a title's `rivals` is its own category."""
    (starts, cues), (order, rates) = titles, steps
    (inputs, outputs), (input_errors, output_errors) = vectors, errors
    width = inputs.shape[1]
    hidden, slope = np.zeros(width, np.float32), np.zeros(width, np.float32)
    wrong = np.zeros(rivals.shape[1])
    for step in range(len(order)):
        title = order[step]
        shown = cues[starts[title] : starts[title + 1]]
        scale = np.float32(1 / np.sqrt(max(len(shown), 1)))
        hidden[:], slope[:] = 0, 0
        for cue in shown:
            _add(hidden, inputs[cue], scale)
        for unit in range(width):
            hidden[unit] = max(hidden[unit], np.float32(0))
        _find_errors(wrong, hidden, rivals[title], parts, outputs)
        for rival in range(len(wrong)):
            for part in parts[rivals[title, rival]]:
                if part >= 0 and abs(wrong[rival]) > 0.003:
                    output_errors[part] += wrong[rival] ** 2
                    size = rates[step] * wrong[rival] / output_errors[part] ** _DECAY
                    _add(slope, outputs[part], np.float32(wrong[rival]))
                    _add(outputs[part], hidden, np.float32(-size))
        for unit in range(width):
            slope[unit] *= scale * (hidden[unit] > 0)
        for cue in shown:
            input_errors[cue] += 0.3 * wrong[0] ** 2
            _add(inputs[cue], slope, np.float32(-rates[step] / input_errors[cue] ** _DECAY))


@kernel
def _find_errors(
    wrong: Floats, hidden: Matrix, rivals: Codes, parts: Codes, outputs: Matrix
) -> None:
    """Fill `wrong` with each rival's probability, less 1 for the first."""
    best, total = -1e30, 0.0
    for rival in range(len(rivals)):
        score = np.float32(0)
        for part in parts[rivals[rival]]:
            if part >= 0:
                for unit in range(len(hidden)):
                    score += outputs[part, unit] * hidden[unit]
        wrong[rival] = -1e30 if rival > 0 and rivals[rival] == rivals[0] else score
        best = max(best, wrong[rival])
    for rival in range(len(rivals)):
        wrong[rival] = np.exp(max(wrong[rival] - best, -50))
        total += wrong[rival]
    for rival in range(len(rivals)):
        wrong[rival] = wrong[rival] / total - (rival == 0)


@kernel
def _add(target: Matrix, vector: Matrix, times: np.float32) -> None:
    for unit in range(len(target)):
        target[unit] += times * vector[unit]
