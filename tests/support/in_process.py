"""The real command without the cost of a new process."""

import io
import logging
import signal
import subprocess
import sys
import threading

import pytest

from streamer.cli.app import main
from tests.support.commands import environment


@pytest.fixture
def command(addresses, monkeypatch, capfd):
    """Like the fixture `cli`."""

    def run(*arguments, check=True, stdin=None, **overrides):
        numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
        handlers = {number: signal.getsignal(number) for number in numbers}
        levels = {name: logging.getLogger(name).level for name in ("streamer", "kafka")}
        switch_seconds = sys.getswitchinterval()
        capfd.readouterr()
        with monkeypatch.context() as patch:
            for name, value in environment(addresses | overrides).items():
                patch.setenv(name, value)
            patch.setattr(sys, "argv", ["streamer", *map(str, arguments)])
            patch.setattr(sys, "stdin", stdin or io.StringIO())
            patch.setattr(sys, "excepthook", sys.excepthook)
            patch.setattr(threading, "excepthook", threading.excepthook)
            patch.setattr(logging.root, "handlers", [])
            try:
                with pytest.raises(SystemExit) as ended:
                    main()
            finally:
                sys.setswitchinterval(switch_seconds)
                for number, handler in handlers.items():
                    signal.signal(number, handler)
                for name, level in levels.items():
                    logging.getLogger(name).setLevel(level)
        output, errors = capfd.readouterr()
        status = ended.value.code or 0
        if isinstance(status, str):
            status, errors = 1, f"{errors}{status}\n"
        assert "Traceback" not in errors, errors
        assert not check or status == 0, errors
        return subprocess.CompletedProcess(arguments, status, output, errors)

    return run
