"""Graphviz's language, and the SVG that its `dot` program makes of that."""

import subprocess
from html import escape

from liteproc.diagrams.picture import BOX_COLOURS, Arrow, Box, Picture, Shape
from liteproc.errors import InputError

MAX_SECONDS = 60

_SHAPES: dict[Shape, str] = {
    "start": 'shape=box, style="rounded,filled", height=0.3',
    "end": 'shape=box, style="rounded,filled", height=0.3, peripheries=2',
    "task": "shape=box",
    "state": 'shape=box, style="rounded,filled"',
    "wait": 'shape=box, style="rounded,filled,dashed"',
    "call": "shape=box, peripheries=2",
    "gateway": "shape=diamond, margin=0.03",
    "fork": "shape=trapezium, margin=0.03, height=0.35",
    "join": "shape=invtrapezium, margin=0.03, height=0.35",
}


def as_dot(picture: Picture) -> str:
    lines = [
        "graph [nodesep=0.45, ranksep=0.4, pad=0.2]",
        'node [fontname="Helvetica", fontsize=12, style=filled, margin="0.18,0.08"]',
        'edge [fontname="Helvetica", fontsize=10, arrowsize=0.8]',
        *map(_box, picture.boxes),
        *(_arrow(box, arrow) for box in picture.boxes for arrow in box.arrows),
    ]
    return "digraph process {\n" + "".join(f"  {line};\n" for line in lines) + "}\n"


def as_svg(picture: Picture) -> str:
    try:
        drawn = subprocess.run(
            ["dot", "-Tsvg"],
            input=as_dot(picture),
            capture_output=True,
            encoding="utf-8",
            timeout=MAX_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise InputError(
            f"Graphviz found no layout for {picture.title} in {MAX_SECONDS} seconds. Choose another format"
        ) from None
    except FileNotFoundError:
        raise InputError(
            "SVG needs Graphviz, and its dot program is not on PATH. Install it (apt install graphviz, or "
            "brew install graphviz), or choose another format"
        ) from None
    if drawn.returncode:
        raise InputError(f"Graphviz could not draw {picture.title}: {drawn.stderr.strip()}")
    return drawn.stdout


def _box(box: Box) -> str:
    fill, outline = BOX_COLOURS[box.mark]
    label = _text(box.title) + "".join(
        f'<br/><font point-size="10" color="#57606a">{_text(caption)}</font>' for caption in box.captions
    )
    colours = f'fillcolor="{fill}", color="{outline}", penwidth={2 if box.mark else 1}'
    if box.shape == "start":
        colours = 'fillcolor="#24292f", fontcolor=white'
    return f"n{box.number} [label=<{label}>, {_SHAPES[box.shape]}, {colours}]"


def _arrow(source: Box, arrow: Arrow) -> str:
    looks = [f'color="{arrow.colour}"']
    if arrow.label:
        label = "<br/>".join(f" {_text(line)}  " for line in arrow.label)
        looks += f"label=<{label}>", f'fontcolor="{arrow.colour}"'
    if arrow.route != "normal":
        looks.append("style=dashed")
    elif arrow is source.arrows[0]:
        looks.append("weight=4")  # Keeps the usual way straight.
    if arrow.taken:
        looks.append("penwidth=2.2")
    return f"n{source.number} -> n{arrow.target.number} [{', '.join(looks)}]"


def _text(text: str) -> str:
    # Even in HTML labels, Graphviz reads \N and its kin as names.
    return escape(text).replace("\\", "\\\\")
