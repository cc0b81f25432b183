"""Calls are resolved while parsing, so an unknown name or a wrong argument is refused without any data."""

import ast
from collections.abc import Callable, Sequence
from typing import Any

from liteproc.errors import EvaluationError, suggest
from liteproc.expressions.functions import FUNCTIONS
from liteproc.expressions.methods import METHODS, MUTATORS, literal_separator
from liteproc.expressions.patterns import compile_pattern
from liteproc.expressions.syntax import Comprehension, Method
from liteproc.expressions.values import clip

_VARIADIC = 0x04  # inspect.CO_VARARGS, without the cost of importing inspect.

_FIRST_ARGUMENT_CHECKS: dict[str, Callable[[str], object]] = {
    "matches": compile_pattern,
    "replaceAll": compile_pattern,
    "replaceFirst": compile_pattern,
    "split": literal_separator,
}


def function_call(name: str, arguments: list[ast.expr], keywords: list[ast.keyword]) -> ast.expr:
    if name not in FUNCTIONS:
        raise EvaluationError(f"no function {clip(name)}.{suggest(name, FUNCTIONS)}")
    if not _accepts(FUNCTIONS[name], len(arguments), keywords):
        raise _wrong_arguments(name)
    if name in ("any", "all"):
        loop = arguments[0]
        while isinstance(loop, Comprehension):
            loop.decided_by = name == "any"
            if not loop.flatten:
                break
            loop = loop.body
    return ast.Call(ast.Name(name), arguments, keywords)


def method_call(
    value: ast.expr, name: str, arguments: list[ast.expr], keywords: list[ast.keyword], null_safe: bool
) -> ast.expr:
    if name in MUTATORS:
        raise EvaluationError(f"{name}() would change a variable, which an expression cannot do.")
    known = {kind: methods[name] for kind, methods in METHODS.items() if name in methods}
    if not known:
        everything = (each for methods in METHODS.values() for each in methods)
        raise EvaluationError(f"no method {clip(name)}.{suggest(name, everything)}")
    by_kind = {kind: each for kind, each in known.items() if _accepts(each, 1 + len(arguments), keywords)}
    if not by_kind:
        raise _wrong_arguments(name)
    match arguments:
        case [ast.Constant(str(first)), *_] if name in _FIRST_ARGUMENT_CHECKS:
            _FIRST_ARGUMENT_CHECKS[name](first)
        case [key, ast.Set()] if name == "get":
            arguments = [key, ast.Dict([], [])]  # Only Python's get has a default, so these are its braces.
    return Method(value, name, arguments, by_kind, null_safe)


def _accepts(function: Callable[..., Any], count: int, keywords: Sequence[ast.keyword]) -> bool:
    code = function.__code__
    return (
        count >= code.co_argcount - len(function.__defaults__ or ())
        and (count <= code.co_argcount or bool(code.co_flags & _VARIADIC))
        and all(keyword.arg in (function.__kwdefaults__ or ()) for keyword in keywords)
    )


def _wrong_arguments(name: str) -> EvaluationError:
    return EvaluationError(f"{name}() does not take these arguments.")
