"""Text as blocks of lines, in bounded memory however long a line is."""

from typing import IO

from streamer.pipeline.files.reading.opening import BLOCK_CHARACTERS
from streamer.records import MAX_RECORD_BYTES

_FIRST_BLOCK_CHARACTERS = 1 << 16


class Lines:
    """Lines without their ends. One over the record limit is cut just past it."""

    def __init__(self, stream: IO[str]) -> None:
        self._stream = stream
        self._returned: list[str] = []
        # The first is small, since it is often read only for a look.
        self._size = _FIRST_BLOCK_CHARACTERS

    def block(self) -> list[str]:
        """The next lines; none at the end."""
        if self._returned:
            lines, self._returned = self._returned, []
            return lines
        text = self.text()
        return text.removesuffix("\n").split("\n") if text else []

    def text(self) -> str:
        """The next lines with their ends, for a caller that gives none back."""
        text = self._stream.read(self._size)
        self._size = BLOCK_CHARACTERS
        if text and not text.endswith("\n"):
            rest = self._stream.readline(MAX_RECORD_BYTES + 1)
            text += rest
            while rest and not rest.endswith("\n"):
                rest = self._stream.readline(MAX_RECORD_BYTES)
        return text

    def give_back(self, lines: list[str]) -> None:
        self._returned = lines + self._returned

    def sample(self, count: int) -> list[str]:
        """Up to `count` of the next lines, which stay to be read."""
        lines = self.block()
        if len(lines) < count:
            lines += self.block()
        self.give_back(lines)
        return lines[:count]

    def ended(self) -> bool:
        lines = self.block()
        self.give_back(lines)
        return not lines
