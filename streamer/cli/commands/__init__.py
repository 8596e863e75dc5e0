"""One command a file, named after the file.

Each file has a function `command(settings, ...)` and a tuple `FLAGS`, which names the settings
that the command also takes as flags. It imports what it needs inside `command`, so that `--help`
and the other commands do not pay for it.
"""
