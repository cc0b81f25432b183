"""State machines. A state is entered by one event, or by a subtype of it, from the states that it lists.

Each state becomes a node, and each of its sources gets an edge to it. Edges keep the order of the document,
because the first that takes a signal wins.
"""

from collections.abc import Iterator
from itertools import combinations
from typing import TYPE_CHECKING, Any

from liteproc.errors import Fault, Place, suggest
from liteproc.graph import Edge, Graph, Handler, Machine, Node, Secret
from liteproc.inputs.schemas import Schema, schema_faults
from liteproc.inputs.values import show

if TYPE_CHECKING:
    from liteproc.inputs.documents import Document

START = "_start"
ANY = "any"
CREATE = "Create"
MAX_TRANSITIONS = 10_000  # For one signal, with all the self-signals that it causes.


def prepare(document: Document) -> Document:
    return document


def offers(value: Any) -> list[tuple[str, int | str]]:
    key, version = value.get("key"), value.get("version", 1)
    return [(key, version if isinstance(version, int) else 1)] if isinstance(key, str) else []


def compile(document: Document, faults: list[Fault] | None) -> list[Graph]:
    if faults is None:
        return [_graph(document.value)]
    misshapen = Schema(schema()).mismatches(document.value)
    faults += (document.fault(*mismatch) for mismatch in misshapen)
    value = _without(document.value, [place for place, _ in misshapen])
    if not isinstance(value, dict) or not value.get("states"):
        return []
    unsound = list(_schema_faults(value))
    graph = _graph(_without(value, [place for place, _ in unsound]))
    misnamed = [*_event_faults(value), *_state_faults(value)]
    faults += (document.fault(*finding) for finding in unsound + misnamed)
    faults += _ambiguities(document, graph)
    if not misshapen and not misnamed:  # Otherwise these would only echo the faults above.
        faults += _leftovers(document, graph)
    return [graph]


def schema() -> dict[str, Any]:
    from liteproc.formats.machine_schema import SCHEMA

    return SCHEMA


def _graph(value: dict[str, Any]) -> Graph:
    states, indexes = value["states"], value.get("indexes", {})
    lineages = {event: _lineage(event, value) for event in _known_events(value)}
    subtypes: dict[str, set[str]] = {event: set() for event in lineages}
    for event, lineage in lineages.items():
        for supertype in subtypes.keys() & lineage:
            subtypes[supertype].add(event)

    start = value["initial"] if value.get("initial") in states else START
    edges: dict[str, list[Edge]] = {name: [] for name in (start, *states)}
    for name, state in states.items():
        if "event" in state:
            edge = Edge(name, events=frozenset(subtypes[state["event"]]), label=state["event"])
            for source in edges.keys() & _sources(state, states):
                edges[source].append(edge)

    own = {name: Schema(e["schema"]) for name, e in value.get("events", {}).items() if "schema" in e}
    payloads = {event: tuple(own[name] for name in line if name in own) for event, line in lineages.items()}
    creates = any(CREATE in edge.events for edge in edges[start]) and all(
        map(_needs_nothing, payloads[CREATE])
    )
    return Graph(
        key=value.get("key", ""),
        version=value.get("version", 1),
        description=value.get("description", ""),
        flow="signal",
        start=start,
        nodes={name: _node(name, states.get(name, {}), leaving) for name, leaving in edges.items()},
        secrets={name: Secret(**source) for name, source in value.get("secrets", {}).items()},
        max_steps=int(value.get("maxSteps", MAX_TRANSITIONS)),
        machine=Machine(
            payloads, CREATE if creates else None, tuple(indexes.get("tags", ())), indexes.get("metric")
        ),
    )


def _node(name: str, state: dict[str, Any], edges: list[Edge]) -> Node:
    return Node(
        name=name,
        action=Handler(state["handler"]) if "handler" in state else None,
        edges=tuple(edges),
        description=state.get("documentation", ""),
        place=("states", name),
    )


def _known_events(value: dict[str, Any]) -> dict[str, None]:
    entering = [state["event"] for state in value["states"].values() if "event" in state]
    return dict.fromkeys([*entering, *value.get("events", ())])


def _supertype(event: str, value: dict[str, Any]) -> str | None:
    supertype: str | None = value.get("events", {}).get(event, {}).get("extends")
    return supertype


def _lineage(event: str, value: dict[str, Any]) -> list[str]:
    """The event and then its supertypes, nearest first, as far as they do not repeat."""
    lineage = {event: None}
    while (supertype := _supertype(event, value)) and supertype not in lineage:
        event, lineage[supertype] = supertype, None
    return list(lineage)


