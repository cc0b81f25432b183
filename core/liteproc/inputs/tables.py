"""A table is CSV with any usual separator. A record is one row's cells, which quotes may spread over lines.

Cells stay text unless the schema types them, and a number that could be read two ways is refused.
"""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any

from liteproc.errors import InputError
from liteproc.inputs.headers import skip_to_header
from liteproc.inputs.lines import MAX_ROW_CHARS, Line, Lines, Row, flaw
from liteproc.inputs.values import Unreadable, clip, show
from liteproc.inputs.variables import THOUSANDS_OR_DECIMAL, Types, as_types, field_names, field_types

MAX_RECORD_LINES = 10_000

_TOTALS_LABELS = {"total", "totals", "subtotal", "grand total", "sum"}
_BAD_QUOTE = 'a quote is not closed, or text follows it. Inside quotes, write a quote as ""'


def table_rows(lines: Lines, schema: Any | None, expected: Collection[str], *, live: bool) -> Iterator[Row]:
    known = [*expected, *field_names(schema)]
    separator = skip_to_header(lines, known, live=live, wait_for_names=bool(expected))
    if separator is None:
        return
    records = _Records(lines, separator)
    columns = _Columns(records.header(), known, schema, decimal_comma=separator == ";")
    for line in lines:
        try:
            cells = records.read(line)
            if _is_totals(cells, lines):
                raise Unreadable("this looks like a row of totals, not data. Remove it")
            if any(map(str.strip, cells)) and not columns.is_header(cells):
                yield Row(line[0], columns.values(cells))
        except Unreadable as error:
            last = records.lines[-1][0]
            yield Row(
                line[0], None, f"{error} (this row ends on line {last})" if last > line[0] else str(error)
            )


def _is_totals(cells: list[str], lines: Lines) -> bool:
    """Spot a spreadsheet's sums, which would otherwise run as one very large order or payment."""
    if not cells or cells[0].lower().strip(" :") not in _TOTALS_LABELS:
        return False
    figures = [cell for cell in cells[1:] if cell.strip()]
    if not figures or any(char.isalpha() for cell in figures for char in cell):
        return False
    if len(figures) < len(cells) - 1 or not (following := lines.next_filled()):
        return True
    lines.put_back([following])
    return False


class _Records:
    def __init__(self, source: Lines, separator: str) -> None:
        # The csv module has only a process-wide limit, far below ours.
        csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_ROW_CHARS))
        self._source = source
        self._separator = separator
        self._spaced = False
        self._width = 0
        self._searched_to = 0
        self.lines: list[Line] = []

    def header(self) -> tuple[int, list[str]]:
        line = next(self._source)
        # Where the header reads "a, b, c", the space belongs to the separator.
        self._spaced = 0 < line[1].count(self._separator) == line[1].count(self._separator + " ")
        cells = self.read(line)
        self._width = len(cells)
        return line[0], cells

    def read(self, first: Line) -> list[str]:
        self.lines = [first]
        try:
            reader = csv.reader(
                self._feed(), delimiter=self._separator, skipinitialspace=self._spaced, strict=True
            )
            cells = next(reader)
        except csv.Error:
            raise self._bad_quote() from None
        if problem := flaw("".join(text for _, text in self.lines) if len(self.lines) > 1 else first[1]):
            raise Unreadable(problem, first[0])
        if len(self.lines) > 1 and self._each_line_is_a_row():
            # Two stray quotes make valid CSV that hides every row between them.
            if len(cells) != self._width:
                raise self._bad_quote()
            if self._width > 2 or len(self.lines) > 2:
                raise Unreadable("a quote seems not to be closed: each line inside it looks like a whole row")
        return cells

    def _feed(self) -> Iterator[str]:
        yield (text := self.lines[0][1])
        if self.lines[0][0] < self._searched_to:
            return  # Searching these lines again for each stray quote would take quadratic time.
        size = len(text)
        while len(self.lines) < MAX_RECORD_LINES and size <= MAX_ROW_CHARS:
            if not (line := next(self._source, None)):
                return
            self.lines.append(line)
            size += len(line[1])
            yield line[1]

    def _each_line_is_a_row(self) -> bool:
        return self._width > 1 and all(
            text.count(self._separator) == self._width - 1 for _, text in self.lines
        )

    def _bad_quote(self) -> Unreadable:
        """Blame the first line only, and give the others their own chance."""
        (number, text), *others = self.lines
        self._searched_to = max(self._searched_to, self.lines[-1][0])
        self._source.put_back(others)
        del self.lines[1:]
        return Unreadable(flaw(text) or _BAD_QUOTE, number)


class _Columns:
    def __init__(
        self, header: tuple[int, list[str]], known: list[str], schema: Any | None, *, decimal_comma: bool
    ) -> None:
        line, self._header = header
        self._decimal_comma = decimal_comma
        self._names = _names(self._header, known)
        if repeated := [name for name, count in Counter(self._names).items() if name and count > 1]:
            raise Unreadable(f"two columns are named {show(repeated[0])}. Rename one", line)
        self._types = {
            name: types
            for name in self._names
            if name and "string" not in (types := field_types(schema, name))
        }
        self._unnamed = [index for index, name in enumerate(self._names) if not name]
        self._fewest = max((index + 1 for index, name in enumerate(self._names) if name), default=0)
        self._first_width = 0

    def is_header(self, cells: list[str]) -> bool:
        """Spot the header again, as in exports that were joined."""
        return len(cells) > 1 and cells == self._header

    def values(self, cells: list[str]) -> dict[str, Any]:
        self._check_width(cells)
        values: dict[str, Any] = dict(zip(self._names, cells, strict=False))
        values.pop("", None)
        for name, types in self._types.items():
            if not (cell := values[name].strip()):
                del values[name]
                continue
            try:
                values[name] = self._typed(cell, types)
            except InputError as error:
                raise Unreadable(f"{clip(name)}: {error}") from None
        return values

    def _check_width(self, cells: list[str]) -> None:
        count, width = len(cells), len(self._names)
        self._first_width = self._first_width or count
        # An extra cell, even an empty one, means a shifted row, unless rows have had it from the start.
        padded = count == self._first_width and not any(map(str.strip, cells[width:]))
        if count < self._fewest or (count > width and not padded):
            hint = ". Put cells that hold the separator in quotes" if count > width else ""
            raise Unreadable(f"expected {width} cells, as in the header, got {count}{hint}")
        for index in self._unnamed:
            if index < count and cells[index].strip():
                raise Unreadable(
                    f"column {index + 1} holds {show(cells[index])}, but has no name in the header"
                )

    def _typed(self, cell: str, types: Types) -> Any:
        if self._decimal_comma and "number" in types:
            if re.fullmatch(THOUSANDS_OR_DECIMAL, cell):
                thousands = re.sub("[.,]", "", cell)
                raise InputError(
                    f"{show(cell)} is ambiguous. Write {thousands}, or {cell}0 if those are decimals"
                )
            if re.fullmatch("[-+]?[0-9]+,[0-9]+", cell):
                cell = cell.replace(",", ".")
        return as_types(cell, types)


def _names(header: list[str], known: list[str]) -> list[str]:
    """Trim the header's names, and spell each as the known name that differs from it only in case."""
    names = [cell.strip() for cell in header]
    exact = set(known)
    spellings = {name.casefold(): name for name in sorted(exact.difference(names))}
    return [name if name in exact else spellings.get(name.casefold(), name) for name in names]
