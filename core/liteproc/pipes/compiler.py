"""Turns references, maps and pipes into closures, once.

A *reference* is a whole string such as {a1.output.data.x}. A *map* nests objects and lists around literals,
references and pipes. A *pipe* has *rows* of *cells*; each row calls a function on the previous row's values.
A *term* is any of these, compiled. No term alters what it reads.
Every fault in the source is reported with its place, and compiling goes on.
"""

import re
from collections.abc import Callable
from typing import Any

from liteproc.errors import EvaluationError, Place
from liteproc.pipes import functions
from liteproc.pipes.limits import Allowance
from liteproc.pipes.values import MISSING, member, to_plain, to_text

type Value = Callable[[Any], Any]
"""Computes a value from the context."""

type _Term = Callable[[Any, Allowance], Any]
type _Row = Callable[[Any, Allowance, list[Any]], list[Any]]
type _Pipe = Callable[[Any, Allowance, list[Any]], Any]
type _Merge = Callable[[Any, Allowance, dict[str, Any]], dict[str, Any]]

_PIPE = "@pipe"
# Braces around anything else, as in {"a": 1}, {2,3} or {}, are just text.
_BRACED = r"""\{(?:[^{}"':,.]+\.[^{}]*|[$@]?[^\W\d][\w-]*)\}"""


