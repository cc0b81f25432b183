"""Finds variables that a node needs and that some path to it does not set.

An input or a node that declares nothing is opaque: it may set anything, so nothing is missing after it. The
names that are lacking flow along the edges as the bits of one integer, so all are followed at once.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from heapq import heappop, heappush
from typing import Any

from msgspec import Struct

from liteproc.analysis import Finding, Suggester
from liteproc.errors import Place
from liteproc.graph import END, Assign, Call, Command, Graph, Http, Node, Parallel, Sleep, UserTask
from liteproc.inputs.values import clip

MAX_SHOWN = 8
EVERYTHING = -1
_OPENINGS = {"$ref", "allOf", "anyOf", "oneOf", "if", "patternProperties", "dependentSchemas"}

type Arrivals = dict[str, list[tuple[int, str | None]]]
"""For each node, the lacking names that came to it, with the node that they first came from."""


class Read(Struct, frozen=True):
    node: str
    place: Place
    name: str
    deciding: bool = False  # By the node's gateway, so after its action.
    required: bool = True  # Otherwise an absent one is just null.
    outbound: bool = False  # From the node's own result alone.


def variable_findings(graph: Graph, reads: Sequence[Read], silent: Collection[str] = ()) -> list[Finding]:
    """Warnings only, since a resume can supply any variable. `silent` nodes promise to set nothing."""
    return list(dict.fromkeys(_Flow(graph, reads, silent).findings()))


class _Flow:
    def __init__(self, graph: Graph, reads: Sequence[Read], silent: Collection[str]) -> None:
        self._graph, self._reads = graph, reads
        self._bits: dict[str, int] = {}
        self._position = {name: index for index, name in enumerate(graph.nodes)}
        schema = graph.input_schema.source if graph.input_schema else {}
        self._declared = self._mask(_declared(schema))
        self._results = {
            name: self._mask(_result(node, name in silent)) for name, node in graph.nodes.items()
        }
        loops = {name: node.for_each for name, node in graph.nodes.items() if node.for_each}
        self._elements = {name: self._mask(filter(None, [loop.name])) for name, loop in loops.items()}
        self._collected = {name: self._mask(filter(None, [loop.collect])) for name, loop in loops.items()}
        self._provided = set(self._bits)
        self._suggester = Suggester(self._bits)
        self._before = {name: self._mask(node.mandatory) for name, node in graph.nodes.items()}
        self._known = set(self._bits)
        self._opaque = EVERYTHING in (self._declared, *self._results.values())
        # A name that a gateway has looked at is taken to be guarded by it.
        self._after = dict.fromkeys(graph.nodes, 0)
        for read in reads:
            self._after[read.node] |= self._mask([read.name]) if read.deciding else 0
        for name, node in reversed(graph.nodes.items()):  # Inner branches come first.
            for branch in node.action.branches if isinstance(node.action, Parallel) else ():
                self._results[name] |= ~_union(self._follow(branch, EVERYTHING, False).get(END, []))
        given = EVERYTHING if self._declared == EVERYTHING else self._mask(schema.get("required", ()))
        self._arrivals = self._follow(graph.start, ~given, True)
        self._lacking = {name: _union(arrivals) for name, arrivals in self._arrivals.items()}

    def findings(self) -> Iterator[Finding]:
        for name, node in self._graph.nodes.items():
            for index, variable in enumerate(node.mandatory):
                if self._lacking.get(name, 0) & self._bits[variable] & ~self._elements.get(name, 0):
                    yield self._missing(name, (*node.place, "mandatoryVariables", index), variable)
        for read in self._reads:
            bit = self._mask([read.name])
            supplied = self._declared | self._before[read.node] | (read.deciding and self._sets(read.node))
            lacking = self._lacking.get(read.node, 0) & bit & ~supplied
            if read.outbound:
                if not self._sets(read.node) & bit:
                    yield self._not_outbound(read)
            elif lacking and read.required:
                yield self._missing(read.node, read.place, read.name)
            elif read.name not in self._known and (not self._opaque or (lacking and self._hint(read.name))):
                message = f"nothing sets {clip(read.name)}.{self._hint(read.name)}"
                yield Finding(read.place, message, warning=True)

    def _sets(self, node: str) -> int:
        """A loop's elements keep their results to themselves."""
        return self._collected.get(node, self._results[node])

    def _mask(self, names: Iterable[str] | None) -> int:
        if names is None:
            return EVERYTHING
        return sum(self._bits.setdefault(name, 1 << len(self._bits)) for name in dict.fromkeys(names))

    def _follow(self, start: str, lacking: int, inward: bool) -> Arrivals:
        """Spread what is lacking, taking nodes in their order so that few are visited twice."""
        arrivals: Arrivals = {start: [(lacking, None)]}
        seen, waiting, queue = {start: lacking}, {start}, [(0, start)]
        while queue:
            waiting.remove(name := heappop(queue)[1])
            for target, passed in self._onward(self._graph.nodes[name], seen[name], inward):
                if fresh := passed & ~seen.get(target, 0):
                    seen[target] = seen.get(target, 0) | fresh
                    arrivals.setdefault(target, []).append((fresh, name))
                    if target in self._position and target not in waiting:
                        waiting.add(target)
                        heappush(queue, (self._position[target], target))
        return arrivals

    def _onward(self, node: Node, lacking: int, inward: bool) -> Iterator[tuple[str, int]]:
        started = lacking & ~self._before[node.name]
        done = started & ~self._sets(node.name) & ~self._after[node.name]
        branches = node.action.branches if isinstance(node.action, Parallel) else ()
        inside = started & ~self._elements.get(node.name, 0)
        for index, target in enumerate(node.targets()):
            if target not in branches:
                yield target, done if index < len(node.edges) else started
        if inward:
            yield from ((branch, inside) for branch in branches)
            if node.compensation:
                yield node.compensation, inside & ~self._results[node.name]

    def _missing(self, node: str, place: Place, variable: str) -> Finding:
        bit, path = self._bits[variable], [node]
        while len(path) <= MAX_SHOWN + 1:
            if (before := next(name for bits, name in self._arrivals[path[-1]] if bits & bit)) is None:
                break
            path.append(before)
        shown = ["…"] * (len(path) > MAX_SHOWN + 1) + path[MAX_SHOWN:0:-1]
        where = f"on {' → '.join(map(clip, shown))}" if shown else "from the input"
        advice = self._hint(variable) or " Set it earlier, or require it in inputSchema."
        message = f"{clip(node)} needs {clip(variable)}, which is missing {where}.{advice}"
        return Finding(place, message, warning=True)

    def _not_outbound(self, read: Read) -> Finding:
        advice = self._hint(read.name) or " List it in outputs, or name the variable alone."
        message = (
            f"{clip(read.node)} does not set {clip(read.name)}, so it is not in outboundVariables.{advice}"
        )
        return Finding(read.place, message, warning=True)

    def _hint(self, name: str) -> str:
        return "" if name in self._provided else self._suggester.hint(name)


def _union(arrivals: list[tuple[int, str | None]]) -> int:
    return sum(bits for bits, _ in arrivals)  # No name arrives twice.


def _declared(schema: Any) -> list[str] | None:
    """The fields of an object's schema, or None if it does not plainly list them."""
    if not isinstance(schema, dict) or schema.keys() & _OPENINGS or schema.get("additionalProperties"):
        return None
    names = [*schema.get("properties", ()), *schema.get("required", ())]
    return names if names or "additionalProperties" in schema else None


def _result(node: Node, silent: bool) -> list[str] | None:
    """What a node's action sets apart from its branches, or None if it does not say."""
    names: list[str] | None = None
    match node.action:
        case Command(output=str(name)) | Http(output=str(name)) | Call(output=str(name)):
            names = [name]
        case None | Sleep() | Parallel() | Command(merges_json=False) | Http(merges_json=False):
            names = []
        case Assign(values=values):
            names = list(values.source)
        case UserTask(form=form) if form:
            names = _declared(form.source)
    if names is None and not node.outputs and not silent:
        return None
    return [*(names or ()), *node.outputs]
