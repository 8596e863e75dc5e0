"""All settings together, read from flags, then `STREAMER_*` variables, then `streamer.toml`."""

import difflib
import json
import os
import re
import tomllib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Self, get_args, get_origin

from pydantic import BaseModel, ConfigDict, SecretStr, ValidationError, model_validator
from pydantic_core import ErrorDetails

from streamer.config.categories import CategorySettings
from streamer.config.clicks import ClickSettings
from streamer.config.connections import ConnectionSettings
from streamer.config.dashboard import DashboardSettings
from streamer.config.service import ServiceSettings
from streamer.config.topics import Topic, TopicSettings
from streamer.errors import SettingsError
from streamer.redaction import redact

PREFIX = "STREAMER_"
DEFAULT_FILE = Path("streamer.toml")
# A variable this close to a setting's name is a typo. Others belong to someone else: Kubernetes,
# for one, sets STREAMER_PORT and the like for a service named streamer.
_TYPO_SIMILARITY = 0.85


class Settings(
    DashboardSettings,
    CategorySettings,
    ClickSettings,
    ServiceSettings,
    TopicSettings,
    ConnectionSettings,
):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    @model_validator(mode="after")
    def _assignments_are_not_read(self) -> Self:
        if any(topic.name == self.assignments_topic for topic in self.all_topics()):
            raise ValueError("`assignments_topic` is a topic that Streamer reads: name another")
        return self

    def local_topics(self) -> list[Topic]:
        """Those that the local broker needs."""
        written = [] if self.assignments_topic in (None, "none") else [str(self.assignments_topic)]
        return self.all_topics() + [Topic(name=name, kind="products") for name in written]


SECRETS = [
    name for name, field in Settings.model_fields.items() if SecretStr in get_args(field.annotation)
]
_HIDDEN = [*SECRETS, "kafka_options", "confluent_options", "schema_registry_headers"]
_NAMES = [*Settings.model_fields, *(f"{name}_file" for name in SECRETS), "config"]


def load_settings(config: Path | None = None, **flags: object) -> Settings:
    """Merge the three places and validate the result. A flag that is None was not given."""
    variables = dict(_variables())
    named = variables.pop("config", None)
    given = {name: value for name, value in flags.items() if value is not None}
    values = _with_secrets(_file(config or named)) | _with_secrets(variables) | given
    _refuse_misplaced_secrets(values)
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        raise SettingsError(" ".join(map(_explain, error.errors()))) from None


def secret_values(settings: BaseModel) -> list[str]:
    """What to `redact` from the text of a library that was given these settings."""
    values = [getattr(settings, name, None) for name in _HIDDEN]
    values += [option for table in values if isinstance(table, dict) for option in table.values()]
    return [value.get_secret_value() for value in values if isinstance(value, SecretStr)]


def database_url_alone(config: Path | None) -> str | None:
    """The database's address from a variable or the file, whatever is wrong with other settings."""
    names = ("database_url", "database_url_file")
    values = {name: text for name in names if (text := os.environ.get(PREFIX + name.upper()))}
    values = values or _file(config or os.environ.get(f"{PREFIX}CONFIG") or None)
    url = _with_secrets({name: values[name] for name in names if name in values}).get(names[0])
    return str(url) if url else None


def _file(path: Path | str | None) -> dict[str, Any]:
    if path is None and not DEFAULT_FILE.exists():
        return {}
    path = path or DEFAULT_FILE
    try:
        values = tomllib.loads(_read(path, "config"))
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
        elif near := difflib.get_close_matches(name, _NAMES, 1, _TYPO_SIMILARITY):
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
            values[name] = _read(str(path), f"{name}_file").rstrip("\r\n")
    return values


def _read(path: Path | str, setting: str) -> str:
    try:
        return Path(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise SettingsError(f"{path} is not UTF-8: save it again in that encoding.") from None
    except (OSError, ValueError) as error:
        # The value is not repeated: it may be the secret itself, in place of its file's path.
        raise SettingsError(
            f"Cannot read the file that `{setting}` names ({getattr(error, 'strerror', error)}):"
            " give the path of a readable file, not its contents."
        ) from None


def _refuse_misplaced_secrets(values: dict[str, Any]) -> None:
    """Other settings are shown in logs, in health and on the dashboard, and sent to servers."""
    for name, value in values.items():
        shown = name in Settings.model_fields and name not in _HIDDEN
        if shown and redact(str(value)) != str(value):
            fix = "the path of a file" if name.endswith("_file") else "it without the secret"
            raise SettingsError(
                f"Setting `{name}` holds a password, token or PEM block: give {fix}."
            )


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
