"""Write docs/settings.md from the commands and the settings: python -m ops.settings_reference"""

from collections.abc import Iterator
from pathlib import Path

import typer

from streamer.cli.app import build_app
from streamer.cli.flags import SETTING_FLAGS
from streamer.config.settings import SECRETS, Settings

PAGE = Path(__file__).parent.parent / "docs" / "settings.md"

_COMMANDS = """\
# Commands and settings

This page is generated. After changing a command or a setting, run
`python -m ops.settings_reference`.

## Commands

`streamer COMMAND --help` explains each flag. A failure prints one sentence and exits with status 1.

| command | job | its own flags |
| --- | --- | --- |"""

_SETTINGS = """
## Settings

A setting comes from a flag, else from a variable, else from `streamer.toml` in the current folder
(or the file that `--config` or `STREAMER_CONFIG` names):

```sh
streamer consume --positive-rating 4
STREAMER_POSITIVE_RATING=4 streamer consume
echo 'positive_rating = 4' >> streamer.toml
```

The common ones are flags of the commands that use them. In a variable, a list or a table is JSON. A
secret can come from a file: add `_file` to its name, as in `STREAMER_KAFKA_PASSWORD_FILE`. With
neither `database_url` nor `kafka_servers` set, commands use [the local stack](local-stack.md).
[Events](events.md) describes `topics`.
"""


def reference() -> str:
    return "\n".join([_COMMANDS, *_command_rows(), _SETTINGS, *_setting_tables()])


def _command_rows() -> Iterator[str]:
    for name, command in sorted(typer.main.get_command(build_app()).commands.items()):
        own = [parameter for parameter in command.params if parameter.name not in SETTING_FLAGS]
        arguments = [p.name.upper() for p in own if p.param_type_name == "argument"]
        flags = [f"`{p.opts[0]}`" for p in own if p.param_type_name == "option"]
        job = " ".join(command.help.partition("\n\n")[0].split())
        yield f"| `{' '.join([name, *arguments])}` | {job} | {' '.join(flags)} |"


def _setting_tables() -> Iterator[str]:
    for group in reversed(Settings.__bases__):
        yield f"### {group.__name__.removesuffix('Settings')} settings\n"
        yield "| setting | default | meaning |\n| --- | --- | --- |"
        for name, field in group.model_fields.items():
            plain = field.default_factory is None and field.default is not None
            default = f"`{field.default}`" if plain else ""
            secret = " A secret." if name in SECRETS else ""
            yield f"| `{name}` | {default} | {field.description}{secret} |"
        yield ""


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
