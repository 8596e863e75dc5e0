from typing import Annotated, Literal

from typer import Option

from streamer.cli.flags import AsJson, Settings
from streamer.cli.progress import model_steps
from streamer.cli.wiring import connected
from streamer.clicks.models.registry import MODELS, USUAL_COMMUNITIES, select_models, usual_models
from streamer.errors import InputError

_PAPER_REPEATS = 10


def command(
    settings: Settings,
    protocol: Annotated[
        Literal["paper", "time", "last"] | None,
        Option(
            help="paper: random 70/30 splits. time: the latest events, as the worker does. last:"
            " each user's last item, for --lists. [default: paper, or time for --lists]"
        ),
    ] = None,
    models: Annotated[
        list[str] | None,
        Option(
            metavar="A,B",
            help=f"From {', '.join(spec.name for spec in MODELS)}."
            f" [default: {', '.join(usual_models())}]",
        ),
    ] = None,
    communities: Annotated[
        list[str] | None,
        Option(
            metavar="1,2,150",
            help="Fit each model that has communities with each of these."
            f" [default: its own choice, or else {','.join(map(str, USUAL_COMMUNITIES))}]",
        ),
    ] = None,
    repeats: Annotated[
        int | None, Option(min=1, max=1000, help="Splits to average, for paper. [default: 10]")
    ] = None,
    lists: Annotated[bool, Option("--lists", help="Compare the list models instead.")] = False,
    as_json: AsJson = False,
) -> None:
    """Compare click models or list models on the stored events, then store and print the result."""
    if lists:
        if models or communities or repeats:
            raise InputError("--models, --communities and --repeats are for click models only.")
        # The papers on lists leave each user's last item out.
        _evaluate_lists(settings, "time" if protocol in (None, "time") else "last", as_json)
        return
    if protocol == "last":
        raise InputError("The protocol `last` is for list models: add --lists.")
    protocol = protocol or "paper"
    if protocol == "time" and repeats not in (None, 1):
        raise InputError("The time protocol has only one split: leave out --repeats.")
    counts = _listed(communities)
    if not all(count.isdecimal() and 1 <= float(count) <= 10_000 for count in counts):
        raise InputError("--communities takes whole numbers from 1 to 10000, as in 1,2,150.")

    from streamer.cli.comparison import print_comparison
    from streamer.clicks.evaluate import evaluate

    chosen = select_models(_listed(models) or usual_models(), [int(count) for count in counts])
    repeats = repeats or (_PAPER_REPEATS if protocol == "paper" else 1)
    with connected(settings) as (settings, database), model_steps() as progress:
        run_id, comparison = evaluate(database, settings, protocol, chosen, repeats, progress)
    print_comparison(run_id, comparison, repeats, as_json)


def _evaluate_lists(settings: Settings, protocol: Literal["time", "last"], as_json: bool) -> None:
    from streamer.cli.comparison import print_list_comparison
    from streamer.clicks.lists.runs import evaluate

    with connected(settings) as (settings, database):
        print_list_comparison(evaluate(database, settings, protocol), as_json)


def _listed(values: list[str] | None) -> list[str]:
    return ",".join(values or []).lower().replace(",", " ").split()
