"""The `streamer` command: finds the commands, gives them their settings, and reports failures."""

import importlib
import inspect
import pkgutil
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

import typer

from streamer.cli import commands
from streamer.cli.flags import SETTING_FLAGS
from streamer.errors import StreamerError


def build_app() -> typer.Typer:
    app = typer.Typer(
        help="Exact counts from Kafka in PostgreSQL, with click scores and product categories.",
        epilog="Start with: streamer demo",
        no_args_is_help=True,
        add_completion=False,
        # Rich's tracebacks can print local variables, and those hold secrets.
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    # With a callback, a lone command is still a subcommand.
    app.callback()(lambda: None)
    for found in pkgutil.iter_modules(commands.__path__):
        module = importlib.import_module(f"{commands.__name__}.{found.name}")
        app.command(found.name.replace("_", "-"))(_with_settings(module))
    return app


def _with_settings(module: ModuleType) -> Callable[..., None]:
    """The module's command, taking setting flags in place of its first parameter."""
    names = (*module.FLAGS, "config")

    def run(**arguments: Any) -> None:
        from streamer.cli.logs import start_logging
        from streamer.config.settings import load_settings

        settings = load_settings(**{name: arguments.pop(name) for name in names})
        start_logging(settings)
        module.command(settings, **arguments)

    parameters = list(inspect.signature(module.command).parameters.values())[1:] + [
        inspect.Parameter(
            name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=SETTING_FLAGS[name]
        )
        for name in names
    ]
    run.__doc__ = module.command.__doc__
    run.__dict__["__signature__"] = inspect.Signature(parameters)
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def main() -> None:
    try:
        build_app()(prog_name="streamer")
    except StreamerError as error:
        sys.exit(f"streamer: {error}")
