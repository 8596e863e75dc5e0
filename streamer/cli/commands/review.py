from typing import Annotated, Literal

from typer import Option

from streamer.cli.flags import Settings
from streamer.cli.wiring import connected


def command(
    settings: Settings,
    reason: Annotated[
        Literal["unsure", "suspect"] | None, Option(help="Only offers, or only doubtful labels.")
    ] = None,
) -> None:
    """Go through review_queue, accepting or correcting each product with one key."""
    from streamer.cli.reviewing import Review

    with connected(settings) as (_, database):
        Review(database, reason).run()
