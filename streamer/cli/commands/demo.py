from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

if TYPE_CHECKING:
    from streamer.config.settings import Settings

FLAGS = ()
_INTERRUPTED = 130


def command(
    settings: "Settings",
    stay: Annotated[
        bool, Option("--stay", help="Keep running, with the dashboard and live traffic.")
    ] = False,
    port: Annotated[
        int | None,
        Option(min=1, max=65535, help="With --stay, the dashboard's port. [default: a free one]"),
    ] = None,
) -> None:
    """See it work: generated events on a throw-away stack. It ignores your settings and data."""
    from streamer.local.processes import until_interrupted

    with until_interrupted():
        from streamer.demo.show import show

        show(stay, port)
        return
    if not stay:
        raise Exit(_INTERRUPTED)
