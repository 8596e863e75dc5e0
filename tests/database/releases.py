"""Running the commands of release 0.1.0, or today's, one after another in a single process."""

import json
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.commands import environment
from tests.support.servers import need_program

ROOT = Path(__file__).parents[2]
RELEASE = "2f83bf3"
# As a prelude, it has the release commit each chunk alone, so that a load can be cut short.
SMALL_BATCHES = "import streamer.ingest.writer as writer; writer.MAX_BATCH_BYTES = 1"

# Reads a command's arguments and environment from each line, and answers with its failure.
_SERVER = """
import json, os, sys, streamer
from streamer.cli.app import main
answers, sys.stdout = sys.stdout, sys.stderr
print(json.dumps(streamer.__file__), file=answers, flush=True)
for line in sys.stdin:
    sys.argv[1:], variables = json.loads(line)
    os.environ.clear()
    os.environ.update(variables)
    try:
        main()
    except SystemExit as exit:
        print(json.dumps(exit.code), file=answers, flush=True)
"""


def check_out_release(folder):
    """Lay the release out as its wheel is, so that it wins over the installed package."""
    git = [need_program("git"), "-C", ROOT, "archive", RELEASE, "streamer", "migrations"]
    archive = subprocess.run(git, capture_output=True)
    if archive.returncode:
        pytest.skip(f"this clone lacks commit {RELEASE}")
    subprocess.run(["tar", "-xC", folder], input=archive.stdout, check=True)
    (folder / "migrations").rename(folder / "streamer" / "migrations")
    return folder


def variables_for(code, settings):
    """Compiling the release's kernels would take far longer than running them as Python."""
    return environment(settings) | {
        "PYTHONPATH": str(code),
        "NUMBA_DISABLE_JIT": str(int(code != ROOT)),
    }


@contextmanager
def commands(code, settings, prelude=""):
    """Gives `run(*arguments, fails=False, **settings)` for the code in that folder."""
    with subprocess.Popen(
        [sys.executable, "-P", "-c", prelude + _SERVER],
        env=variables_for(code, settings),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as server:
        assert Path(json.loads(server.stdout.readline())).parents[1] == code

        def run(*arguments, fails=False, **more):
            request = [list(map(str, arguments)), variables_for(code, settings | more)]
            print(json.dumps(request), file=server.stdin, flush=True)
            failure = json.loads(server.stdout.readline())
            assert bool(failure) == fails, failure

        try:
            yield run
        except BaseException:
            server.kill()
            raise
