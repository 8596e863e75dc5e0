"""How good each model's lists of ten are on held-out likes, and which model wins."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from streamer.arrays import Codes, Flags, Floats
from streamer.clicks.lists.model.blocks import Block, Blocks, in_batches
from streamer.clicks.lists.model.candidates import values_at
from streamer.clicks.lists.model.histories import Histories
from streamer.clicks.lists.model.ranking import Lists, personal_lists, popular_lists
from streamer.clicks.lists.model.registry import BLEND, LIST_MODELS, PERSONAL, POPULAR
from streamer.clicks.lists.model.training import Models
from streamer.gate import LEAST_USERS, STANDARD_ERRORS, Figure, refusal, standard_error

_LENGTH = 10
_GAINS = 1 / np.log2(np.arange(_LENGTH) + 2)


class Measures(NamedTuple):
    """Recall and NDCG are for each tested user."""

    recall: Floats
    ndcg: Floats
    # The share of the training part's items that are in someone's list.
    coverage: float


class ListVerdict(NamedTuple):
    winner: str
    reason: str
    held_back: Mapping[str, str]


def measure_lists(lists: Lists, test: Histories) -> tuple[Floats, Floats]:
    """Each user's recall and NDCG."""
    owner, wanted = lists.owner, test.lengths
    starts = np.concatenate([[0], lists.sizes.cumsum()])
    hits = values_at(test.matrix(np.ones(len(test))), starts, lists.item)
    gain = np.bincount(owner, hits * _GAINS[lists.place], test.users)
    best_gain = _GAINS.cumsum()[np.minimum(wanted, _LENGTH) - 1]
    return np.bincount(owner, hits, test.users) / wanted, gain / best_gain


def measure(blocks: Blocks, models: Models, most_users: int) -> dict[str, Measures]:
    """Each of about so many users gets one list, from what they had before the test."""
    share = most_users / max(blocks.add(_tested_users), 1)
    is_trained, measures = models.item_users > 0, {}
    for model, (figures, listed) in blocks.add(_measure, models, share).items():
        recall, ndcg = np.hstack(figures)
        measures[model] = Measures(
            recall, ndcg, (listed & is_trained).sum() / (is_trained.sum() or 1)
        )
    return measures


def kept_gain(item: Codes, scores: Floats) -> float:
    """The discounted gain of the first of these items, as a share of that of the best."""
    had, best = scores[item[:_LENGTH]], np.sort(scores)[::-1][:_LENGTH]
    return float(had @ _GAINS[: len(had)] / (best @ _GAINS[: len(best)])) if best.any() else 1.0


def _tested_users(block: Block) -> int:
    return int(np.count_nonzero(block.test.lengths))


def _measure(block: Block, models: Models, share: float) -> dict[str, tuple[list[Floats], Flags]]:
    known, test = block.known, block.test
    users = np.flatnonzero((test.lengths > 0) & (block.user_draws < share))
    found = {model: ([np.zeros((2, 0))], np.zeros(test.items, bool)) for model in LIST_MODELS}
    for is_known in True, False:
        for batch in in_batches(users[(known.lengths[users] > 0) == is_known]):
            histories = known.of_users(batch)
            candidates = models.finder.find(histories) if is_known else None
            for model, (figures, listed) in found.items():
                if candidates and model in PERSONAL:
                    lists = personal_lists(candidates, models.weights[model], _LENGTH)
                else:
                    lists = popular_lists(histories, models.order(model), _LENGTH)
                figures.append(np.array(measure_lists(lists, test.of_users(batch))))
                listed[lists.item] = True
    return found


def judge(measures: Mapping[str, Measures], held_back_before: Collection[str]) -> ListVerdict:
    """The blend serves, unless the gate holds it back or another model beats it beyond noise."""
    ndcg = {model: each.ndcg for model, each in measures.items()}
    if len(ndcg[POPULAR]) < LEAST_USERS:
        return ListVerdict(BLEND, "Too few users could be tested to compare list models.", {})

    def influence(model: str, other: str) -> Floats:
        lead = ndcg[model] - ndcg[other]
        return (lead - float(lead.mean())) / len(lead)

    mean = {model: float(values.mean()) for model, values in ndcg.items()}
    held_back = {}
    for model in LIST_MODELS:
        figure = Figure(
            "NDCG", mean[model], mean[POPULAR], influence(model, POPULAR), is_small=True
        )
        if reason := refusal([figure], held_back=model in held_back_before):
            held_back[model] = reason
    best = max((model for model in LIST_MODELS if model not in held_back), key=mean.__getitem__)
    figures = f"Its NDCG is {mean[best]:.4f}, and that of {BLEND} {mean[BLEND]:.4f}."
    if BLEND in held_back:
        return ListVerdict(best, f"{BLEND} is held back. {held_back[BLEND]}", held_back)
    if mean[best] - mean[BLEND] > STANDARD_ERRORS * standard_error(influence(best, BLEND)):
        return ListVerdict(best, figures, held_back)
    reason = f"No other model beat its NDCG of {mean[BLEND]:.4f} by more than noise."
    return ListVerdict(BLEND, reason, held_back)
