"""YAML as JSON data. PyYAML supplies the syntax; scalars are read here, by the 1.2 core schema."""

import re
from functools import cached_property
from math import isfinite
from typing import Any

import msgspec
import yaml

from liteproc.errors import Place
from liteproc.inputs.values import (
    CODE_FENCE,
    HALF_A_CHARACTER,
    JSON_TYPES,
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

MAX_ALIAS_BYTES = 8 * 2**20

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_CORE_TAG = "tag:yaml.org,2002:"
_TAG_TYPES = {
    "int": ("integer",),
    "float": ("number", "integer"),
    "bool": ("boolean",),
    "null": ("null",),
    "str": ("string",),
    "seq": ("array",),
    "map": ("object",),
}
_WORDS = (
    dict.fromkeys(("", "~", "null", "Null", "NULL"))
    | dict.fromkeys(("true", "True", "TRUE"), True)
    | dict.fromkeys(("false", "False", "FALSE"), False)
)
_NUMBER = (
    r"(?P<decimal>[-+]?[0-9]+)|(?P<based>0o[0-7]+|0x[0-9a-fA-F]+)"
    r"|(?P<float>[-+]?(?:\.[0-9]+|[0-9]++(?:\.[0-9]*+)?)(?:[eE][-+]?[0-9]+)?)"
    r"|[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)"
)


def parse_yaml(text: str) -> Any:
    """Return the value of text, or raise Unreadable."""
    try:
        return _Reader(text).document()
    except yaml.MarkedYAMLError as error:
        raise _explain(error, text) from None
    except yaml.reader.ReaderError as error:
        char = chr(error.character)
        cause = f"YAML allows no control character (U+{ord(char):04X}). Remove it"
        raise Unreadable(cause, line_at(text, text.find(char))) from None


class YamlPositions:
    """Finds the line of a place in valid YAML, by reading it again when first asked."""

    def __init__(self, text: str) -> None:
        self._text = text

    @cached_property
    def _lines(self) -> dict[Place, int]:
        lines: dict[Place, int] = {}
        _Reader(self._text, lines).document()
        return lines

    def line(self, place: Place) -> int:
        while place not in self._lines:
            place = place[:-1]
        return self._lines[place]


class _Reader:
    def __init__(self, text: str, lines: dict[Place, int] | None = None) -> None:
        self._events = yaml.parse(text, _LOADER)
        self._lines = lines
        self._anchors: dict[str, Any] = {}
        self._alias_bytes = 0
        self._number = re.compile(_NUMBER).fullmatch

    def document(self) -> Any:
        values: list[Any] = []
        for event in self._events:
            if not isinstance(event, yaml.DocumentStartEvent):
                continue
            root = next(self._events)
            if isinstance(root, yaml.ScalarEvent) and not root.value and not root.style:
                continue  # A stray --- starts a document with nothing in it.
            if values:
                raise _refuse(event, "a second document starts here. Give each its own file")
            values.append(self._value(root, ()))
        if not values:
            raise Unreadable("the file is empty, apart from comments")
        return values[0]

    def _value(self, event: Any, place: Place) -> Any:
        self._note(place, event)
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, place)
        self._anchors.pop(event.anchor, None)  # From here on the name means this node, which is unfinished.
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            value = self._scalar(event)
        elif len(place) >= MAX_DEPTH:
            raise _refuse(event, TOO_DEEP)
        elif isinstance(event, yaml.MappingStartEvent):
            value = self._mapping(place)
        else:
            value = []
            while not isinstance(item := next(self._events), yaml.SequenceEndEvent):
                value.append(self._value(item, (*place, len(value))))
        if event.tag not in (None, "!"):
            _check_tag(event, value)
        if event.anchor:
            self._anchors[event.anchor] = value
        return value

    def _note(self, place: Place, event: Any) -> None:
        if self._lines is not None:
            self._lines.setdefault(place, event.start_mark.line + 1)

    def _mapping(self, place: Place) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            key = self._key(event, place)
            if key in own:
                raise _refuse(event, f"duplicate key {show(key)}. Keep one of them")
            self._note((*place, key), event)
            value = self._value(next(self._events), (*place, key))
            if key != "<<" or getattr(event, "style", None):
                own[key] = value
                continue
            for source in value if isinstance(value, list) else [value]:
                if not isinstance(source, dict):
                    raise _refuse(event, f"<< merges objects, not {show(source)}")
                for name, member in source.items():
                    merged.setdefault(name, member)
        return merged | own if merged else own

    def _key(self, event: Any, place: Place) -> str:
        if isinstance(event, yaml.ScalarEvent):
            key = _text(event)
            if event.tag not in (None, "!"):
                _check_tag(event, self._scalar(event))
            if event.anchor:
                self._anchors[event.anchor] = key
            return key
        if isinstance(event, yaml.AliasEvent) and isinstance(name := self._alias(event, place), str | int):
            return name if isinstance(name, str) else msgspec.json.encode(name).decode()
        raise _refuse(event, "a key must be text. If this value starts with {{, put it in quotes")

    def _alias(self, event: Any, place: Place) -> Any:
        if event.anchor not in self._anchors:
            name = clip(event.anchor)
            raise _refuse(event, f"*{name} is recursive, or no &{name} comes before it")
        # A copy, so that changing one use of an anchor never changes another.
        encoded = msgspec.json.encode(self._anchors[event.anchor])
        self._alias_bytes += len(encoded)
        if self._alias_bytes > MAX_ALIAS_BYTES:
            raise _refuse(
                event, f"aliases expand to more than {MAX_ALIAS_BYTES >> 20} MB, which is the limit"
            )
        value = msgspec.json.decode(encoded)
        if not within_limits(value, MAX_DEPTH - len(place)):
            raise _refuse(event, TOO_DEEP)
        return value

    def _scalar(self, event: Any) -> Any:
        text = _text(event)
        if event.tag in ("!", _CORE_TAG + "str") or (event.style and not event.tag):
            return text
        if text in _WORDS:
            return _WORDS[text]
        if not (number := self._number(text)):
            return text
        if number["decimal"] or number["based"]:
            if len(text.lstrip("+-")) > MAX_DIGITS:
                raise _refuse(event, TOO_MANY_DIGITS)
            if not within_limits(whole := int(text, 10 if number["decimal"] else 0)):
                raise _refuse(event, TOO_MANY_DIGITS)
            return whole
        if not (number["float"] and isfinite(float(text))):
            raise _refuse(event, not_finite(text))
        return float(text)


