"""Running the real command, and waiting for what it does."""

import os
import sys
import time

STREAMER = [sys.executable, "-m", "streamer"]


def environment(settings):
    """This process's variables, with the given settings. None leaves a setting unset."""
    return os.environ | {
        f"STREAMER_{name.upper()}": str(value)
        for name, value in settings.items()
        if value is not None
    }


def eventually(observe, expected=True, seconds=90):
    """Wait until `observe()` equals `expected`."""
    deadline = time.monotonic() + seconds
    while (seen := observe()) != expected and time.monotonic() < deadline:
        time.sleep(0.05)
    assert seen == expected, f"saw {seen!r}, expected {expected!r}"
