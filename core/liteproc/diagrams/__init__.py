"""Diagrams of a graph, with the path of a run if wanted. In every format, users' names stay text."""

from typing import TYPE_CHECKING, Literal

from liteproc.diagrams.dot import as_dot, as_svg
from liteproc.diagrams.graphml import as_graphml
from liteproc.diagrams.mermaid import as_mermaid
from liteproc.diagrams.picture import Marks, Picture
from liteproc.diagrams.text import as_text
from liteproc.errors import InputError
from liteproc.inputs.values import either, show

if TYPE_CHECKING:
    from liteproc.graph import Graph

__all__ = ["DiagramFormat", "Marks", "draw"]

type DiagramFormat = Literal["text", "mermaid", "dot", "svg", "graphml"]

_RENDERERS = {"text": as_text, "mermaid": as_mermaid, "dot": as_dot, "svg": as_svg, "graphml": as_graphml}


def draw(graph: Graph, format: DiagramFormat = "text", marks: Marks | None = None) -> str:
    """Return the diagram, ending in a line break."""
    if format not in _RENDERERS:
        raise InputError(f"no diagram format {show(format)}. Use {either(list(_RENDERERS))}")
    return _RENDERERS[format](Picture(graph, marks or Marks()))