def _text(event: Any) -> str:
    """Return a scalar as written. What a word processor did to it is valid YAML, but not what was meant."""
    text: str = event.value
    if text.isascii():
        return text
    if re.search("[\ud800-\udfff]", text):
        raise _refuse(event, HALF_A_CHARACTER)
    if not event.style and text[0] in "“„‘" and text[-1] in "”“’":  # noqa: RUF001
        raise _refuse(
            event, f"{clip(text)} is in smart quotes. Use straight ones, in their place or around them"
        )
    if not event.style and (text[0] in "\xa0\u200b\ufeff" or ":\xa0" in text or text.startswith("-\xa0")):
        cause = "a non-breaking or invisible space stands here. Use a plain space, or put the text in quotes"
        raise _refuse(event, cause)
    return text


def _check_tag(event: Any, value: Any) -> None:
    name = event.tag.removeprefix(_CORE_TAG)
    tag = clip(event.tag.replace(_CORE_TAG, "!!"))
    if name not in _TAG_TYPES:
        raise _refuse(event, f"the tag {tag} is not JSON data. Remove it, or put the value in quotes")
    if JSON_TYPES[type(value)] not in _TAG_TYPES[name]:
        raise _refuse(event, f"{show(value)} does not fit the tag {tag}")


def _refuse(event: Any, cause: str) -> Unreadable:
    return Unreadable(cause, event.start_mark.line + 1)


def _explain(error: yaml.MarkedYAMLError, text: str) -> Unreadable:
    problem, context = error.problem or "", error.context or ""
    unclosed = "quoted scalar" in context and "escape" not in problem
    mark = error.context_mark if unclosed or "simple key" in context else error.problem_mark
    lines = text.split("\n")
    number = min(mark.line if mark else 0, len(lines) - 1)
    line = lines[number]
    indent = line[: len(line) - len(line.lstrip())]
    if "nesting depth" in problem:
        cause = TOO_DEEP
    elif line.startswith("```"):
        cause = CODE_FENCE
    elif "\t" in indent:
        cause = "YAML is indented with spaces, but this line has a tab"
    elif "\xa0" in line:
        cause = "this line has a non-breaking space. Use plain spaces"
    elif unclosed:
        cause = "a quote that opens here is not closed"
    elif "escape" in problem or "hexdecimal" in problem:
        cause = "a backslash in double quotes starts no valid escape. Write it twice, or use single quotes"
    elif "mapping values" in problem:
        cause = 'unexpected ": ". Check the indentation, or put text that holds a colon in quotes'
    elif "cannot start any token" in problem:
        cause = "a value cannot start with @, ` or %. Put it in quotes"
    else:
        cause = f"invalid YAML: {problem} {context}".rstrip() + ". Check the indentation, brackets and quotes"
    return Unreadable(cause, number + 1)
