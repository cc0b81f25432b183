"""Rows are the objects of a JSON Lines or CSV file, streamed in constant memory.

A bad row carries its problem and the rest go on. What makes a whole file unusable is raised before any row.
"""

import io
import os
import stat
import sys
from collections.abc import Buffer, Callable, Collection, Iterator
from contextlib import ExitStack
from typing import Any

from liteproc.inputs.documents import STANDARD_INPUT, cannot_read, refusal
from liteproc.inputs.json_text import parse_json
from liteproc.inputs.lines import Line, Lines, Row, flaw
from liteproc.inputs.values import Unreadable, show

__all__ = ["Row", "Rows"]

_READ_AHEAD = 8192  # Small, so that the position stays close to the row in hand.
_BINARY_STARTS = {
    b"PK\x03\x04": "this is a workbook or a zip archive. Save the sheet as CSV UTF-8",
    b"\xd0\xcf\x11\xe0": "this is an Excel workbook. Save the sheet as CSV UTF-8",
    b"\x1f\x8b": "this is compressed. Pipe it through gunzip, and name - as the input",
}


class Rows:
    """The rows of a file, or of standard input for "-". Expected names help to find the header."""

    def __init__(
        self, source: str | os.PathLike[str], schema: Any | None = None, expected: Collection[str] = ()
    ) -> None:
        self._path = None if source == "-" else os.fspath(source)
        self._schema = schema
        self._expected = expected
        self.name = STANDARD_INPUT if self._path is None else self._path
        self.size: int | None = None
        self.position = 0
        if self._path is not None:
            try:
                status = os.stat(self._path)
            except OSError as error:
                raise cannot_read(self.name, error) from None
            self.size = status.st_size if stat.S_ISREG(status.st_mode) else None

    def __iter__(self) -> Iterator[Row]:
        self.position = 0
        try:
            with ExitStack() as stack:
                if self._path is None:
                    # Below the buffer, whose lock would stop Python from exiting while a thread waits here.
                    source = getattr(sys.stdin.buffer, "raw", sys.stdin.buffer)
                else:
                    source = stack.enter_context(open(self._path, "rb", buffering=0))
                yield from self._rows(io.BufferedReader(_Metered(source, self._advance), _READ_AHEAD))
        except OSError as error:
            raise cannot_read(self.name, error) from None
        except Unreadable as error:
            raise refusal(self.name, str(error), error.line) from None

    def _advance(self, count: int) -> None:
        self.position += count

    def _rows(self, stream: io.BufferedReader[Any]) -> Iterator[Row]:
        head = stream.peek(4)
        for start, cause in _BINARY_STARTS.items():
            if head.startswith(start):
                raise Unreadable(cause)
        lines = Lines(stream)
        if not (first := lines.next_filled()):
            return iter(())
        suffix = os.path.splitext(self.name)[1].lower()
        is_json = suffix in (".jsonl", ".ndjson", ".json") or _starts_json(first, lines)
        if is_json:
            _refuse_one_value(first, lines)
        lines.put_back([first])
        if is_json:
            return _json_rows(lines)
        from liteproc.inputs.tables import table_rows

        return table_rows(lines, self._schema, self._expected, live=self.size is None)


class _Metered(io.RawIOBase):
    """Reports how much is read, which a pipe cannot be asked."""

    def __init__(self, source: Any, report: Callable[[int], None]) -> None:
        self._source = source
        self._report = report

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Buffer) -> int:
        count: int = self._source.readinto(buffer)
        self._report(count)
        return count


def _starts_json(first: Line, lines: Lines) -> bool:
    text = first[1].lstrip()
    if text.startswith("{") or (text.startswith("[") and not text[1:2].isalpha()):
        return True
    # The first line may be a broken row rather than a header.
    if second := lines.next_filled():
        lines.put_back([second])
    return second is not None and second[1].lstrip().startswith('{"')


def _refuse_one_value(first: Line, lines: Lines) -> None:
    """Refuse a file that is one JSON array, or JSON spread over lines, rather than reject each line of it."""
    number, text = first[0], first[1].strip()
    if text == "{":
        raise Unreadable(
            "each object must be on one line (JSON Lines). Convert the file with: jq -c . FILE", number
        )
    if text.startswith("["):
        if text.endswith("]") and (second := lines.next_filled()):
            lines.put_back([second])
            return
        cause = "this is a JSON array, but rows are an object a line. Convert the file with: jq -c '.[]' FILE"
        raise Unreadable(cause, number)


def _json_rows(lines: Lines) -> Iterator[Row]:
    for number, text in lines:
        if problem := flaw(text):
            yield Row(number, None, problem)
        elif text and not text.isspace():
            try:
                value = parse_json(text)
            except Unreadable as error:
                yield Row(number, None, str(error))
                continue
            if type(value) is dict:
                yield Row(number, value)
            else:
                yield Row(number, None, f"expected an object, got {show(value)}")
