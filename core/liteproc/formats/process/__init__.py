"""The lite-process format: one process as a list of tasks, with gateways and jumps between them."""

from typing import TYPE_CHECKING, Any

from liteproc.formats.process.compiler import graph_of, version_of

if TYPE_CHECKING:
    from liteproc.errors import Fault
    from liteproc.graph import Graph
    from liteproc.inputs.documents import Document


def prepare(document: Document) -> Document:
    return document


def offers(value: Any) -> list[tuple[str, int | str]]:
    return [(value["key"], version_of(value))] if isinstance(value.get("key"), str) else []


def compile(document: Document, faults: list[Fault] | None) -> list[Graph]:
    if faults is None:
        return [graph_of(document.value)]
    from liteproc.formats.process.checks import checked_graphs

    return checked_graphs(document, faults)


def schema() -> dict[str, Any]:
    from liteproc.formats.process.fields import SCHEMA

    return SCHEMA
