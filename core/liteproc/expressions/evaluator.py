"""The evaluator is simpleeval with our operators, functions and table of nodes.

The table has no attribute access and no statements, and values are JSON, so nothing of Python is in reach.
"""

import ast
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any, ClassVar, Protocol

from simpleeval import SimpleEval

from liteproc.errors import EvaluationError, suggest
from liteproc.expressions.operators import OPERATORS
from liteproc.expressions.syntax import THIS, Comprehension, Elvis, Index, Method, Path, Selection, Truth
from liteproc.expressions.values import clip, describe, expected, need_elements, need_text, need_truth, read


class Names(Protocol):
    """What an expression can read, as JSON values. A dict will do."""

    def __getitem__(self, name: str, /) -> Any:
        """Return the value, or raise KeyError."""

    def __iter__(self) -> Iterator[str]:
        """List the names, for suggestions."""


class LoopNames(dict[str, Any]):
    """The names that a loop binds, in front of those around it."""

    def __init__(self, outer: Names) -> None:
        self.outer = outer

    def __missing__(self, name: str) -> Any:
        return self.outer[name]

    def __iter__(self) -> Iterator[str]:
        yield from self.keys()
        yield from self.outer


class SelectionNames(LoopNames):
    """Inside a selection, a name is the element's key if any element has it, so one row may lack it."""

    def __init__(self, outer: Names, elements: list[Any]) -> None:
        self.outer = outer
        self.elements = elements
        self.is_key: dict[str, bool] = {}

    def __missing__(self, name: str) -> Any:
        if name not in self.is_key:
            self.is_key[name] = any(type(each) is dict and name in each for each in self.elements)
        return read(self[THIS], name) if self.is_key[name] else self.outer[name]

    def __iter__(self) -> Iterator[str]:
        if type(self[THIS]) is dict:
            yield from self[THIS]
        yield from self.outer


class Evaluator(SimpleEval):  # type: ignore[misc]
    """Serves one evaluation at a time: set `root` and `names`, then call `value_of`."""

    def __init__(self) -> None:
        # SimpleEval's own would rebuild its tables, under a warnings filter that is not safe in threads.
        self.operators = OPERATORS
        self.root: Names = {}
        self.names: Names = self.root

    @cached_property
    def functions(self) -> Mapping[str, Any]:
        from liteproc.expressions.functions import FUNCTIONS

        return FUNCTIONS

    def value_of(self, node: ast.expr) -> Any:
        """Unlike simpleeval's, this does not search each result for modules: JSON holds none."""
        return _NODES[type(node)](self, node)

    _eval: ClassVar = value_of

    def path(self, node: Path) -> Any:
        names = self.root if node.rooted else self.names
        try:
            value = names[node.name]
        except KeyError:
            raise EvaluationError(f"no variable {clip(node.name)}.{suggest(node.name, names)}") from None
        for key in node.keys:
            value = value.get(key) if type(value) is dict and type(key) is str else read(value, key)
        return value

    def compare(self, node: ast.Compare) -> Any:
        if len(signs := node.ops) > 1:
            return self._eval_compare(node)
        return OPERATORS[type(signs[0])](self.value_of(node.left), self.value_of(node.comparators[0]))

    def index(self, node: Index) -> Any:
        value = self.value_of(node.value)
        return None if value is None and node.null_safe else read(value, self.value_of(node.key))

    def method(self, node: Method) -> Any:
        value = self.value_of(node.value)
        if method := node.by_kind.get(type(value)):
            return method(value, *map(self.value_of, node.arguments))
        if value is None and node.null_safe:
            return None
        from liteproc.expressions.methods import METHODS

        known = METHODS.get(type(value), {})
        if value is None:
            advice = " Write ?. where null is expected."
        else:
            advice = " Check its arguments." if node.name in known else suggest(node.name, known)
        action = "slice" if node.name == "[:]" else f"call {node.name}() on"
        raise EvaluationError(f"cannot {action} {describe(value)}.{advice}")

    def elvis(self, node: Elvis) -> Any:
        value = self.value_of(node.value)
        return self.value_of(node.fallback) if value is None or value == "" else value

    def inline_list(self, node: ast.List | ast.Set) -> list[Any]:
        return [self.value_of(element) for element in node.elts]

    def inline_map(self, node: Any) -> dict[str, Any]:
        pairs = zip(node.keys, node.values, strict=True)
        return {need_text(self.value_of(key)): self.value_of(value) for key, value in pairs}

    def selection(self, node: Selection) -> Any:
        from liteproc.expressions.methods import entries

        value = self.value_of(node.value)
        if value is None and node.null_safe:
            return None
        if type(value) not in (list, dict):
            raise expected(f"a list or a map before .{node.mark}[…]", value)
        elements = need_elements(entries(value) if type(value) is dict else value, node.steps_each)
        outer = self.names
        self.names = names = SelectionNames(outer, elements)
        results = []
        for names[THIS] in elements:
            result = self.value_of(node.body)
            if node.mark == "!":
                results.append(result)
            elif result:
                results.append(names[THIS])
                if node.mark == "^":
                    break
        self.names = outer
        if node.mark in "^$" and not results:
            return None
        if type(value) is dict and node.mark != "!":
            return {entry["key"]: entry["value"] for entry in (results if node.mark == "?" else results[-1:])}
        return results[-1] if node.mark in "^$" else results

    def comprehension(self, node: Comprehension) -> list[Any]:
        elements = need_elements(self.value_of(node.value), node.steps_each)
        outer = self.names
        self.names = names = LoopNames(outer)
        targets = node.targets
        results: list[Any] = []
        for element in elements:
            if len(targets) == 1:
                names[targets[0]] = element
            elif type(element) is list and len(element) == len(targets):
                names.update(zip(targets, element, strict=True))
            else:
                raise expected(f"a list of {len(targets)} for {', '.join(targets)}", element)
            if node.condition is None or self.value_of(node.condition):
                if node.flatten:
                    results += self.value_of(node.body)
                else:
                    results.append(self.value_of(node.body))
                if node.decided_by is not None and results and results[-1] is node.decided_by:
                    break
        self.names = outer
        return results


_NODES: dict[type[ast.AST], Callable[[Evaluator, Any], Any]] = {
    ast.Compare: Evaluator.compare,
    ast.BoolOp: SimpleEval._eval_boolop,
    ast.BinOp: SimpleEval._eval_binop,
    ast.UnaryOp: SimpleEval._eval_unaryop,
    ast.IfExp: SimpleEval._eval_ifexp,
    ast.Call: SimpleEval._eval_call,
    ast.keyword: SimpleEval._eval_keyword,
    ast.Constant: lambda _, node: node.value,
    ast.List: Evaluator.inline_list,
    ast.Set: Evaluator.inline_list,
    ast.Dict: Evaluator.inline_map,
    Path: Evaluator.path,
    Index: Evaluator.index,
    Method: Evaluator.method,
    Truth: lambda evaluator, node: need_truth(evaluator.value_of(node.value)),
    Elvis: Evaluator.elvis,
    Selection: Evaluator.selection,
    Comprehension: Evaluator.comprehension,
}
