"""All settings together, read from flags, then `STREAMER_*` variables, then `streamer.toml`."""

import difflib
import json
import os
import re
import tomllib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, get_args, get_origin

from pydantic import BaseModel, ConfigDict, SecretStr, ValidationError
from pydantic_core import ErrorDetails

from streamer.config.categories import CategorySettings
from streamer.config.clicks import ClickSettings
from streamer.config.connections import ConnectionSettings
from streamer.config.dashboard import DashboardSettings
from streamer.config.service import ServiceSettings
from streamer.config.topics import TopicSettings
from streamer.errors import SettingsError

PREFIX = "STREAMER_"
DEFAULT_FILE = Path("streamer.toml")
# A variable this like a setting's name is a slip. Others belong to someone else: Kubernetes, for
# one, sets STREAMER_PORT and the like for a service named streamer.
_SLIP_SIMILARITY = 0.85


class Settings(
    DashboardSettings,
    CategorySettings,
    ClickSettings,
    ServiceSettings,
    TopicSettings,
    ConnectionSettings,
):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)


SECRETS = [
    name for name, field in Settings.model_fields.items() if SecretStr in get_args(field.annotation)
]
_NAMES = [*Settings.model_fields, *(f"{name}_file" for name in SECRETS), "config"]


def load_settings(config: Path | None = None, **flags: object) -> Settings:
    """Merge the three places and validate the result. A flag that is None was not given."""
    variables = dict(_variables())
    named = variables.pop("config", None)
    path = config or (Path(named) if named else None)
    given = {name: value for name, value in flags.items() if value is not None}
    try:
        return Settings.model_validate(
            _with_secrets(_file(path)) | _with_secrets(variables) | given
        )
    except ValidationError as error:
        raise SettingsError(" ".join(map(_explain, error.errors()))) from None


def _file(path: Path | None) -> dict[str, Any]:
    if path is None and not DEFAULT_FILE.exists():
        return {}
    path = path or DEFAULT_FILE
    try:
        values = tomllib.loads(_read(path))
    except tomllib.TOMLDecodeError as error:
        raise SettingsError(f"{path} is not valid TOML: {error}.") from None
    # Settings are written in capitals as variables, so people write them so here too.
    return {name.lower(): value for name, value in values.items()}


def _variables() -> Iterator[tuple[str, Any]]:
    for variable, text in os.environ.items():
        if not variable.startswith(PREFIX) or variable.startswith(f"{PREFIX}TEST_") or not text:
            continue
        name = variable.removeprefix(PREFIX).lower()
        if name in _NAMES:
            yield name, _parse_variable(variable, name, text)
        elif near := difflib.get_close_matches(name, _NAMES, 1, _SLIP_SIMILARITY):
            raise SettingsError(
                f"{variable} is no setting: did you mean {PREFIX}{near[0].upper()}?"
            )


def _parse_variable(variable: str, name: str, text: str) -> object:
    field = Settings.model_fields.get(name)
    if field is None or get_origin(field.annotation) not in (dict, list, tuple):
        return text
    try:
        return json.loads(text)
    except ValueError as error:
        raise SettingsError(f"{variable} must hold JSON: {error}.") from None


def _with_secrets(values: dict[str, Any]) -> dict[str, Any]:
    """Replace each `NAME_file` by `NAME`, read from that file."""
    for name in SECRETS:
        if path := values.pop(f"{name}_file", None):
            if name in values:
                raise SettingsError(f"Both {name} and {name}_file are set: keep one.")
            values[name] = _read(Path(str(path))).rstrip("\r\n")
    return values


def _read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise SettingsError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise SettingsError(f"{path} is not UTF-8: save it again in that encoding.") from None


def _explain(error: ErrorDetails) -> str:
    place = ".".join(str(part + 1 if isinstance(part, int) else part) for part in error["loc"])
    if error["type"] == "extra_forbidden":
        *parents, name = error["loc"]
        valid = _names_under(parents) if parents else _NAMES
        [nearest] = difflib.get_close_matches(str(name).lower(), valid, 1, cutoff=0)
        return f"`{place}` is no setting: did you mean `{nearest}`?"
    message = re.sub(r"^Value error, ", "", error["msg"]).rstrip(".")
    return f"Setting `{place}`: {message}." if place else f"{message}."


def _names_under(path: Iterable[int | str]) -> list[str]:
    """The names allowed in the nested table at `path`."""
    model: type[BaseModel] = Settings
    for part in path:
        if part in model.model_fields:
            model = next(_models_in(model.model_fields[str(part)].annotation), model)
    return [field.alias or name for name, field in model.model_fields.items()]


def _models_in(annotation: object) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)
