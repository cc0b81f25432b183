"""The nodes that Python's `ast` lacks. A parsed expression mixes them with Python's and never changes."""

import ast
from collections.abc import Callable
from typing import Any

from liteproc.errors import Place

THIS = "#this"


class Matches(ast.cmpop):
    """text matches pattern"""


class Between(ast.cmpop):
    """value between {lowest, highest}"""


class BothEmpty(ast.cmpop):
    """value == {}, where the braces are a list to SpEL and a map to Python."""


class NotBothEmpty(ast.cmpop):
    """value != {}"""


class Path(ast.expr):
    """A name and the constant keys after it. A rooted one (#root.name) looks past every loop's names."""

    def __init__(self, name: str, keys: Place = (), rooted: bool = False) -> None:
        self.name, self.keys, self.rooted = name, keys, rooted


class Index(ast.expr):
    """value[key], or value?.[key] if it is null-safe."""

    _fields = ("value", "key")

    def __init__(self, value: ast.expr, key: ast.expr, null_safe: bool) -> None:
        self.value, self.key, self.null_safe = value, key, null_safe


class Method(ast.expr):
    """value.name(arguments), with what that means for each kind of value."""

    _fields = ("value", "arguments")

    def __init__(
        self,
        value: ast.expr,
        name: str,
        arguments: list[ast.expr],
        by_kind: dict[type, Callable[..., Any]],
        null_safe: bool,
    ) -> None:
        self.value, self.name, self.arguments = value, name, arguments
        self.by_kind, self.null_safe = by_kind, null_safe


class Truth(ast.expr):
    """A value that must be true or false."""

    _fields = ("value",)

    def __init__(self, value: ast.expr) -> None:
        self.value = value


class Elvis(ast.expr):
    """value ?: fallback"""

    _fields = ("value", "fallback")

    def __init__(self, value: ast.expr, fallback: ast.expr) -> None:
        self.value, self.fallback = value, fallback


class Selection(ast.expr):
    """value.?[body], or with another mark: ! projects, ^ finds the first and $ the last."""

    _fields = ("value", "body")

    def __init__(self, value: ast.expr, mark: str, body: ast.expr, null_safe: bool) -> None:
        self.value, self.mark, self.body, self.null_safe = value, mark, body, null_safe
        self.steps_each = _steps(body)


class Comprehension(ast.expr):
    """[body for targets in value if condition]. With several `for`s, the body is the next one's loop."""

    _fields = ("value", "condition", "body")

    def __init__(
        self, targets: list[str], value: ast.expr, condition: ast.expr | None, body: ast.expr, flatten: bool
    ) -> None:
        self.targets, self.value, self.condition = targets, value, condition
        self.body, self.flatten = body, flatten
        self.steps_each = _steps(body) + (_steps(condition) if condition else 0)
        self.decided_by: bool | None = None  # Inside any() or all(), the result that ends the loop.


def operands(node: ast.AST) -> list[ast.expr]:
    """The expressions directly inside a node."""
    if isinstance(node, ast.Call):
        return [*node.args, *(keyword.value for keyword in node.keywords)]
    return [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]


def _steps(body: ast.expr) -> int:
    """What one turn of a loop costs, apart from the size of its data. New lists and maps cost memory too."""
    nodes = [body]
    for node in nodes:
        nodes += operands(node)
    extra: dict[type, int] = {ast.List: 3, ast.Set: 3, ast.Dict: 7, Selection: 5, Comprehension: 5}
    keys = sum(len(node.keys) // 4 for node in nodes if isinstance(node, Path))
    return 1 + keys + sum(1 + extra.get(type(node), 0) for node in nodes)
