"""A bundle is a definition as it is stored: the documents of a process and of all that it can call.

It is named by its digest, and each of its graphs by `digest:index`. Only sound documents are ever stored.
"""

import msgspec
from msgspec import Raw, Struct

from liteproc.catalog.index import rank
from liteproc.catalog.shelf import digest_of
from liteproc.errors import Fault, JournalDamaged, StoreError
from liteproc.formats import Kind, format_of
from liteproc.graph import Call, Graph, Node
from liteproc.inputs.documents import Document

FORMAT = 1


class Source(Struct):
    kind: Kind
    file: str
    folder: str
    document: Raw
    calls: dict[str, int] = {}  # For each name called outside this document, the source that has it.

    def compile(self, faults: list[Fault] | None) -> list[Graph]:
        return format_of(self.kind).compile(Document(self.file, msgspec.json.decode(self.document)), faults)

    def alone(self) -> bytes:
        """Its own bundle, without callees. Finding that in a store shows that the document is sound."""
        return pack([msgspec.structs.replace(self, calls={})])


class _Bundle(Struct):
    format: int
    sources: Raw


def pack(sources: list[Source]) -> bytes:
    return msgspec.json.encode({"format": FORMAT, "sources": sources})


def unpack(digest: str, content: bytes | None, location: str) -> list[Source]:
    if content is None or digest_of(content) != digest:
        state = "missing from" if content is None else "damaged in"
        raise JournalDamaged(
            f"definition {digest} is {state} {location}. Starting it unchanged stores it again"
        )
    bundle = msgspec.json.decode(content, type=_Bundle)
    if bundle.format > FORMAT:
        raise StoreError(
            f"definition {digest} in {location} was stored by a newer liteproc. Upgrade this one"
        )
    return msgspec.json.decode(bundle.sources, type=list[Source])


def calls(graph: Graph) -> list[tuple[Node, str]]:
    return [(node, node.action.process) for node in graph.nodes.values() if isinstance(node.action, Call)]


def pick(graphs: list[Graph], name: str) -> Graph | None:
    """The graph of one document that `key` or `key@version` names."""
    key, _, version = name.rpartition("@")
    for graph in graphs:
        if graph.key == name or (graph.key == key and rank(graph.version) == rank(version)):
            return graph
    return None


def link(digest: str, sources: list[Source], compiled: list[list[Graph]]) -> list[Graph]:
    """Fill in each source's graphs, and return them all in the order of their indexes."""
    linked: list[Graph] = []
    for source, graphs in zip(sources, compiled, strict=True):
        for graph in graphs:
            graph.definition, graph.file, graph.folder = f"{digest}:{len(linked)}", source.file, source.folder
            for _, name in calls(graph):
                if callee := pick(compiled[source.calls[name]] if name in source.calls else graphs, name):
                    graph.callees[name] = callee
            linked.append(graph)
    return linked
