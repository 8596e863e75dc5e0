"""The best few of many items, inside a kernel."""

from streamer.arrays import Codes, Matrix
from streamer.kernels import kernel


@kernel
def replace_worst(scores: Matrix, items: Codes, score: float, item: int) -> None:
    """The two arrays are a heap with the lowest score first. It starts as minus infinity."""
    place = 0
    while 2 * place + 1 < len(scores):
        child = 2 * place + 1
        if child + 1 < len(scores) and scores[child + 1] < scores[child]:
            child += 1
        if scores[child] >= score:
            break
        scores[place], items[place] = scores[child], items[child]
        place = child
    scores[place], items[place] = score, item
