"""A reference is {$ref: 'file#/pointer'} in a graph app. Resolving puts a copy of its target in its place.

Only local files are read, and a fault in the result still names the file and line where the value stands.
"""

import os
import re
from pathlib import Path
from typing import Any

from msgspec import Struct

from liteproc.errors import DocumentError, Fault, Place, suggest
from liteproc.inputs.documents import Document, read
from liteproc.inputs.pointers import key_in, pointer_steps
from liteproc.inputs.values import MAX_DEPTH, TOO_DEEP, show

MAX_CHAIN = 100
MAX_COPIED_VALUES = 500_000
MAX_COPIED_TEXT = 64 * 2**20


def resolve_refs(document: Document) -> Document:
    """Return the document without references, or raise a DocumentError with every bad one."""
    return _Resolved(document)


class _Spot(Struct, frozen=True):
    """A value, and where it is written."""

    document: Document
    place: Place
    value: Any

    @property
    def is_reference(self) -> bool:
        # An object under "$ref" describes a field of that name, in a schema.
        return isinstance(self.value, dict) and not isinstance(self.value.get("$ref", {}), dict)

    def child(self, key: str | int) -> _Spot:
        return _Spot(self.document, (*self.place, key), self.value[key])

    def broken(self, message: str) -> DocumentError:
        return DocumentError([self.document.fault((*self.place, "$ref"), message)])

    def circular(self) -> DocumentError:
        return self.broken(f"{show(self.value['$ref'])} is circular: it leads back to this reference")


class _PastLimit(Exception):
    """Ends the whole expansion, where a broken reference ends only its own."""


class _Resolved(Document):
    def __init__(self, source: Document) -> None:
        super().__init__(source.file, None)
        self._root = _Spot(source, (), source.value)
        self._documents: dict[str, Document | DocumentError] = {os.path.realpath(source.file): source}
        self._targets: dict[int, _Spot | DocumentError] = {}
        self._seeking: list[_Spot] = []
        self._expanding: list[_Spot] = []
        self._faults: dict[Fault, None] = {}
        self._copied_values = self._copied_text = 0
        try:
            self.value = self._expand(self._root, 0)
        except _PastLimit as error:
            self._record(self._expanding[0].broken(str(error)))
        if self._faults:
            raise DocumentError(list(self._faults))

    def fault(self, place: Place, message: str, *, warning: bool = False) -> Fault:
        spot, rest = self._root, place
        while rest and (member := self._member(spot, rest[0])):
            spot, rest = member, rest[1:]
        while spot.is_reference:
            spot = self._target(spot)
        return spot.document.fault((*spot.place, *rest), message, warning=warning)

    def _record(self, error: DocumentError) -> None:
        self._faults.update(dict.fromkeys(error.faults))

    def _expand(self, spot: _Spot, depth: int) -> Any:
        if self._expanding:
            self._count(spot.value, depth)
        if spot.is_reference:
            return self._replace(spot, depth)
        if isinstance(spot.value, dict):
            return {key: self._expand(spot.child(key), depth + 1) for key in spot.value}
        if isinstance(spot.value, list):
            return [self._expand(spot.child(index), depth + 1) for index in range(len(spot.value))]
        return spot.value

    def _count(self, value: Any, depth: int) -> None:
        self._copied_values += 1
        if isinstance(value, str | dict):
            self._copied_text += len(value) if isinstance(value, str) else sum(map(len, value))
        if self._copied_values > MAX_COPIED_VALUES or self._copied_text > MAX_COPIED_TEXT:
            limit = f"{MAX_COPIED_VALUES:,} values or {MAX_COPIED_TEXT >> 20} MB"
            raise _PastLimit(f"references expand to more than {limit}, which is the limit")
        if depth >= MAX_DEPTH and isinstance(value, dict | list):
            raise _PastLimit(f"with its references, this is {TOO_DEEP}")

    def _replace(self, reference: _Spot, depth: int) -> Any:
        siblings = {
            key: self._expand(reference.child(key), depth + 1) for key in reference.value if key != "$ref"
        }
        try:
            _check_chain(reference, self._expanding)
            target = self._target(reference)
        except DocumentError as error:
            self._record(error)
            return {}
        self._expanding.append(reference)
        value = self._expand(target, depth)
        self._expanding.pop()
        if isinstance(value, dict):
            value.update(siblings)
        elif siblings:
            self._record(reference.broken(f"keys beside $ref can only override an object, not {show(value)}"))
        return value

    def _member(self, spot: _Spot, step: str | int) -> _Spot | None:
        """Take one step down, through any references that stand in the way."""
        passed: list[_Spot] = []
        while (key := key_in(spot.value, step)) is None and spot.is_reference:
            _check_chain(spot, passed)
            passed.append(spot)
            spot = self._target(spot)
        return None if key is None else spot.child(key)

    def _target(self, reference: _Spot) -> _Spot:
        identity = id(reference.value)
        if identity not in self._targets:
            _check_chain(reference, self._seeking)
            self._seeking.append(reference)
            try:
                self._targets[identity] = self._seek(reference)
            except DocumentError as error:
                self._targets[identity] = error
            self._seeking.pop()
        if isinstance(target := self._targets[identity], DocumentError):
            raise target.with_traceback(None)
        return target

    def _seek(self, reference: _Spot) -> _Spot:
        ref = reference.value["$ref"]
        if not isinstance(ref, str):
            hint = ". In YAML, put it in quotes: # starts a comment" if ref is None else ""
            raise reference.broken(f"expected text such as 'file.yaml#/name', got {show(ref)}{hint}")
        file, _, pointer = ref.partition("#")
        if pointer and not pointer.startswith("/"):
            raise reference.broken(f"the part after # starts with a slash: {show(f'{file}#/{pointer}')}")
        document = self._open(file, reference) if file else reference.document
        spot = _Spot(document, (), document.value)
        for step in pointer_steps(pointer):
            if (member := self._member(spot, step)) is None:
                hint = suggest(step, spot.value) if isinstance(spot.value, dict) else ""
                raise reference.broken(
                    f"{show(ref)} leads nowhere: {document.file} has no {show(step)} there.{hint}"
                )
            spot = member
        return spot

    def _open(self, file: str, reference: _Spot) -> Document:
        if re.match(r"[A-Za-z][A-Za-z0-9+.-]*://", file):
            raise reference.broken(
                f"{show(file)} is a URL, and only local files are read. Save a copy and name that"
            )
        path = Path(reference.document.file).parent / file
        if not os.path.isfile(path):
            raise reference.broken(
                f"no file {show(file)} in {os.path.abspath(Path(reference.document.file).parent)}"
            )
        identity = os.path.realpath(path)
        if identity not in self._documents:
            tidy = os.path.normpath(path)  # Wrong only where .. follows a symbolic link.
            path = Path(tidy if os.path.realpath(tidy) == identity else identity)
            self.files.append(str(path))
            try:
                self._documents[identity] = read(path)
            except DocumentError as error:
                self._documents[identity] = error
        if isinstance(document := self._documents[identity], DocumentError):
            raise document
        return document


def _check_chain(reference: _Spot, chain: list[_Spot]) -> None:
    if any(link.value is reference.value for link in chain):
        raise reference.circular()
    if len(chain) >= MAX_CHAIN:
        raise chain[0].broken(f"this leads through more than {MAX_CHAIN} references, which is the limit")
