"""The formats. Each only compiles its documents to graphs, and is loaded when one of them is met."""

from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal, Protocol, cast

if TYPE_CHECKING:
    from liteproc.errors import Fault
    from liteproc.graph import Graph
    from liteproc.inputs.documents import Document

type Kind = Literal["process", "app", "machine"]


class Format(Protocol):
    def prepare(self, document: Document) -> Document:
        """The document as it is stored: whole, so that compiling it reads no other file."""

    def offers(self, value: Any) -> list[tuple[str, int | str]]:
        """The key and version of each graph in a prepared document, as far as a faulty one tells."""

    def compile(self, document: Document, faults: list[Fault] | None) -> list[Graph]:
        """Its graphs, unlinked. Every fault and warning is added to `faults`; None vouches that it is sound.

        A faulty document gives whatever graphs could be made of it, so that later checks add their faults.
        """

    def schema(self) -> dict[str, Any]:
        """The JSON Schema of its documents."""


def format_of(kind: Kind) -> Format:
    return cast("Format", import_module(f"liteproc.formats.{kind}"))
