"""A value is plain JSON data within the limits below, whichever file or option it came from."""

from typing import Any

import msgspec

MAX_DEPTH = 100
MAX_DIGITS = 4_000
TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep, which is the limit"
TOO_MANY_DIGITS = f"a number has more than {MAX_DIGITS:,} digits, which is the limit. Put it in quotes"
NOT_UTF8 = "this is not UTF-8 text (Windows-1252, perhaps). Save the file as UTF-8"
CODE_FENCE = "this is a Markdown code fence. Remove the lines that start with ```"
HALF_A_CHARACTER = "a \\u escape stands for half a character (a lone surrogate)"

JSON_TYPES: dict[type, str] = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    list: "array",
    dict: "object",
    type(None): "null",
}
TYPE_WORDS = {
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "array": "a list",
    "object": "an object",
    "null": "null",
}


class Unreadable(ValueError):
    """Text does not hold a value. The reader that knows the file turns this into an error for users."""

    def __init__(self, cause: str, line: int | None = None) -> None:
        super().__init__(cause)
        self.line = line


def line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def not_finite(text: str) -> str:
    return f"{clip(text)} is not a finite number. Use null, or put it in quotes"


def within_limits(value: Any, levels: int = MAX_DEPTH) -> bool:
    """Say whether value nests no deeper than levels, and holds no overlong integer."""
    level = [value]
    for _ in range(levels + 1):
        below: list[Any] = []
        nests = False
        for item in level:
            if type(item) is dict or type(item) is list:
                nests = True
                below += item.values() if type(item) is dict else item
            elif type(item) is int and item.bit_length() > MAX_DIGITS and abs(item) >= 10**MAX_DIGITS:
                return False
        if not nests:
            return True
        level = below
    return False


def clip(text: str, width: int = 60) -> str:
    """Shorten text for a message, and escape what a terminal would obey or hide."""
    short = text if len(text) <= width else text[: width - 1] + "…"
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in short)


def show(value: Any) -> str:
    """Spell a value as short JSON for a message."""
    try:
        return clip(msgspec.json.format(msgspec.json.encode(value), indent=0).decode())
    except TypeError, ValueError:
        return clip(repr(value))


def either(words: list[str]) -> str:
    """Join alternatives as "a, b or c"."""
    *others, last = dict.fromkeys(words)
    return f"{', '.join(others)} or {last}" if others else last
