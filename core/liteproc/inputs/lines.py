"""Lines are the numbered text of a stream, read as it arrives and never held whole."""

import codecs
import io
import json
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

from msgspec import Struct

from liteproc.inputs.values import NOT_UTF8

type Line = tuple[int, str]

MAX_ROW_CHARS = 16 * 2**20
TOO_LONG = f"the row is longer than {MAX_ROW_CHARS >> 20} MB, which is the limit"

# No valid text decodes to this, so bad bytes spoil their own line and no other.
_UNDECODABLE = "\udcff"
codecs.register_error("liteproc.mark", lambda error: (_UNDECODABLE, error.end))


class Row(Struct, frozen=True):
    """The values that start on a line, or the problem that they could not be read for."""

    line: int
    values: dict[str, Any] | None
    problem: str | None = None


def flaw(text: str) -> str | None:
    """Say why a row's text is unusable in any format."""
    return TOO_LONG if len(text) > MAX_ROW_CHARS else NOT_UTF8 if _UNDECODABLE in text else None


class Lines:
    """An iterator of lines that takes back those read too early."""

    def __init__(self, stream: io.BufferedReader[Any]) -> None:
        encoding = json.detect_encoding(stream.peek(4))
        self._fresh = _numbered(io.TextIOWrapper(stream, encoding, "liteproc.mark"))
        self._returned: deque[Line] = deque()

    def __iter__(self) -> Iterator[Line]:
        return self

    def __next__(self) -> Line:
        return self._returned.popleft() if self._returned else next(self._fresh)

    def put_back(self, lines: Iterable[Line]) -> None:
        self._returned.extendleft(reversed(list(lines)))

    def next_filled(self) -> Line | None:
        return next((line for line in self if line[1].strip()), None)


def _numbered(text: io.TextIOWrapper[Any]) -> Iterator[Line]:
    number = 0
    while line := text.readline(MAX_ROW_CHARS + 2):
        number += 1
        yield number, line.removeprefix("\ufeff")  # Files joined with cat have a mark at each seam.
        while len(line) > MAX_ROW_CHARS and not line.endswith("\n"):
            line = text.readline(MAX_ROW_CHARS + 2)
