"""GraphML with yEd's extensions. Boxes are only stacked: yEd's Layout menu arranges them."""

import re
from html import escape

from liteproc.diagrams.captions import columns
from liteproc.diagrams.picture import BOX_COLOURS, Arrow, Box, Picture, Shape

_OPENING = """\
<?xml version="1.0" encoding="UTF-8"?>
<graphml xmlns="http://graphml.graphdrawing.org/xmlns" xmlns:y="http://www.yworks.com/xml/graphml"
    xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:schemaLocation=
    "http://graphml.graphdrawing.org/xmlns http://www.yworks.com/xml/schema/graphml/1.1/ygraphml.xsd">
  <key id="description" for="node" attr.name="description" attr.type="string"/>
  <key id="event" for="edge" attr.name="Event" attr.type="string"/>
  <key id="box" for="node" yfiles.type="nodegraphics"/>
  <key id="arrow" for="edge" yfiles.type="edgegraphics"/>
"""
_SHAPES: dict[Shape, str] = {
    "start": "ellipse",
    "end": "ellipse",
    "task": "rectangle",
    "state": "roundrectangle",
    "wait": "roundrectangle",
    "call": "rectangle3d",
    "gateway": "diamond",
    "fork": "trapezoid",
    "join": "trapezoid2",
}
_LINE_PX, _COLUMN_PX, _ROW_PX = 16, 8, 170


def as_graphml(picture: Picture) -> str:
    ids = _ids(picture.boxes)
    nodes = [_node(box, ids[box]) for box in picture.boxes]
    edges = [_edge(arrow, ids[box], ids[arrow.target]) for box in picture.boxes for arrow in box.arrows]
    graph = f'  <graph id="{escape(picture.title)}" edgedefault="directed">\n'
    return "".join([_OPENING, graph, *nodes, *edges, "  </graph>\n</graphml>\n"])


def _ids(boxes: list[Box]) -> dict[Box, str]:
    """A box goes by its title. If several share one, tasks and states have the first claim."""
    claimed: dict[str, Box] = {}
    for box in sorted(boxes, key=lambda box: box.shape in ("start", "end", "gateway", "join")):
        name = box.title
        while name in claimed:
            name += f" {box.number}"
        claimed[name] = box
    return {box: escape(name) for name, box in claimed.items()}


def _node(box: Box, id: str) -> str:
    fill, outline = BOX_COLOURS[box.mark]
    lines = [box.title, *box.captions]
    width, height = max(map(columns, lines)) * _COLUMN_PX + 40, len(lines) * _LINE_PX + 24
    position = 'modelName="internal" modelPosition="{}"'
    labels = f"<y:NodeLabel {position.format('t' if box.captions else 'c')}>{_text(lines[:1])}</y:NodeLabel>"
    if box.captions:
        labels += f'<y:NodeLabel {position.format("b")} fontSize="10">{_text(box.captions)}</y:NodeLabel>'
    if box.shape == "start":
        fill, width, height, labels = "#000000", 20, 20, ""
    return f"""\
    <node id="{id}">
      <data key="description">{_text(box.documentation.splitlines())}</data>
      <data key="box"><y:ShapeNode>
        <y:Geometry x="{-width // 2}" y="{box.number * _ROW_PX}" width="{width}" height="{height}"/>
        <y:Fill color="{fill}" transparent="false"/>
        <y:BorderStyle color="{outline}" type="line" width="{2 if box.mark else 1}"/>
        {labels}<y:Shape type="{_SHAPES[box.shape]}"/>
      </y:ShapeNode></data>
    </node>
"""


def _edge(arrow: Arrow, source: str, target: str) -> str:
    label = [re.sub("(?<=[a-z])(?=[A-Z])", " ", arrow.event)] if arrow.event else arrow.label
    line = "line" if arrow.route == "normal" else "dashed"
    return f"""\
    <edge source="{source}" target="{target}">
      <data key="event">{escape(arrow.event)}</data>
      <data key="arrow"><y:PolyLineEdge>
        <y:LineStyle color="{arrow.colour}" type="{line}" width="{3 if arrow.taken else 1}"/>
        <y:Arrows source="none" target="standard"/>
        <y:EdgeLabel>{_text(label)}</y:EdgeLabel>
      </y:PolyLineEdge></data>
    </edge>
"""


def _text(lines: list[str]) -> str:
    text = "\n".join(lines)
    if text.lstrip().lower().startswith("<html"):  # yEd would take it for markup.
        text = "<html>" + "<br>".join(map(escape, lines))
    return escape(text, quote=False)
