"""The packages that package.json lists, installed once into the user's cache."""

import fcntl
import hashlib
import os
import shutil
import subprocess
from pathlib import Path

from tests.support.servers import need_program

PACKAGE = Path(__file__).with_name("package.json")


def node_modules():
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "streamer"
    folder = cache / f"npm-{hashlib.sha256(PACKAGE.read_bytes()).hexdigest()[:12]}"
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "installed").exists():
            shutil.copy(PACKAGE, folder)
            options = ["--ignore-scripts", "--no-audit", "--no-fund"]
            subprocess.run([need_program("npm"), "install", *options], cwd=folder, check=True)
            (folder / "installed").touch()
    return folder / "node_modules"
