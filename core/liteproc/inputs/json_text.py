"""Strict JSON. Good text is read at msgspec's speed; only bad text is studied, to name the line and cause."""

import json
import re
from math import isinf
from typing import Any

import msgspec

from liteproc.errors import Place
from liteproc.inputs.values import (
    CODE_FENCE,
    HALF_A_CHARACTER,
    MAX_DEPTH,
    MAX_DIGITS,
    TOO_DEEP,
    TOO_MANY_DIGITS,
    Unreadable,
    clip,
    line_at,
    not_finite,
    show,
    within_limits,
)

_decode = msgspec.json.Decoder().decode
_encode = msgspec.json.Encoder().encode

_TOKEN = r'("(?:[^"\\]++|\\.)*+")(\s*:)?|[\[\]{}]|-?Infinity|NaN|-?[0-9][0-9.eE+-]*'


class NotJson(Unreadable):
    """The syntax is wrong, as opposed to well-formed JSON that is refused."""


def parse_json(text: str) -> Any:
    """Return the value of text, or raise Unreadable."""
    try:
        value = _decode(text)
    except (ValueError, RecursionError) as error:
        _check_syntax(text)
        _check_tokens(text)
        raise NotJson(f"this is not JSON: {error}") from None
    too_small_to_offend = len(text) <= MAX_DIGITS and text.count("{") + text.count("[") <= MAX_DEPTH
    if (
        not (too_small_to_offend or within_limits(value))
        # A repeated key is dropped with its colon, so writing the value again shows the loss...
        or _encode(value).count(b":") != text.count(":")
        # ...unless a colon written as an escape makes up for it.
        or ("\\" in text and ("\\u003a" in text or "\\u003A" in text))
    ):
        _check_tokens(text)
    return value


def _check_syntax(text: str) -> None:
    try:
        json.loads(text, parse_int=len)  # Overlong integers are for _check_tokens.
    except json.JSONDecodeError as error:
        raise NotJson(_cause(error), error.lineno) from None
    except RecursionError:
        pass  # _check_tokens finds the line where it gets too deep.


def _cause(error: json.JSONDecodeError) -> str:
    rest = error.doc[error.pos : error.pos + 40]
    char, found = rest[:1], clip(rest.partition("\n")[0], 20)
    if "trailing comma" in error.msg:
        return "JSON allows no trailing comma. Remove it"
    if error.msg.startswith("Unterminated") or (error.msg.startswith("Invalid control") and char in "\r\n"):
        return "a quote is not closed on this line. Close it, or write a line break as \\n"
    if error.msg.startswith("Invalid control"):
        return f"text holds a raw tab or control character. Write it as {json.dumps(char)[1:-1]}"
    if error.msg.startswith("Invalid \\"):
        return "a backslash starts no valid escape. Write it twice, as in C:\\\\data"
    if not char:
        return "the JSON ends too early. Is it cut off, or is a closing bracket missing?"
    if rest.startswith(("//", "/*", "#")):
        return "JSON allows no comments. Remove this one"
    if char in "“”„‘’":  # noqa: RUF001
        return f'{char} is a smart quote. Use straight double quotes (")'
    if rest.startswith("```"):
        return CODE_FENCE
    if char == "'":
        return 'JSON has no single quotes. Use double quotes (")'
    if not char.isprintable():
        return f"U+{ord(char):04X} is a non-breaking space or another invisible character. Remove it"
    if rest.startswith(("True", "False", "None", "TRUE", "FALSE", "NULL")):
        return f"JSON spells true, false and null in lower case, but found: {found}"
    if char.isdigit() and error.doc[: error.pos].endswith("0"):
        return "a JSON number cannot start with 0. Put it in quotes to keep the zeros"
    if error.msg == "Extra data":
        return f"more follows the end of the JSON value: {found}"
    return f"invalid JSON at column {error.colno}: {error.msg.lower()}, but found: {found}"


def _check_tokens(text: str) -> None:
    """Raise for the first thing that the json module would let pass and we do not."""
    open_keys: list[set[str]] = []
    for match in re.finditer(_TOKEN, text):
        token, cause = match[1] or match[0], None
        if token in ("{", "["):
            open_keys.append(set())
            cause = TOO_DEEP if len(open_keys) > MAX_DEPTH else None
        elif token in ("}", "]"):
            open_keys.pop()
        elif match[1]:
            string = json.loads(token) if "\\" in token else token[1:-1]
            if not string.isascii() and re.search("[\ud800-\udfff]", string):
                cause = HALF_A_CHARACTER
            elif match[2] and string in open_keys[-1]:
                cause = f"duplicate key {show(string)}. Keep one of them"
            elif match[2]:
                open_keys[-1].add(string)
        elif token.removeprefix("-").isdigit():
            cause = TOO_MANY_DIGITS if len(token.removeprefix("-")) > MAX_DIGITS else None
        elif token == "NaN" or isinf(float(token)):
            cause = not_finite(token)
        if cause:
            raise Unreadable(cause, line_at(text, match.start()))


class _Member(msgspec.Struct):
    key_line: int
    value_line: int
    value_offset: int


class JsonPositions:
    """Finds the line of a place in valid JSON, opening only the containers on the way to it."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._opened: dict[int, dict[str | int, _Member]] = {}

    def line(self, place: Place) -> int:
        offset = len(self._text) - len(self._text.lstrip())
        line = line_at(self._text, offset)
        member = _Member(line, line, offset)
        for step in place:
            if member.value_offset not in self._opened:
                self._opened[member.value_offset] = self._open(member)
            if step not in (members := self._opened[member.value_offset]):
                break
            member = members[step]
        return member.key_line

    def _open(self, parent: _Member) -> dict[str | int, _Member]:
        text, line, offset = self._text, parent.value_line, parent.value_offset
        bracket = text[offset]
        members: dict[str | int, _Member] = {}
        read = json.JSONDecoder().raw_decode
        next_token = re.compile(r"[^\s,:]").search

        def advance(past: int) -> bool:
            nonlocal line, offset
            token = next_token(text, past)
            assert token, "valid JSON closes its brackets"
            line, offset = line + text.count("\n", offset, token.start()), token.start()
            return token[0] not in "]}"

        end = offset + 1
        while bracket in "[{" and advance(end):
            key, key_line = len(members), line
            if bracket == "{":
                key, end = read(text, offset)
                advance(end)
            members[key] = _Member(key_line, line, offset)
            _, end = read(text, offset)
        return members
