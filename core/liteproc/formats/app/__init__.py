"""Graph apps, in the model of PubSubDB. An app holds graphs; each subscribes to a topic, which is its key.

A run of a graph is a *job*, and its nodes are *activities*.
"""

from typing import Any

from liteproc.errors import Fault
from liteproc.formats.app.graphs import compile_graph
from liteproc.formats.app.parts import App
from liteproc.graph import Graph
from liteproc.inputs.documents import Document


def prepare(document: Document) -> Document:
    from liteproc.inputs.references import resolve_refs

    return resolve_refs(document)


def offers(value: Any) -> list[tuple[str, int | str]]:
    app = App(Document("", value), None)
    topics = dict.fromkeys(graph["subscribes"].text for graph in app.graphs)
    return [(topic, app.version) for topic in topics if topic]


def compile(document: Document, faults: list[Fault] | None) -> list[Graph]:
    found: list[Fault] = []
    app = App(document, None if faults is None else found)
    graphs: dict[str, Graph] = {}
    for part in app.graphs:
        if (graph := compile_graph(app, part)) and graph.key:
            graphs.setdefault(graph.key, graph)
    if faults is not None:
        from liteproc.formats.app.checks import check_app

        check_app(app)
        # What several $refs share is at fault only once.
        faults += sorted(dict.fromkeys(found), key=lambda fault: (fault.file, fault.line or 0))
    return list(graphs.values())


def schema() -> dict[str, Any]:
    from liteproc.formats.app.shape import SCHEMA

    return SCHEMA
