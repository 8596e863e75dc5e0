"""The local PostgreSQL: on loopback only, behind a password that only its owner can read."""

import os
import secrets
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from streamer.local.folder import LOOPBACK, Folder
from streamer.local.postgres_programs import account, programs
from streamer.local.processes import ends_with_parent, run_step

# The name of both the role and its database.
_NAME = "streamer"
_CHARACTER_TYPES = "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8"
_ACCESS = f"""\
host all all {LOOPBACK}/32 scram-sha-256
host replication all {LOOPBACK}/32 scram-sha-256
"""
# Written once into postgresql.conf, so that ALTER SYSTEM overrides them. Commits stay durable.
_TUNING = """
shared_buffers = {buffers_mb}MB
# Counts update the same pages again and again, and each checkpoint logs them whole once more.
max_wal_size = 4GB
checkpoint_timeout = 15min
wal_buffers = 64MB
work_mem = 64MB
maintenance_work_mem = 256MB
max_connections = 200
random_page_cost = 1.1
# Compiling takes longer than any of Streamer's statements would save.
jit = off
log_checkpoints = off
"""


def database_url(folder: Folder) -> str:
    password = (folder.path / "password").read_text()
    return f"postgresql://{_NAME}:{password}@{LOOPBACK}:{folder.port()}/{_NAME}"


class Postgres:
    title = "PostgreSQL"
    # This asks for a fast shutdown. SIGTERM would wait for every client to leave.
    stop_signal = signal.SIGINT

    def __init__(self, folder: Folder) -> None:
        self._folder = folder

    @contextmanager
    def prepared(self) -> Iterator[None]:
        version = self._folder.data / "PG_VERSION"
        with programs(int(version.read_text()) if version.exists() else None) as self._programs:
            if not version.exists():
                self._create()
            self._folder.choose_port()
            yield

    def start(self, lock: int, **options: Any) -> subprocess.Popen[bytes]:
        with _opened(self._folder.data, lock) as (data, access):
            return subprocess.Popen(
                [
                    *(self._programs / "postgres", "-D", data),
                    *("-h", LOOPBACK, "-p", str(self._folder.port()), "-k", ""),
                ],
                preexec_fn=ends_with_parent(self.stop_signal),
                **access,
                **options,
            )

    def is_ready(self, pid: int) -> bool:
        """As `pg_ctl` tells it: the server writes its state into its lock file."""
        try:
            lines = (self._folder.data / "postmaster.pid").read_text().splitlines()
        except FileNotFoundError:
            return False
        return len(lines) > 7 and lines[0] == str(pid) and lines[7].strip() in ("ready", "standby")

    def _create(self) -> None:
        """Create the data under another name first, so that it is never left half made."""
        draft = self._folder.path / "draft"
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(mode=0o700)
        if owner := account():
            os.chown(draft, owner["user"], owner["group"])
        password = secrets.token_hex(16)
        (self._folder.path / "password").write_text(password)
        with _opened(draft) as (data, access):
            run_step(
                "Cannot create the local database",
                [
                    *(self._programs / "initdb", "-D", data, "-U", _NAME, "--auth=reject"),
                    *("--encoding=UTF8", "--locale=C", f"--lc-ctype={_CHARACTER_TYPES}"),
                ],
                **access,
            )
            run_step(
                "Cannot create the local database",
                [
                    *(self._programs / "postgres", "--single", "-D", data),
                    *("-c", "exit_on_error=on", "postgres"),
                ],
                input=f"CREATE DATABASE {_NAME}\nALTER ROLE {_NAME} PASSWORD '{password}'\n",
                **access,
            )
        (draft / "pg_hba.conf").write_text(_ACCESS)
        memory_mb = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 20
        with (draft / "postgresql.conf").open("a") as settings:
            settings.write(_TUNING.format(buffers_mb=min(max(memory_mb // 8, 128), 2048)))
        draft.rename(self._folder.data)


@contextmanager
def _opened(data: Path, *inherited: int) -> Iterator[tuple[str, dict[str, Any]]]:
    """The path by which the server reaches its data, and the options for `subprocess`.

    Root hands `nobody` the folder already open, so the folders above it can stay closed.
    """
    owner = account()
    descriptor = os.open(data, os.O_RDONLY)
    try:
        yield (
            f"/proc/self/fd/{descriptor}" if owner else str(data),
            # Our variables are left out: they may hold secrets, and PG* ones configure the server.
            owner | {"pass_fds": (descriptor, *inherited), "cwd": "/", "env": _environment()},
        )
    finally:
        os.close(descriptor)


def _environment() -> dict[str, str]:
    kept = {name: os.environ[name] for name in ("TZ", "LD_LIBRARY_PATH") if name in os.environ}
    return kept | {"PATH": os.defpath, "LC_ALL": "C"}
