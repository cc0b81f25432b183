"""A Mermaid flowchart, which GitHub and GitLab draw inside Markdown."""

import re

from liteproc.diagrams.picture import BOX_COLOURS, Picture, Shape

_BRACKETS: dict[Shape, tuple[str, str]] = {
    "start": ("((", "))"),
    "end": ("(((", ")))"),
    "task": ("[", "]"),
    "state": ("(", ")"),
    "wait": ("([", "])"),
    "call": ("[[", "]]"),
    "gateway": ("{", "}"),
    "fork": ("[/", "\\]"),
    "join": ("[\\", "/]"),
}
# Quoted labels are still read as Markdown, HTML, maths and icons, and a line with "direction TB" as an order.
_SYNTAX = re.compile(r"[^\w ,.=()'?!/+-]|_|^[ +-]|(?<=\d)[.)](?= )|(?<=direction) ")


def as_mermaid(picture: Picture) -> str:
    lines = []
    for box in picture.boxes:
        opening, closing = _BRACKETS[box.shape]
        mark = f":::{box.mark}" if box.mark else ""
        lines.append(f"n{box.number}{opening}{_quoted([box.title, *box.captions])}{closing}{mark}")
    arrows = [(box, arrow) for box in picture.boxes for arrow in box.arrows]
    for box, arrow in arrows:
        line = "-->" if arrow.route == "normal" else "-.->"
        label = f"|{_quoted(arrow.label)}|" if arrow.label else ""
        lines.append(f"n{box.number} {line}{label} n{arrow.target.number}")
    for mark in sorted({box.mark for box in picture.boxes if box.mark}):
        lines.append("classDef {} fill:{},stroke:{},color:#000".format(mark, *BOX_COLOURS[mark]))
    for number, (_, arrow) in enumerate(arrows):
        if arrow.taken:
            lines.append(f"linkStyle {number} stroke:{arrow.colour},stroke-width:3px")
    return "flowchart TD\n" + "".join(f"  {line}\n" for line in lines)


def _quoted(lines: list[str]) -> str:
    return '"{}"'.format("<br>".join(_SYNTAX.sub(lambda char: f"#{ord(char[0])};", line) for line in lines))
