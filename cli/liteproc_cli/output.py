"""Output. Text is written as t-strings: each {value} is made harmless, and {value:style} is also coloured.

So users' text never acts on a terminal, and never passes through anybody's markup.
"""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import takewhile
from string.templatelib import Interpolation, Template
from threading import RLock
from typing import Any

import msgspec
import typer

from liteproc.errors import StoreError

type Text = str | Template

SHORT_ID = 12
STYLES: dict[str, dict[str, Any]] = {
    "dim": {"dim": True},
    "bold": {"bold": True},
    "command": {"fg": "cyan"},
    "good": {"fg": "green"},
    "warning": {"fg": "yellow"},
    "bad": {"fg": "red"},
}
_LOOKS = {
    ("✓", "good"): ("completed", "taken"),
    ("✗", "bad"): ("failed", "rejected", "damaged"),
    ("●", "command"): ("running",),
    ("○", "warning"): ("waiting", "suspended", "interrupted", "kept", "queued"),
    ("↻", "warning"): ("retrying",),
    ("?", "warning"): ("doubtful",),
}
_LOOK_OF = {status: look for look, statuses in _LOOKS.items() for status in statuses}
_CONTROL = "[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]"


def style_of(status: str) -> str:
    return _LOOK_OF.get(status, ("·", "dim"))[1]


def mark(status: str) -> Template:
    return t"{_LOOK_OF.get(status, ('·', 'dim'))[0]:{style_of(status)}}"


def harmless(text: str, keep: str = "") -> str:
    """Spell out control characters as JSON does, except those to keep."""

    def spell(found: re.Match[str]) -> str:
        char = found[0]
        return char if char in keep else {"\n": "\\n", "\t": "\\t"}.get(char, f"\\u{ord(char):04x}")

    return text if text.isprintable() else re.sub(_CONTROL, spell, text)


def render(text: Text, coloured: bool = False) -> str:
    if not isinstance(text, Template):
        return harmless(str(text))
    pieces = []
    for part in text:
        if isinstance(part, str):
            pieces.append(part)
        elif coloured and part.format_spec in STYLES:
            pieces.append((plain := render(part.value)) and typer.style(plain, **STYLES[part.format_spec]))
        elif part.format_spec and part.format_spec not in STYLES:
            pieces.append(harmless(format(part.value, part.format_spec)))
        else:
            pieces.append(render(part.value, coloured))
    return "".join(pieces)


def joined(parts: Iterable[Text | None], between: str = "  ") -> Text:
    """Those of the parts that are there."""
    pieces = [piece for part in parts if part for piece in (between, Interpolation(part))]
    return Template(*pieces[1:]) if pieces else ""


def clipped(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length - 1]}…"


def run_name(process: str, key: str | None) -> str:
    return process if key is None else f"{process}/{key}"


def first_line(message: str) -> str:
    return clipped(message.partition("\n")[0], 200)


def spelt(value: Any, length: int = 100) -> str:
    """A value as JSON, cut short."""
    return clipped(msgspec.json.format(msgspec.json.encode(value), indent=0).decode(), length)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def tally(counts: Mapping[str, int]) -> Text:
    """Counts by status, such as "3 completed, 1 failed"."""
    return joined((t"{f'{count:,} {status}':{style_of(status)}}" for status, count in counts.items()), ", ")


def local_time(iso: str) -> str:
    from datetime import datetime

    return f"{datetime.fromisoformat(iso).astimezone():%Y-%m-%d %H:%M:%S}"


def _width(cell: Text) -> int:
    if (text := render(cell)).isascii():
        return len(text)
    from unicodedata import combining, east_asian_width

    return sum(0 if combining(char) else 1 + (east_asian_width(char) in "WF") for char in text)


def aligned(rows: Sequence[Sequence[Text]], headings: Sequence[str] = ()) -> list[Text]:
    """The lines of a table, without its empty columns. A heading that starts with > aligns to the right."""
    used = [number for number, column in enumerate(zip(*rows, strict=True)) if any(map(_width, column))]
    right = {number for number, heading in enumerate(headings) if heading.startswith(">")}
    if rows and any(titles := [heading.lstrip(">") for heading in headings]):
        rows = [[t"{title:dim}" for title in titles], *rows]
    widths = {number: max(_width(row[number]) for row in rows) for number in used}

    def cell(row: Sequence[Text], number: int) -> Template:
        gap = " " * (widths[number] - _width(row[number]))
        return t"{gap}{row[number]}" if number in right else t"{row[number]}{gap}"

    return [joined(cell(row, number) for number in used) for row in rows]


class Channel:
    """Standard output or error. Once its reader has gone, it is silent, and the work goes on."""

    def __init__(self, fd: int, *, muted: bool = False, essential: bool = False) -> None:
        """A `muted` one writes only JSON. An `essential` one raises if its text is lost."""
        self.fd = fd
        self.muted = muted
        self.is_terminal = os.isatty(fd)
        self.is_animated = self.is_terminal and os.environ.get("TERM") != "dumb"
        self.width = max(60, os.get_terminal_size(fd).columns or 80) if self.is_terminal else 120
        self.is_heard = True
        self.lead = b""  # What clears the way for a line, while something moves on the screen.
        self._coloured = self.is_animated and not os.environ.get("NO_COLOR")
        self._essential = essential
        self._lock = RLock()

    def line(self, *lines: Text) -> None:
        if not self.muted:
            self._write("\n".join(render(line, self._coloured).rstrip(" ") for line in lines) + "\n")

    def text(self, text: str, margin: Text | None = None) -> None:
        """A document or a log, which stays as it was unless a terminal would obey it."""
        if self.muted:
            return
        if self.is_terminal:
            text = harmless(text.replace("\r\n", "\n"), "\n\t")
        if margin:
            lead = render(margin, self._coloured)
            text = lead + text.removesuffix("\n").replace("\n", f"\n{lead}") + "\n"
        self._write(text)

    def json(self, value: Any, *, indent: bool = False) -> None:
        data = msgspec.json.encode(value)
        text = (msgspec.json.format(data, indent=2) if indent else data).decode()
        self._write((harmless(text, "\n") if self.is_terminal else text) + "\n")

    def table(self, rows: Iterable[Sequence[Text]], headings: Sequence[str] = (), indent: str = "") -> None:
        if not self.muted and (lines := aligned(list(rows), headings)):
            self.line(*(t"{indent}{line}" for line in lines))

    def while_heard[T](self, items: Iterable[T]) -> Iterator[T]:
        return takewhile(lambda _: self.is_heard, items)

    def _write(self, text: str) -> None:
        data = self.lead + text.encode(errors="backslashreplace")
        with self._lock:
            try:
                while data and self.is_heard:
                    data = data[os.write(self.fd, data) :]
            except OSError as error:
                self.is_heard = False
                if self._essential and not (self.is_terminal or isinstance(error, BrokenPipeError)):
                    raise StoreError(f"standard output cannot be written: {error.strerror}") from None
