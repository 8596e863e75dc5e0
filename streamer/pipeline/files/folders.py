"""The data files in a folder, as Spark and Hive lay them out."""

from collections.abc import Iterable
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

from streamer.errors import InputError

STANDARD_INPUT = "standard input"
# Hadoop's rule: these start the names of markers, checksums, logs and unfinished work.
_HIDDEN = ("_", ".", "~$")
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
# These folders also hold files that are no longer part of their table.
_TABLE_LOGS = {"_delta_log": "Delta", ".hoodie": "Hudi", "metadata/*.metadata.json": "Iceberg"}


def data_files(paths: Iterable[Path]) -> dict[Path, str]:
    """Each file once, with the name of its source. A folder gives its files in order of name."""
    found: dict[Path, tuple[Path, str]] = {}
    for path in paths:
        files = {path: STANDARD_INPUT if is_piped(path) else path.name}
        if not is_piped(path) and path.is_dir():
            top = Path(path.resolve().name)
            files = {file: str(top / file.relative_to(path)) for file in files_under(path)}
            if not files:
                raise InputError(f"The folder {path} holds no data file.")
        for file, name in files.items():
            found.setdefault(file.resolve(), (file, name))
    return dict(found.values())


def files_under(folder: Path) -> list[Path]:
    for pattern, kind in _TABLE_LOGS.items():
        if any(folder.glob(pattern)):
            raise InputError(
                f"{folder} is a table in {kind} format, whose files may hold deleted rows: export"
                " it as plain Parquet."
            )
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        raise InputError(f"Cannot read {folder}: {error.strerror}.") from None
    files = []
    for entry in entries:
        if entry.is_dir():
            # A partition's column may start with an underscore. A link could lead in a circle.
            wanted = "=" in entry.name.lstrip(".") or not entry.name.startswith(_HIDDEN)
            circular = folder.resolve().is_relative_to(entry.resolve())
            files += files_under(entry) if wanted and not circular else []
        elif not entry.name.startswith(_HIDDEN):
            files.append(entry)
    return files


def partition_values(path: Path) -> dict[str, str | None]:
    """The columns that the folders around a file stand for, such as `dt=2024-05-01`."""
    folders = takewhile(lambda name: "=" in name[1:], reversed(path.parent.parts))
    pairs = (map(unquote, name.split("=", 1)) for name in folders)
    return {name: None if value in ("", _NO_VALUE) else value for name, value in pairs}


def is_piped(path: Path) -> bool:
    return str(path) == "-"
