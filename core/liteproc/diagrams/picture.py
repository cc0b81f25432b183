"""A picture is a graph as people see it: boxes in reading order, and the arrows that leave each.

A node becomes up to three boxes: its own, the join of its branches, and its gateway. All text in a picture is
printable, so a renderer has only its own syntax to escape.
"""

from typing import Literal

from msgspec import Struct

from liteproc.diagrams.captions import captions, gateway_name, printable, wrapped
from liteproc.graph import (
    COMPENSATE,
    END,
    FAIL,
    PENDING,
    Call,
    Edge,
    Graph,
    Node,
    Parallel,
    Sleep,
    UserTask,
    WaitFor,
)

type Shape = Literal["start", "end", "task", "state", "wait", "call", "gateway", "fork", "join"]
type Mark = Literal["", "visited", "failed", "waiting"]
type Route = Literal["normal", "error", "timeout", "undo"]

BOX_COLOURS: dict[Mark, tuple[str, str]] = {  # Fill and outline.
    "": ("#f6f8fa", "#57606a"),
    "visited": ("#d3f5dc", "#1a7f37"),
    "failed": ("#ffd8d3", "#cf222e"),
    "waiting": ("#fff1b8", "#9a6700"),
}
_ROUTE_COLOURS: dict[Route, str] = {
    "normal": "#57606a",
    "error": "#cf222e",
    "timeout": "#9a6700",
    "undo": "#8250df",
}
_BUILT_IN: dict[str, tuple[Shape, str]] = {
    END: ("end", "end"),
    FAIL: ("end", "fail"),
    COMPENSATE: ("end", "undo and fail"),
    PENDING: ("wait", PENDING),
}


class Marks(Struct, frozen=True):
    """Where a run has been and where it stands, by the names of nodes and of targets such as _end."""

    visited: set[str] = set()
    taken: set[tuple[str, str]] = set()  # From a node to a target, be it by an edge, an error or a timeout.
    failed: set[str] = set()
    waiting: set[str] = set()


class Box(Struct, eq=False):
    shape: Shape
    title: str
    captions: list[str] = []
    documentation: str = ""
    mark: Mark = ""
    arrows: list[Arrow] = []  # The usual way on comes first.
    number: int = 0  # Its place in the reading order.


class Arrow(Struct, frozen=True):
    target: Box
    label: list[str]
    route: Route
    taken: bool
    event: str = ""

    @property
    def colour(self) -> str:
        return BOX_COLOURS["visited"][1] if self.taken else _ROUTE_COLOURS[self.route]


class Picture:
    def __init__(self, graph: Graph, marks: Marks) -> None:
        self._graph = graph
        self._marks = marks
        # Only an arrow marks an end, since _end also stands for the end of a branch.
        self._visited = graph.nodes.keys() & marks.visited.union(*marks.taken)
        self._entries = {name: self._entry(node) for name, node in graph.nodes.items()}
        self._joins = {
            name: Box("join", f"{printable(name)} joined")
            for name, node in graph.nodes.items()
            if isinstance(node.action, Parallel)
        }
        for node in graph.nodes.values():
            self._connect(node)
        self.title = printable(graph.key)
        self.boxes = _reading_order([*self._origins(), *self._entries.values()])

    def _entry(self, node: Node) -> Box:
        shape, title = self._shape(node), printable(node.name)
        if shape == "start":
            title = "Initial"
        documentation = "\n".join(map(printable, node.description.splitlines()))
        return Box(shape, title, captions(node, self._graph), documentation, self._mark(node.name))

    def _shape(self, node: Node) -> Shape:
        if self._graph.machine:
            return "start" if node.name == "_start" else "state"
        match node.action:
            case Parallel():
                return "fork"
            case Call():
                return "call"
            case UserTask() | WaitFor() | Sleep():
                return "wait"
            case None if self._decides(node):
                return "gateway"
        return "task"

    def _mark(self, name: str) -> Mark:
        if name in self._marks.failed:
            return "failed"
        return "waiting" if name in self._marks.waiting else "visited" if name in self._visited else ""

    def _decides(self, node: Node) -> bool:
        return self._graph.flow == "first" and any(edge.when for edge in node.edges)

    def _origins(self) -> list[Box]:
        """Where a run starts, and where its failure handler does."""
        graph, origins = self._graph, [self._entries[self._graph.start]]
        if origins[0].shape != "start":
            first, origins = origins[0], [Box("start", "Initial" if graph.machine else "start")]
            _point(origins[0], first, taken=bool(first.mark))
        if graph.on_failure:
            alert = self._entries[graph.on_failure]
            origins.append(Box("start", "any failure"))
            _point(origins[1], alert, route="error", taken=bool(alert.mark))
        return origins

    def _connect(self, node: Node) -> None:
        entry = last = self._entries[node.name]
        went_on = any((node.name, edge.target) in self._marks.taken for edge in node.edges)
        if isinstance(node.action, Parallel):
            for branch in (self._target(node, name) for name in node.action.branches):
                _point(entry, branch, taken=bool(branch.mark))
            last = self._joins[node.name]
            last.mark = "visited" if went_on else ""
        way_out = last
        if self._decides(node) and entry.shape != "gateway":
            title = printable(gateway_name(node)) or "choose"
            way_out = Box("gateway", title, mark="visited" if went_on else "")
            _point(last, way_out, taken=went_on)
        for edge in node.edges:
            self._follow(way_out, node, edge.target, self._label(node, edge), "normal")
        for route in node.on_error:
            self._follow(last, node, route.target, f"error {', '.join(sorted(route.on))}", "error")
        if isinstance(node.action, UserTask | WaitFor) and node.action.on_timeout:
            self._follow(last, node, node.action.on_timeout, "timeout", "timeout")
        if node.compensation:
            undo = self._entries[node.compensation]
            _point(last, undo, "undo", "undo", taken=bool(undo.mark))

    def _label(self, node: Node, edge: Edge) -> str:
        if not self._decides(node):
            return edge.label
        return edge.when.text if edge.when else "else"

    def _follow(self, source: Box, node: Node, name: str, label: str, route: Route) -> None:
        target, taken = self._target(node, name), (node.name, name) in self._marks.taken
        if taken and target.shape != "join":
            target.mark = target.mark or "visited"
        _point(source, target, label, route, taken, printable(label) if self._graph.machine else "")

    def _target(self, node: Node, name: str) -> Box:
        if name not in self._graph.nodes and name == END and node.owner in self._joins:
            return self._joins[node.owner]
        if name not in self._entries:
            self._entries[name] = Box(*_BUILT_IN[name], mark=self._mark(name))
        return self._entries[name]


def _point(
    source: Box, target: Box, label: str = "", route: Route = "normal", taken: bool = False, event: str = ""
) -> None:
    source.arrows.append(Arrow(target, wrapped(label), route, taken, event))


def _reading_order(roots: list[Box]) -> list[Box]:
    """Put each box below all that lead to it, loops aside, and if possible right below the usual one."""
    order: list[Box] = []
    seen: set[Box] = set()
    for root in (root for root in roots if root not in seen):
        seen.add(root)
        finished, path = [], [(root, reversed(root.arrows))]
        while path:
            box, arrows = path[-1]
            if unseen := next((arrow.target for arrow in arrows if arrow.target not in seen), None):
                seen.add(unseen)
                path.append((unseen, reversed(unseen.arrows)))
            else:
                finished.append(box)
                path.pop()
        order += reversed(finished)
    for number, box in enumerate(order):
        box.number = number
    return order
