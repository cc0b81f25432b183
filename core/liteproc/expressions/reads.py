"""A read is a constant path into the names, such as order.items[0], found without evaluating anything."""

import ast
from collections.abc import Iterator

from msgspec import Struct

from liteproc.errors import Place
from liteproc.expressions.syntax import THIS, Comprehension, Index, Method, Path, Selection, operands


class Read(Struct, frozen=True):
    path: Place
    certain: bool  # Inside a selection, its name may be a key of the element instead.


def find_reads(node: ast.expr, bound: frozenset[str] = frozenset()) -> Iterator[Read]:
    """Yield the reads under a node, given the names that the loops around it bind."""
    if found := _constant_path(node):
        start, keys, defaults = found
        if start.rooted or start.name not in bound:
            certain = start.rooted or THIS not in bound or start.name.startswith("$")
            yield Read((start.name, *keys), certain)
        for default in defaults:
            yield from find_reads(default, bound)
    elif isinstance(node, Selection | Comprehension):
        yield from find_reads(node.value, bound)
        inside = bound.union(node.targets if isinstance(node, Comprehension) else [THIS])
        for operand in operands(node)[1:]:
            yield from find_reads(operand, inside)
    else:
        for operand in operands(node):
            yield from find_reads(operand, bound)


def _constant_path(node: ast.expr) -> tuple[Path, Place, list[ast.expr]] | None:
    """Return the path's start, its keys, and the defaults given to get() along it."""
    match node:
        case Path():
            return node, node.keys, []
        case Index(value=value, key=ast.Constant(str(key) | int(key))):
            defaults: list[ast.expr] = []
        case Method(
            value=value, name="get" | "getOrDefault", arguments=[ast.Constant(str(key) | int(key)), *defaults]
        ):
            pass
        case _:
            return None
    if found := _constant_path(value):
        start, keys, earlier = found
        return start, (*keys, key), earlier + defaults
    return None


def spell_path(path: Place) -> str:
    """Spell a path as an expression that reads it."""
    return str(path[0]) + "".join(map(_spell_key, path[1:]))


def _spell_key(key: str | int) -> str:
    if isinstance(key, int):
        return f"[{key}]"
    return f".{key}" if key.isidentifier() else "['" + key.replace("'", "''") + "']"
