"""A file or standard input as bytes or text, which can be read more than once."""

import codecs
import gzip
import io
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

from streamer.errors import InputError
from streamer.pipeline.files.folders import STANDARD_INPUT, is_piped

BLOCK_CHARACTERS = 1 << 20
_GZIP = b"\x1f\x8b"


class _View(io.RawIOBase):
    """A position of its own in a shared file. It ends where the file did when it was opened."""

    def __init__(self, file: "InputFile") -> None:
        self._file = file
        self._position = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._file.handle.seek(self._position)
        data = self._file.handle.read(min(len(buffer), self._file.size_bytes - self._position))
        buffer[: len(data)] = data
        self._position += len(data)
        self._file.progress = self._position / max(1, self._file.size_bytes)
        return len(data)


class InputFile:
    def __init__(self, name: str, handle: IO[bytes], encoding: str) -> None:
        self.name = name
        self.handle = handle
        self.size_bytes = handle.seek(0, io.SEEK_END)
        # The share of the file that the latest read has reached.
        self.progress = 0.0
        try:
            "".encode(encoding)
            self.encoding = codecs.lookup(encoding).name.removesuffix("-sig")
        except LookupError:
            raise InputError(
                f"--encoding {encoding} is not known: try utf-8, cp1252, latin-1, utf-16 or gbk."
            ) from None
        handle.seek(0)
        self.compressed = handle.read(len(_GZIP)) == _GZIP

    @contextmanager
    def binary(self) -> Iterator[Any]:
        stream = io.BufferedReader(_View(self), 1 << 16)
        try:
            yield gzip.GzipFile(fileobj=stream) if self.compressed else stream
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise InputError(f"{self.name} is cut short or damaged: get it again.") from None

    @contextmanager
    def text(self) -> Iterator[IO[str]]:
        """Every kind of line end reads as a line feed."""
        with self.binary() as stream:
            try:
                yield io.TextIOWrapper(stream, self.encoding.replace("utf-8", "utf-8-sig"))
            except UnicodeError:
                raise InputError(
                    f"{self.name} is not {self.encoding} text: name its encoding with --encoding,"
                    " such as cp1252, latin-1, utf-16 or gbk."
                ) from None

    def scan(self, *wanted: str) -> set[str]:
        """Which of these texts of one or two characters the file holds.

        It reads the whole file, so a part that cannot be read fails before any row is used.
        """
        found: set[str] = set()
        last = ""
        with self.text() as stream:
            while block := stream.read(BLOCK_CHARACTERS):
                # Looking for one character is many times quicker than looking for two.
                likely = [text for text in set(wanted) - found if all(c in block for c in text)]
                found |= {text for text in likely if text in block} | {last + block[0]} & {*wanted}
                last = block[-1]
        return found

    def content(self) -> Iterator[bytes]:
        """The bytes with plain line ends, the same whichever encoding was given."""
        with self.binary() as stream:
            text = io.TextIOWrapper(stream, "latin-1")
            while block := text.read(BLOCK_CHARACTERS):
                yield block.encode("latin-1")


@contextmanager
def open_input(path: Path, encoding: str) -> Iterator[InputFile]:
    """`-` is standard input. A pipe is first copied to a temporary file."""
    piped = is_piped(path)
    name = STANDARD_INPUT if piped else str(path)
    with ExitStack() as stack:
        try:
            handle: IO[bytes] = sys.stdin.buffer if piped else stack.enter_context(path.open("rb"))
            if piped or not path.is_file():
                copy = stack.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(handle, copy)
                handle = copy
        except OSError as error:
            raise InputError(f"Cannot read {name}: {error.strerror}.") from None
        yield InputFile(name, handle, encoding)
