"""One server's folder in the home: its data, log, ports and locks."""

import fcntl
import os
import random
import socket
from pathlib import Path
from typing import BinaryIO

from streamer.errors import SettingsError

LOOPBACK = "127.0.0.1"
# Below the range from which systems number outgoing connections, so none can take a kept port.
_PORTS = range(20_000, 32_000)


class Folder:
    def __init__(self, home: Path, name: str) -> None:
        self.name = name
        home = home.expanduser().absolute()
        self.path = home / name
        self.data = self.path / "data"
        self.log = self.path / "server.log"
        try:
            home.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.path.mkdir(mode=0o700, exist_ok=True)
        except OSError as error:
            raise SettingsError(
                f"Cannot keep the local stack in {home} ({error.strerror}): pass another --home."
            ) from None
        status = self.path.stat()
        if status.st_uid != os.geteuid() or status.st_mode & 0o077:
            raise SettingsError(
                f"{self.path} is not private to you (it must be yours, with mode 700), so it"
                " cannot hold the local stack: pass another --home."
            )

    def lock(self, name: str, mode: int = fcntl.LOCK_EX) -> BinaryIO:
        """Wait for a lock. It ends when every process that has the file open has closed it."""
        file = (self.path / f"{name}.lock").open("ab")
        try:
            fcntl.flock(file, mode)
        except BaseException:
            file.close()
            raise
        return file

    def try_lock(self, name: str) -> BinaryIO | None:
        try:
            return self.lock(name, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return None

    def is_locked(self, name: str) -> bool:
        if file := self.try_lock(name):
            file.close()
        return file is None

    def port(self, name: str = "port") -> int:
        """The port last chosen, or 0."""
        return self._number(name)

    def pid(self) -> int:
        """The server's process, or 0."""
        return self._number("pid")

    def choose_port(self, name: str = "port", wanted: int | None = None) -> int:
        """The port wanted, else that of the last run; or a new one if that is taken."""
        port = wanted or self.port(name)
        if not port or not is_free(port):
            port = free_port()
        (self.path / name).write_text(str(port))
        return port

    def _number(self, name: str) -> int:
        try:
            return int((self.path / name).read_text() or 0)
        except FileNotFoundError:
            return 0


def free_port() -> int:
    while not is_free(port := random.SystemRandom().choice(_PORTS)):
        pass
    return port


def is_free(port: int) -> bool:
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError:
        return False
    return True


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        probe.settimeout(1)
        return probe.connect_ex((LOOPBACK, port)) == 0
