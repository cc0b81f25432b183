"""Values are JSON: null, true and false, numbers, text, lists and maps. No kind ever passes for another."""

from typing import Any

from msgspec.json import encode

from liteproc.errors import EvaluationError
from liteproc.expressions.budget import spend, spend_on_text

NUMBERS = (int, float)


def as_text(value: Any) -> str:
    """Spell text as it is, and everything else as compact JSON."""
    return value if isinstance(value, str) else encode(value).decode()


def clip(text: str, width: int = 60) -> str:
    """Quote the start of some text for a message, on one line."""
    return repr(text if len(text) <= width else text[:width] + "…")


def describe(value: Any) -> str:
    """Name a value in a few words, however large it is."""
    match value:
        case None | bool():
            return as_text(value)
        case int() if value.bit_length() > 128:
            return "a very large number"
        case int() | float():
            return f"the number {value}"
        case str():
            return f"the text {clip(value)}"
        case list():
            return f"a list of {len(value)}"
        case dict():
            return "a map"
    return f"a Python {type(value).__name__}"


def expected(what: str, value: Any) -> EvaluationError:
    return EvaluationError(f"expected {what}, not {describe(value)}.")


def need_truth(value: Any) -> bool:
    if value is True or value is False:
        return value
    raise expected("true or false", value)


def need_text(value: Any) -> str:
    """Return text that is about to be read through, having paid for that."""
    if type(value) is not str:
        raise expected("text", value)
    spend_on_text(len(value))
    return value


def need_integer(value: Any) -> int:
    if type(value) is not int:
        raise expected("a whole number", value)
    return value


def need_number(value: Any) -> Any:
    if type(value) not in NUMBERS:
        raise expected("a number", value)
    if type(value) is int and value.bit_length() > 64:
        spend(value.bit_length() // 64)
    return value


def need_elements(value: Any, steps_each: int = 1) -> list[Any]:
    """Return a list's elements, a map's keys or a text's characters, having paid for a pass over them."""
    if type(value) not in (list, dict, str):
        raise expected("a list", value)
    spend(len(value) * (steps_each + 2 * (type(value) is str)))
    return value if type(value) is list else list(value)


def equal(left: Any, right: Any) -> bool:
    """Python's equality, except that true is not 1 at any depth."""
    kind = type(left)
    if kind is not type(right):
        return kind in NUMBERS and type(right) in NUMBERS and left == right
    if kind is str:
        if len(left) > 256:
            spend(len(left) // 256)
    elif kind is list or kind is dict:
        if len(left) != len(right):
            return False
        spend(2 * len(left))
        if kind is list:
            return all(map(equal, left, right, strict=True))
        return left.keys() == right.keys() and all(equal(left[key], right[key]) for key in left)
    return left == right  # type: ignore[no-any-return]


def contains(container: Any, wanted: Any) -> bool:
    """Whether a list has the element, a map the key, or a text the part."""
    if type(container) is dict:
        return type(wanted) is str and wanted in container
    if type(container) is str:
        return need_text(wanted) in need_text(container)
    if type(container) is list and type(wanted) is str:
        spend(len(container) * (1 + len(wanted) // 256) // 8)
        return wanted in container
    return any(equal(wanted, element) for element in need_elements(container))


def read(container: Any, key: Any) -> Any:
    """Follow one dot or index. A missing key is null, and every other miss is an error."""
    kind = type(container)
    if kind is dict:
        if type(key) is str or key is None:
            return container.get(key)
        raise expected("text as a map's key", key)
    if (kind is list or kind is str) and type(key) is int:
        if -len(container) <= key < len(container):
            return container[key]
        raise EvaluationError(f"{describe(key)} is out of range as an index of {describe(container)}.")
    wanted = clip(key) if type(key) is str else describe(key)
    advice = ""
    if container is None:
        advice = " Write ?. where null is expected."
    elif key in ("size", "length"):
        advice = f" Write {key}()."
    raise EvaluationError(f"cannot read {wanted} from {describe(container)}.{advice}")
