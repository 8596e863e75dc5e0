"""Each rival in an environment of its own, installed on first use, outside the project."""

import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

PROGRAMS = Path(__file__).with_name("programs")
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "streamer/benchmarks"


def python_with(name: str, *requirements: str) -> str:
    """An interpreter that has these packages."""

    def install(folder: Path) -> None:
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        python = folder / "bin/python"
        pip = ["uv", "pip"] if shutil.which("uv") else [python, "-m", "pip"]
        variables = os.environ | {"VIRTUAL_ENV": str(folder)}
        subprocess.run([*pip, "install", "--quiet", *requirements], env=variables, check=True)

    pins = " ".join((sys.version, *requirements))
    return str(_installed(name, pins, install) / "bin/python")


def flink_class_path() -> str:
    sources = [PROGRAMS / "flink/pom.xml", PROGRAMS / "flink/RunSql.java"]

    def install(folder: Path) -> None:
        for source in sources:
            shutil.copy(source, folder)
        subprocess.run(
            ["mvn", "--batch-mode", "--quiet", "-DoutputDirectory=jars"], cwd=folder, check=True
        )
        compile_command = ["javac", "-proc:none", "-cp", "jars/*", "RunSql.java"]
        subprocess.run(compile_command, cwd=folder, check=True)

    folder = _installed("flink", "".join(source.read_text() for source in sources), install)
    return f"{folder}:{folder}/jars/*"


def _installed(name: str, pins: str, install: Callable[[Path], None]) -> Path:
    folder = CACHE / f"{name}-{hashlib.sha256(pins.encode()).hexdigest()[:12]}"
    done = folder / "installed"
    if not done.exists():
        print(f"Installing {name} into {folder}. This happens once.", file=sys.stderr)
        folder.mkdir(parents=True, exist_ok=True)
        try:
            install(folder)
        except (OSError, subprocess.CalledProcessError) as error:
            sys.exit(f"Cannot install {name} ({error}): fix that, or leave it out of --systems.")
        done.touch()
    return folder
