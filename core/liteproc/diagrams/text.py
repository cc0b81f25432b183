"""The drawing for terminals: one column of boxes, so it grows down and never sideways.

An arrow to the next box goes straight down. Any other is a *jump*: it names its target, and runs to it in a
*lane* in the left margin. All jumps to one box share a lane. When the lanes are full, the name alone serves.
Ends and compensations are *asides*: spelled out where they are jumped to, which spares their long lanes.
"""

from itertools import pairwise, zip_longest
from typing import Literal

from msgspec import Struct

from liteproc.diagrams.captions import columns
from liteproc.diagrams.picture import Arrow, Box, Mark, Picture, Shape

MAX_LANES = 10

_SYMBOLS: dict[Shape, str] = {"start": "●", "end": "◉", "gateway": "◇", "fork": "╦", "join": "╩"}
_FRAMES: dict[Shape, str] = {  # Corners, sides and the joint that arrows leave by.
    "task": "┌┐└┘─│┬",
    "state": "╭╮╰╯─│┬",
    "wait": "╭╮╰╯┄┆┬",
    "call": "╔╗╚╝═║╤",
}
_MARKS: dict[Mark, str] = {"": "", "visited": "  ✓", "failed": "  ✗ FAILED", "waiting": "  ◀ WAITING"}


class Row(Struct):
    text: str  # Its third column is the one that arrows run down.
    lane_to: Box | None = None
    role: Literal["jump", "entry"] = "jump"


class Lane(Struct):
    top: int
    bottom: int
    target: Box


def as_text(picture: Picture) -> str:
    asides = _asides(picture.boxes)
    boxes = [box for box in picture.boxes if box not in asides]
    rows: list[Row] = []
    for box, below in zip_longest(boxes, boxes[1:]):
        rows += _box(box) + _arrows(box, below, asides)
    margins = _margins(rows)
    lines = (margin + _joined(row, margin) for margin, row in zip(margins, rows, strict=True))
    return "\n".join(line.rstrip() for line in lines).rstrip() + "\n"


def _asides(boxes: list[Box]) -> set[Box]:
    in_line = {box for above, box in pairwise(boxes) if above.arrows and above.arrows[0].target is box}
    undoing = {arrow.target for box in boxes for arrow in box.arrows if arrow.route == "undo"}
    return undoing | {box for box in boxes if box.shape == "end" and box not in in_line}


def _box(box: Box) -> list[Row]:
    mark = _MARKS[box.mark]
    if symbol := _SYMBOLS.get(box.shape):
        title = f"{box.title} in parallel" if box.shape == "fork" else box.title
        return [Row(f"  {symbol} {title}{mark}", box, "entry"), *(Row(f"  │ {c}") for c in box.captions)]
    top_left, top_right, left, right, level, side, joint = list(_FRAMES[box.shape])
    lines = [box.title, *(f"  {caption}" for caption in box.captions)]
    width = max(map(columns, lines))
    title, *captions = (f"{side} {line}{' ' * (width - columns(line))} {side}" for line in lines)
    return [
        Row(top_left + level * (width + 2) + top_right),
        Row(title + mark, box, "entry"),
        *map(Row, captions),
        Row(left + level + (joint if box.arrows else level) + level * width + right),
    ]


def _arrows(box: Box, below: Box | None, asides: set[Box]) -> list[Row]:
    down = next((arrow for arrow in box.arrows if arrow.target is below), None)
    jumps = [arrow for arrow in box.arrows if arrow is not down]
    rows: list[Row] = []
    for jump in jumps:
        joint, stem = ("╯", " ") if jump is jumps[-1] and not down else ("┤", "│")
        *lines, last = jump.label or [""]
        first, *rest = *lines, f"{last} → {_destination(jump, jump.target in asides)}".lstrip()
        rows += Row(f"  {joint} {first}", jump.target), *(Row(f"  {stem}   {line}") for line in rest)
    if not down:
        return [*rows, Row("")]
    *lines, last = down.label or [""]
    return [*rows, *(Row(f"  │ {line}") for line in lines), Row(f"  ▼ {last}{_tick(down) if last else ''}")]


def _destination(jump: Arrow, aside: bool) -> str:
    target = jump.target
    if not aside:
        return target.title + _tick(jump)
    title = f"{_SYMBOLS['end']} {target.title}" if target.shape == "end" else target.title
    return ", ".join([title, *target.captions]) + (_MARKS[target.mark] if jump.taken else "")


def _tick(arrow: Arrow) -> str:
    return "  ✓" if arrow.taken else ""


def _joined(row: Row, margin: str) -> str:
    """Carry a lane's last stretch on to the row's own joint or box."""
    if not margin.endswith("─"):
        laneless = row.lane_to and row.role == "jump"
        return " " + (
            row.text[:3].replace("┤", "├").replace("╯", "╰") + row.text[3:] if laneless else row.text
        )
    if row.role == "jump":
        return "───" + row.text[2:]
    return "──▶" + row.text[2:] if row.text.startswith(" ") else "▶" + row.text


def _margins(rows: list[Row]) -> list[str]:
    tracks = _tracks(rows)
    margins = []
    for number, row in enumerate(rows):
        margin = ""
        for lane in (track[number] for track in reversed(tracks)):
            level = "─" if margin.endswith("─") else " "
            if lane is None:
                margin += level * 2
            elif lane.target is not row.lane_to:
                margin += "│" + level
            else:
                margin += "╭─" if number == lane.top else "╰─" if number == lane.bottom else "├─"
        margins.append(margin)
    return margins


def _tracks(rows: list[Row]) -> list[list[Lane | None]]:
    """For each column of the margin, from the inside out, the lane that passes each row."""
    lanes: dict[Box, Lane] = {}
    drawn = {row.lane_to for row in rows if row.role == "entry"}
    for number, row in enumerate(rows):
        if row.lane_to and row.lane_to in drawn:
            lanes.setdefault(row.lane_to, Lane(number, number, row.lane_to)).bottom = number
    tracks: list[list[Lane | None]] = [[None] * len(rows) for _ in range(MAX_LANES)]
    # Short lanes lie inside long ones, which makes for the fewest crossings.
    for lane in sorted(lanes.values(), key=lambda lane: lane.bottom - lane.top):
        span = range(lane.top, lane.bottom + 1)
        free = (track for track in tracks if not any(map(track.__getitem__, span)))
        if len(span) > 1 and (track := next(free, None)):
            track[span.start : span.stop] = [lane] * len(span)
    return [track for track in tracks if any(track)]
