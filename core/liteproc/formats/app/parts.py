"""A part is a value in an app's document, which knows its place.

Reading never fails: what is absent, null or of the wrong kind reads as empty. So a faulty app still compiles,
and all its faults are found in one pass.
"""

from typing import Any

from liteproc.errors import Fault, Place
from liteproc.inputs.documents import Document
from liteproc.inputs.schemas import Schema, schema_faults
from liteproc.pipes.compiler import is_function, is_reference
from liteproc.rules.labels import tag_text


class Part:
    def __init__(self, app: App, value: Any, place: Place) -> None:
        self.app = app
        self.value = value
        self.place = place

    def __bool__(self) -> bool:
        return self.value is not None

    def __contains__(self, key: str) -> bool:
        return isinstance(self.value, dict) and key in self.value

    def __getitem__(self, key: str) -> Part:
        return Part(self.app, self.value[key] if key in self else None, (*self.place, key))

    def members(self) -> dict[str, Part]:
        return {key: self[key] for key in self.value} if isinstance(self.value, dict) else {}

    def elements(self) -> list[Part]:
        items = self.value if isinstance(self.value, list) else ()
        return [Part(self.app, item, (*self.place, index)) for index, item in enumerate(items)]

    @property
    def text(self) -> str:
        return tag_text(self.value) if type(self.value) in (str, int, float) else ""

    @property
    def number(self) -> int | float | None:
        return self.value if type(self.value) in (int, float) else None

    @property
    def is_function(self) -> bool:
        return is_function(self.value)

    @property
    def steps(self) -> list[str]:
        """Those of a reference, which nothing else has."""
        return self.text[1:-1].split(".") if is_reference(self.value) else []

    def schema(self) -> Schema | None:
        if not isinstance(self.value, dict | bool):
            return None
        if self.app.faults is not None:
            for place, message in schema_faults(self.value):
                self.app.report((*self.place, *place), message)
        return Schema(self.value)

    def fault(self, message: str) -> None:
        self.app.report(self.place, message)

    def warn(self, message: str) -> None:
        self.app.report(self.place, message, warning=True)


class App:
    def __init__(self, document: Document, faults: list[Fault] | None) -> None:
        self.document = document
        self.faults = faults
        self.root = Part(self, document.value, ())
        head = self.root["app"]
        self.id = head["id"].text
        self.version = head["version"].text or "1"
        self.settings = head["settings"].value or {}
        self.graphs = head["graphs"].elements() + self.root["graphs"].elements()
        self.homes = {  # The topic of the graph that first defines each activity.
            name: graph["subscribes"].text
            for graph in reversed(self.graphs)
            for name in graph["activities"].members()
        }

    def report(self, place: Place, message: str, *, warning: bool = False) -> None:
        if self.faults is not None:
            self.faults.append(self.document.fault(place, message, warning=warning))


def kind_of(activity: Part) -> str:
    return "activity" if (kind := activity["type"].text) == "job" else kind


def topic_of(activity: Part) -> Part:
    return activity["topic"] or activity["subtype"]
