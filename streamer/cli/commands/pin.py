from typing import Annotated

from typer import Argument, Option

from streamer.cli.flags import Settings
from streamer.cli.wiring import connected
from streamer.clicks.lists.model.registry import CLICKS, LIST_MODELS
from streamer.clicks.models.registry import servable_models
from streamer.errors import InputError


def command(
    settings: Settings,
    model: Annotated[
        str,
        Argument(help=f"{', '.join(servable_models())}, or auto to let the worker choose again."),
    ],
    lists: Annotated[
        bool,
        Option(
            "--lists",
            help=f"Pin the order of `recommend` instead: {', '.join(LIST_MODELS)}, or {CLICKS} for"
            " the chance of a click.",
        ),
    ] = False,
) -> None:
    """Serve one kind of model, unless it is clearly worse than the plain counts."""
    from streamer.clicks.lists.pinning import pin_lists
    from streamer.clicks.serving import pin, read_holds

    if lists:
        with connected(settings) as (settings, database), database.transaction() as connection:
            order = pin_lists(connection, None if model == "auto" else model)
        print(order)
        return
    if model in (*LIST_MODELS, CLICKS):
        raise InputError(f"`{model}` is an order for `recommend`: add --lists.")
    with connected(settings) as (settings, database), database.transaction() as connection:
        serving = pin(connection, None if model == "auto" else model)
        hold = read_holds(connection).get(model)
    if model == "auto":
        print(f"The worker chooses again. {serving} serves until another model beats it.")
    elif serving == model:
        print(f"{model} is pinned, and serves now.")
    elif hold:
        print(f"{model} is pinned, but is held back, so {serving} serves for now. {hold.reason}")
    else:
        print(
            f"{model} is pinned. {serving} serves until the worker has fitted it: wait for the"
            " next cycle, or run `streamer work --once`."
        )