def _sources(state: dict[str, Any], states: dict[str, Any]) -> list[str]:
    listed = state.get("from", [])
    names: list[str] = [listed] if isinstance(listed, str) else listed
    return (
        [name for name in (*names, *states) if name != ANY] if ANY in names and ANY not in states else names
    )


def _needs_nothing(payload: Schema) -> bool:
    # The usual refusal is seen here, because explaining a mismatch loads jsonschema.
    requires = isinstance(payload.source, dict) and payload.source.get("required")
    return not requires and not payload.mismatches({})


def _without(value: Any, faulty: list[Place], depth: int = 0) -> Any:
    """Drop each field that holds a fault, so that the rest can be checked in the same pass."""
    if not faulty or not isinstance(value, dict):
        return value
    inside: dict[str | int, list[Place]] = {}
    for place in filter(None, faulty):
        inside.setdefault(place[0], []).append(place[1:])
    return {
        name: _without(part, inside.get(name, []), depth + 1)
        for name, part in value.items()
        if name not in inside or (isinstance(part, dict) and depth < 2 and () not in inside[name])
    }


def _schema_faults(value: dict[str, Any]) -> Iterator[tuple[Place, str]]:
    for name, event in value.get("events", {}).items():
        for place, message in schema_faults(event["schema"]) if "schema" in event else ():
            yield ("events", name, "schema", *place), message


def _event_faults(value: dict[str, Any]) -> Iterator[tuple[Place, str]]:
    known, circular = _known_events(value), set[str]()
    for name in value.get("events", ()):
        place, supertype, lineage = (
            ("events", name, "extends"),
            _supertype(name, value),
            _lineage(name, value),
        )
        if supertype and supertype not in known:
            hint = suggest(supertype, known.keys() - {name}) or " Declare it under events"
            yield place, f"no event {show(supertype)}.{hint}"
        elif _supertype(lineage[-1], value) == name and name not in circular:
            circular.update(lineage)
            yield place, f"an event cannot extend itself: {' → '.join(map(show, [*lineage, name]))}"


def _state_faults(value: dict[str, Any]) -> Iterator[tuple[Place, str]]:
    states, initial = value["states"], value.get("initial")
    if START in states:
        yield ("states", START), f"{START} stands for an entity that is not created yet. Rename this state"
    if initial is not None and initial not in states:
        yield ("initial",), f"no state {show(initial)}.{suggest(initial, states)}"
    for name, state in states.items():
        place = ("states", name, "from")
        for source in _sources(state, states):
            if source == START and initial is not None:
                yield place, f"entities start in {show(initial)}, never in {START}. Remove this, or initial"
            elif source != START and source not in states:
                yield place, f"no state {show(source)}.{suggest(source, [*states, START, ANY])}"


def _ambiguities(document: Document, graph: Graph) -> Iterator[Fault]:
    """Two edges for one event are an error. A subtype beside its supertype may be meant, so it only warns."""
    rivals: dict[tuple[Edge, Edge], str] = {}
    for node in graph.nodes.values():
        for first, second in combinations(node.edges, 2):
            if not first.events.isdisjoint(second.events):
                rivals.setdefault((first, second), node.name)
    for (first, second), source in rivals.items():
        event = first.label if first.label in second.events else second.label
        message = (
            f"ambiguous: in {show(source)}, the event {show(event)} leads to both {show(first.target)} and "
            f"{show(second.target)}, and the first always wins. Give each its own event or its own sources"
        )
        yield document.fault(("states", second.target, "from"), message, warning=first.label != second.label)


def _leftovers(document: Document, graph: Graph) -> Iterator[Fault]:
    """Find the states that no entity can enter, and the events that no state takes."""
    if graph.start == START and not graph.nodes[START].edges:
        message = f"no entity can begin. Put {START} in the from of a state, or name a state as initial"
        yield document.fault(("states",), message)
        return
    reachable = graph.reachable(graph.start)
    for node in graph.nodes.values():
        if node.name not in reachable:
            message = f"unreachable from {show(graph.start)}. Put a reachable state in its from, or remove it"
            yield document.fault(node.place, message)
    edges = {edge for node in graph.nodes.values() for edge in node.edges}
    taken = {event for edge in edges for event in edge.events}
    used = {supertype for event in taken for supertype in _lineage(event, document.value)}
    for name in document.value.get("events", ()):
        if name not in used:
            message = f"no state is entered by this event, so it is always ignored.{suggest(name, taken)}"
            yield document.fault(("events", name), message, warning=True)
