"""Watching what a command has started."""

import psutil


def descendants(process):
    return psutil.Process(process.pid).children(recursive=True)


def alive(processes):
    """Those that still run. One that has ended may wait a while to be reaped."""
    return [process for process in processes if _runs(process)]


def server_process(home, name):
    """The local stack's `postgres` or `kafka`."""
    return psutil.Process(int((home / name / "pid").read_text()))


def command_lines(processes):
    """What `ps` shows to every user."""
    return "\n".join(" ".join(process.cmdline()) for process in alive(processes))


def _runs(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
