"""Every click model, declared once. To add one, write its file and give it a line in `MODELS`.

The command line's help reads this list, so a model's code is imported only when it is used.
"""

import difflib
import pkgutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from streamer.errors import InputError

# The model that SQL computes from the live counts. It needs no fit, so it can always serve.
BASELINE = "smoothed"
USUAL_COMMUNITIES = (1, 2, 20)


@dataclass(frozen=True)
class ModelSpec:
    name: str
    # `module:attribute`, where a leading dot stands for this folder, and its keyword arguments.
    source: str
    options: Mapping[str, Any] = field(default_factory=dict)
    # A model of `counts` is a function of `PairCounts` and `Strengths`. A model of `events` is a
    # `Model`, and one of `shards` a `SpreadModel`, each made from a seed. A model of the `stream`
    # is a `Live`, and `consults` one of shards.
    fits: Literal["counts", "events", "shards", "stream"] = "events"
    consults: str | None = None
    # The `SpreadModel` that goes on from its stored fit.
    patch: str | None = None
    # Whether it can serve. A model of events then also has `weights()`, which names its link.
    servable: bool = False
    # Which comparisons include it unasked. Those of the worker are also in `streamer evaluate`.
    compared: Literal["by worker", "by evaluate", "on request"] = "by worker"
    probability: bool = True
    # Whether it takes a number of communities.
    communities: Literal["no", "optional", "required"] = "no"
    # What scores the pairs that it cannot, under the `paper` protocol.
    fallback: str = BASELINE

    def __call__(self, *arguments: Any) -> Any:
        return resolved(self.source)(*arguments, **self.options)


def resolved(source: str) -> Any:
    return pkgutil.resolve_name(f"{__package__}{source}" if source.startswith(".") else source)


def _from_paper(name: str, source: str, **fields: Any) -> ModelSpec:
    """These fall back to the item's rate, so that no model of ours flatters them."""
    fields.setdefault("compared", "by evaluate")
    return ModelSpec(name, source, fallback="item_rate", **fields)


_SHARDED: dict[str, Any] = {"fits": "shards", "servable": True}
_PLAIN_PLSA: dict[str, Any] = {"source": ".plsa_plain:PlainPlsa", "communities": "required"}
_KNN: dict[str, Any] = {"source": ".neighbours:Neighbours", "probability": False}

MODELS = [
    ModelSpec("item_rate", ".rates:item_rate", fits="counts"),
    ModelSpec("spm", ".rates:spm", fits="counts", probability=False),
    ModelSpec(BASELINE, ".rates:smoothed", fits="counts", servable=True),
    ModelSpec("plsa", ".plsa:Plsa", patch=".plsa:PlsaPatch", communities="optional", **_SHARDED),
    ModelSpec("factors", ".factors:Factors", patch=".factors_patch:FactorsPatch", **_SHARDED),
    ModelSpec("live", ".live:Live", fits="stream", consults="factors", servable=True),
    _from_paper("plsa_plain", **_PLAIN_PLSA),
    _from_paper("item_knn", options={"of_users": False}, **_KNN),
    _from_paper("user_knn", options={"of_users": True}, **_KNN),
    _from_paper("plsa_tempered", options={"tempered": True}, compared="on request", **_PLAIN_PLSA),
    _from_paper("plsa_mirrored", options={"mirrored": True}, compared="on request", **_PLAIN_PLSA),
]


def worker_models() -> list[str]:
    return [spec.name for spec in MODELS if spec.compared == "by worker"]


def usual_models() -> list[str]:
    return [spec.name for spec in MODELS if spec.compared != "on request"]


def servable_models() -> list[str]:
    return [spec.name for spec in MODELS if spec.servable]


def find_model(name: str) -> ModelSpec:
    known = {spec.name: spec for spec in MODELS}
    if name not in known:
        near = difflib.get_close_matches(name, known, 1)
        hint = f"did you mean `{near[0]}`?" if near else f"choose from {', '.join(known)}."
        raise InputError(f"`{name}` is no model: {hint}")
    return known[name]


def select_models(names: Sequence[str], communities: Sequence[int] = ()) -> list[ModelSpec]:
    """One spec for each name, or one for each number of communities where it takes them."""
    # A model that is consulted comes before the one that asks it.
    wanted = (each for name in names for each in (find_model(name).consults, name) if each)
    specs = [find_model(name) for name in dict.fromkeys(wanted)]
    if communities and all(spec.communities == "no" for spec in specs):
        takers = ", ".join(spec.name for spec in MODELS if spec.communities != "no")
        raise InputError(f"None of these models has communities: add one of {takers}.")
    selected = []
    for spec in specs:
        if spec.communities == "required" or (communities and spec.communities == "optional"):
            selected += [
                replace(spec, options={**spec.options, "communities": count}, servable=False)
                for count in dict.fromkeys(communities or USUAL_COMMUNITIES)
            ]
        else:
            selected.append(spec)
    return selected
