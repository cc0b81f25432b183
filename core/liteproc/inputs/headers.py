"""The header is the line that names a table's columns. It sets the separator; titles may stand above it."""

import csv
import re
from collections import Counter
from collections.abc import Collection

from msgspec import Struct

from liteproc.inputs.lines import Line, Lines
from liteproc.inputs.values import Unreadable, show

MAX_SEARCHED_LINES = 30

_SEPARATORS = ",;\t|"
_SEARCHED_CHARS = 100_000


class _Candidate(Struct):
    """A line near the top, cut at one separator."""

    line: Line
    cells: list[str]
    known: int

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))

    @property
    def extent(self) -> int:
        return max((index + 1 for index, cell in enumerate(self.cells) if cell), default=0)

    @property
    def number(self) -> str | None:
        """A cell that is a number or a date, and so is no name."""
        return next((cell for cell in self.cells if re.fullmatch(r"[-+]?[0-9][0-9.,:/-]*", cell)), None)


def skip_to_header(lines: Lines, known: Collection[str], *, live: bool, wait_for_names: bool) -> str | None:
    """Leave the header as the next line and return the separator, or None if there is no table.

    A live stream is read only until its header is plain to see, so that its first row is not held back.
    """
    folded = {name.casefold() for name in known}
    separators = _SEPARATORS
    read: list[Line] = []
    cut: dict[str, list[_Candidate]] = {}
    for line in lines:
        if not read and (declared := re.match(r'"?sep=(.)"?[,;\t]*$', line[1], re.IGNORECASE)):
            separators = declared[1]
            continue
        if read or line[1].strip():
            read.append(line)
        if not line[1].strip(_SEPARATORS + ' "\n'):
            continue
        for separator in separators:
            cells = _cells(line[1][:_SEARCHED_CHARS], separator)
            known_cells = len(folded.intersection(cell.casefold() for cell in cells))
            cut.setdefault(separator, []).append(_Candidate(line, cells, known_cells))
        top = max(cut.values(), key=_fit)
        if len(top) >= MAX_SEARCHED_LINES or (live and _is_plain(top, wait_for_names)):
            break
    if not cut:
        return None
    separator = max(cut, key=lambda separator: _fit(cut[separator]))
    header = _by_names(cut[separator]) or _by_shape(cut[separator])
    lines.put_back(line for line in read if line[0] >= header.line[0])
    return separator if len(header.cells) > 1 else separators[0]


def _cells(text: str, separator: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([text], delimiter=separator, skipinitialspace=True))]


def _fit(top: list[_Candidate]) -> tuple[int, int, int]:
    """Rank a separator by the known names that it uncovers, then by how many lines it cuts alike."""
    widths = Counter(len(candidate.cells) for candidate in top if len(candidate.cells) > 1)
    agreeing, width = max(((count, width) for width, count in widths.items()), default=(0, 0))
    return max(candidate.known for candidate in top), agreeing, width


def _is_plain(top: list[_Candidate], wait_for_names: bool) -> bool:
    """Say whether the line before the last is evidently the header."""
    if len(top) < 2 or top[-1].known > top[-2].known:
        return False
    header, row = top[-2:]
    if header.known or wait_for_names:
        return header.known > 0
    one_word = len(header.cells) == 1 and " " not in header.cells[0]
    return len(header.cells) == len(row.cells) and (one_word or header.filled >= max(2, row.filled))


def _by_names(top: list[_Candidate]) -> _Candidate | None:
    # A value can happen to be a column's name, but a row that also holds numbers is no header.
    named = [
        candidate for candidate in top if candidate.known and (candidate is top[0] or not candidate.number)
    ]
    return max(named, key=lambda candidate: (candidate.known, candidate.filled > 1), default=None)


def _by_shape(top: list[_Candidate]) -> _Candidate:
    """Take the first line that is as wide as most, if what stands above it can only be titles."""
    first = top[0]
    extents = sorted(candidate.extent for candidate in top[1:]) or [0]
    usual = extents[(len(extents) - 1) // 2]
    wide = (
        index
        for index, candidate in enumerate(top)
        if candidate.extent >= usual and candidate.filled >= min(2, len(candidate.cells))
    )
    index = next(wide, 0)
    header = top[index]
    if index == 0 or header.number:
        if first.number:
            cause = f"the first row must name the columns, but holds {show(first.number)}. Add a header row"
            raise Unreadable(cause, first.line[0])
        return first
    set_apart = header.line[0] > top[index - 1].line[0] + 1
    if not set_apart and any(title.filled > 1 for title in top[:index]):
        cause = (
            f"cannot tell whether this line or line {header.line[0]} is the header. "
            "Remove any title, and give every column a name"
        )
        raise Unreadable(cause, first.line[0])
    return header
