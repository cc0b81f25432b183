"""Every node of a graph should lie on some path from its start to an end."""

from collections.abc import Iterable, Iterator, Mapping

from liteproc.analysis import Finding
from liteproc.graph import END, PENDING, Graph, Node, Parallel
from liteproc.inputs.values import show


def path_findings(graph: Graph) -> Iterator[Finding]:
    onward = {name: [*node.targets(), node.compensation or END] for name, node in graph.nodes.items()}
    reached = _spread([graph.start, graph.on_failure or END], onward)
    for name, node in graph.nodes.items():
        if name not in reached and (node.owner is None or node.owner in reached):
            advice = "Lead to it with nextTask or a gateway, or remove it"
            yield Finding(node.place, f"{show(name)} is unreachable. {advice}")
    yield from _dead_ends(graph, reached)


def _dead_ends(graph: Graph, reached: set[str]) -> Iterator[Finding]:
    backward: dict[str, list[str]] = {}
    for name, node in graph.nodes.items():
        for target in _exits(node):
            backward.setdefault(target, []).append(name)
    ending = _spread(backward.keys() - graph.nodes.keys() - {PENDING}, backward)
    waiting = _spread({PENDING} - graph.nodes.keys(), backward)
    position = {name: index for index, name in enumerate(graph.nodes)}
    for name, node in graph.nodes.items():
        if name in ending or name not in reached:
            continue
        if name in waiting:
            if PENDING in _exits(node):
                message = f"no way to the end: after {show(name)} a run can only wait at {PENDING}"
                yield Finding(node.place, f"{message}. Add a gateway that leads on", warning=True)
        elif back := next((target for target in _exits(node) if position[target] <= position[name]), None):
            message = (
                f"no way to the end: {show(name)} leads back to {show(back)}, and nothing leaves the loop"
            )
            yield Finding(node.place, f"{message}. Add a gateway that can go to {END}")


def _exits(node: Node) -> list[str]:
    """Where a run goes after the node. The end of one of its branches is no way out of it."""
    branches = node.action.branches if isinstance(node.action, Parallel) else ()
    return [target for target in node.targets() if target not in branches] if node.edges else [END]


def _spread(starts: Iterable[str], links: Mapping[str, list[str]]) -> set[str]:
    found = set(starts)
    frontier = list(found)
    while frontier:
        fresh = set(links.get(frontier.pop(), ())) - found
        found |= fresh
        frontier += fresh
    return found
