"""The functions that pipes call, named domain.name.

Each domain is a module with a table, FUNCTIONS, and is imported when a pipe first names it. As in JavaScript,
an omitted argument is MISSING and a surplus one is ignored, so parameters need no defaults. A function that
must tell omitted from MISSING takes *rest.
"""

from collections.abc import Callable
from importlib import import_module
from typing import Any, Protocol

from msgspec import Struct

from liteproc.errors import EvaluationError, suggest
from liteproc.pipes.limits import TOO_DEEP, Allowance
from liteproc.pipes.values import MISSING


class Context(Protocol):
    """The only source of time and chance, so that a resumed run can see the same values."""

    @property
    def now(self) -> int:
        """Milliseconds since 1970."""

    def random(self) -> float:
        """A number from 0 up to, but not including, 1."""


class Reading(Struct, frozen=True):
    """A function of the context, and of no arguments."""

    take: Callable[[Context], Any]


type Table = dict[str, Callable[..., Any] | Reading]

DOMAINS = (
    *("array", "bitwise", "conditional", "date", "json", "math"),
    *("number", "object", "string", "symbol", "unary"),
)
_NEED_CALLBACKS = {"every", "filter", "find", "findIndex", "forEach", "map", "reduce", "some"}
_REFLECTION = {
    *("create", "defineProperty", "defineProperties", "freeze", "isFrozen", "seal", "isSealed"),
    *("preventExtensions", "isExtensible", "getPrototypeOf", "setPrototypeOf", "isPrototypeOf"),
    *(
        "getOwnPropertyDescriptor",
        "getOwnPropertyDescriptors",
        "getOwnPropertySymbols",
        "propertyIsEnumerable",
    ),
}
_VARIADIC = 0x04  # inspect.CO_VARARGS, which is slow to import.


def table(domain: str) -> Table:
    functions: Table = import_module(f"{__name__}.{domain}").FUNCTIONS
    return functions


def find(full_name: str) -> Callable[[Context, Allowance, list[Any]], Any]:
    """Return the means to call a function on a list of arguments, or say why there is no such function."""
    function = _look_up(full_name)
    if isinstance(function, Reading):
        return lambda context, _allowance, _arguments: function.take(context)
    named = function.__code__.co_argcount
    most = None if function.__code__.co_flags & _VARIADIC else named
    omitted = [MISSING] * named

    def call(_: Context, allowance: Allowance, arguments: list[Any]) -> Any:
        if len(arguments) != named:
            arguments = arguments[:most] + omitted[len(arguments) :]
        try:
            result = function(*arguments)
            if isinstance(result, (str, list, dict)):
                allowance.spend(result)
        except EvaluationError as error:
            raise EvaluationError(f"{{@{full_name}}}: {error}") from None
        except RecursionError:
            raise EvaluationError(f"{{@{full_name}}}: {TOO_DEEP}") from None
        return result

    return call


def _look_up(full_name: str) -> Callable[..., Any] | Reading:
    domain, _, name = full_name.partition(".")
    if domain in DOMAINS and (function := table(domain).get(name)):
        return function
    if domain == "array" and name in _NEED_CALLBACKS:
        raise EvaluationError(
            f'"{full_name}" needs a callback, which a pipe cannot give. Use an iterate activity or a worker.'
        )
    if domain == "object" and name in _REFLECTION:
        raise EvaluationError(
            f'"{full_name}" is object reflection, which means nothing for JSON data. Remove it.'
        )
    known = [f"{each}.{other}" for each in DOMAINS for other in table(each)]
    namesakes = [other for other in known if other.endswith(f".{name or domain}")]
    meant = namesakes[0] if namesakes else full_name  # A right name in the wrong domain beats a near one.
    raise EvaluationError(f'no function "{full_name}".{suggest(meant, known)}')