class Compiler:
    """Compiles the values of one place in an app.

    `resolve` takes a reference's parts, and returns a getter for its root with the parts still to walk, or
    raises EvaluationError. Roots hold plain JSON data, or are MISSING. `report` collects the faults.
    """

    def __init__(
        self,
        resolve: Callable[[list[str]], tuple[Value, list[str]]],
        report: Callable[[Place, str], None],
    ) -> None:
        self._resolve = resolve
        self._report = report

    def value(self, node: Any, place: Place) -> Value:
        """Compile a node to give plain JSON data, or MISSING. The result may share parts with the roots."""
        if is_reference(node):
            return self._reference(node, place)
        plain = self._plain(node, place)
        return lambda context: plain(context, Allowance())

    def operand(self, node: Any, place: Place) -> Value:
        """Compile a node to give what a condition compares: NaN is not null, and a date is not text."""
        if is_reference(node) or _is_map(node) or isinstance(node, list):
            return self.value(node, place)
        raw = self._raw(node, place)

        def operand(context: Any) -> Any:
            found = raw(context, Allowance())
            return to_plain(found) if isinstance(found, float) and found.is_integer() else found

        return operand

    def job_maps(self, node: Any, place: Place) -> Callable[[Any, dict[str, Any]], dict[str, Any]]:
        """Compile maps to give, from the context and the job's data, the top-level names that they write."""
        if not _is_map(node):
            if node is not None:
                self._report(place, "job maps must be an object that names each value to write.")
            node = {}
        merge = self._merge(node, place)
        return lambda context, data: merge(context, Allowance(), data)

    def _merge(self, node: dict[Any, Any], place: Place) -> _Merge:
        writers: list[tuple[str, Callable[..., Any], bool]] = [
            (key, self._merge(child, at), True) if _is_map(child) else (key, self._plain(child, at), False)
            for key, child, at in _children(node, place)
        ]

        def merge(context: Any, allowance: Allowance, earlier: dict[str, Any]) -> dict[str, Any]:
            changes = {}
            for key, write, nested in writers:
                if nested:
                    siblings = old if isinstance(old := earlier.get(key), dict) else {}
                    if written := write(context, allowance, siblings):
                        changes[key] = siblings | written
                elif (leaf := write(context, allowance)) is not MISSING:
                    changes[key] = leaf
            return changes

        return merge

    def _plain(self, node: Any, place: Place) -> _Term:
        if isinstance(node, list):
            items = [self._plain(item, (*place, index)) for index, item in enumerate(node)]
            return lambda context, allowance: [
                None if (found := item(context, allowance)) is MISSING else found for item in items
            ]
        if _is_map(node):
            fields = [(key, self._plain(child, at)) for key, child, at in _children(node, place)]
            return lambda context, allowance: {
                key: found for key, field in fields if (found := field(context, allowance)) is not MISSING
            }
        if _is_pipe(node) or is_function(node):
            raw = self._raw(node, place)
            return lambda context, allowance: to_plain(raw(context, allowance))
        return self._reference(node, place) if is_reference(node) else _constant(to_plain(node))

    def _raw(self, node: Any, place: Place) -> _Term:
        if not _is_pipe(node):
            return self._cell(node, place)
        pipe = self._pipe(node, place)
        return lambda context, allowance: pipe(context, allowance, [])

    def _reference(self, text: str, place: Place) -> Callable[..., Any]:
        """Return a closure that serves as a Value and as a term, sparing the commonest case a wrapper."""
        parts = text[1:-1].split(".")
        try:
            if not all(parts):
                raise EvaluationError(f"the reference {text} has an empty part. Remove the extra dot.")
            root, path = self._resolve(parts)
        except EvaluationError as error:
            self._report(place, str(error))
            return _constant(MISSING)

        def follow(context: Any, _: Allowance | None = None) -> Any:
            value = root(context)
            for key in path:
                if type(value) is dict:
                    value = value.get(key, MISSING)
                else:
                    value = member(value, key)
                    if isinstance(value, str):  # Indexing text may have cut a character in half.
                        value = to_plain(value)
            return value

        return follow

    def _cell(self, cell: Any, place: Place) -> _Term:
        if is_function(cell):
            call = self._function(cell, place)
            return lambda context, allowance: call(context, allowance, [])
        return self._reference(cell, place) if is_reference(cell) else _constant(cell)

    def _function(self, cell: str, place: Place) -> _Pipe:
        try:
            return functions.find(cell[2:-1])
        except EvaluationError as error:
            self._report(place, str(error))
            return _constant(MISSING)

    def _pipe(self, node: dict[Any, Any], place: Place) -> _Pipe:
        """Compile a pipe, which takes the values of the nearest ordinary row before it."""
        for key, _, at in _children(node, place):
            if key != _PIPE:
                self._report(at, f'"{key}" cannot stand beside "@pipe". Give the pipe a key of its own.')
        rows, place = node[_PIPE], (*place, _PIPE)
        if not isinstance(rows, list) or not rows:
            self._report(place, "a pipe must be a list of rows, such as [[1, 2], ['{@number.add}']].")
            return _constant(MISSING)

        steps: list[_Row] = []
        branches: list[_Pipe] = []
        for index, row in enumerate(rows):
            at = (*place, index)
            if _is_pipe(row):
                branches.append(self._pipe(row, at))
                continue
            if branches:
                steps.append(_gather(branches))
                branches = []
            if isinstance(row, list) and row:
                steps.append(self._row(row, at, first=index == 0))
            else:
                self._report(at, "a row must be a list of one or more cells, or another '@pipe'.")
        if branches:
            steps.append(_gather(branches))
        yielded = -1 if branches else 0  # A sub-pipe that comes last is the last row, so its result counts.
        computed = len(steps) > 1 or bool(branches)

        def run(context: Any, allowance: Allowance, values: list[Any]) -> Any:
            for step in steps:
                values = step(context, allowance, values)
            if not computed:  # No function has held this value to the limits.
                allowance.spend(values[0])
            return values[yielded]

        return run if steps else _constant(MISSING)

    def _row(self, row: list[Any], place: Place, *, first: bool) -> _Row:
        call = self._function(row[0], (*place, 0)) if is_function(row[0]) else None
        if not call and not first:
            self._report(
                (*place, 0), "each row after the first must start with a function, such as {@math.abs}."
            )
        cells = [self._cell(cell, (*place, index)) for index, cell in enumerate(row) if index or not call]

        def step(context: Any, allowance: Allowance, earlier: list[Any]) -> list[Any]:
            values = [call(context, allowance, earlier)] if call else []
            for cell in cells:
                values.append(cell(context, allowance))
            return values

        return step


def _gather(branches: list[_Pipe]) -> _Row:
    return lambda context, allowance, values: [branch(context, allowance, values) for branch in branches]


def _constant(value: Any) -> Callable[..., Any]:
    return lambda *_: value


def _children(node: dict[Any, Any], place: Place) -> list[tuple[str, Any, Place]]:
    return [(name := to_text(key), child, (*place, name)) for key, child in node.items()]


def _is_pipe(node: Any) -> bool:
    return isinstance(node, dict) and _PIPE in node


def _is_map(node: Any) -> bool:
    return isinstance(node, dict) and _PIPE not in node


def _is_braced(node: Any) -> bool:
    return isinstance(node, str) and node.startswith("{") and re.fullmatch(_BRACED, node) is not None


def is_function(node: Any) -> bool:
    return _is_braced(node) and node[1] == "@"


def is_reference(node: Any) -> bool:
    return _is_braced(node) and node[1] != "@"
