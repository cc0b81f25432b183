"""Variables from a file or from text. A schema types the text where it can, and no digit is ever lost."""

import os
import re
from collections.abc import Iterator, Sequence
from math import isfinite
from typing import Any

import msgspec

from liteproc.errors import DocumentError, InputError
from liteproc.inputs.documents import read
from liteproc.inputs.json_text import NotJson, parse_json
from liteproc.inputs.pointers import local_target
from liteproc.inputs.values import JSON_TYPES, MAX_DIGITS, TYPE_WORDS, Unreadable, clip, either, show

type Types = frozenset[str]
"""The JSON Schema types that a value may have."""

ANY_TYPE: Types = frozenset(TYPE_WORDS)
THOUSANDS_OR_DECIMAL = r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}"

_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def read_variables(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Read a JSON or YAML object; "-" is standard input."""
    document = read(path)
    if not isinstance(document.value, dict):
        message = f'variables are an object such as {{"name": "value"}}, but this is {show(document.value)}'
        raise DocumentError([document.fault((), message)])
    return document.value


def parse_assignments(pairs: Sequence[str], schema: Any | None) -> dict[str, Any]:
    """Read name=value pairs as the fields of an object with this schema. The last of a name wins."""
    variables = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        name = name.strip()
        if not name or not equals:
            raise InputError(f"--var {clip(pair)}: expected name=value")
        try:
            if not pair.isascii() and re.search("[\ud800-\udfff]", pair):
                raise InputError("this is not UTF-8 text")
            variables[name] = as_types(text, field_types(schema, name))
        except InputError as error:
            raise InputError(f"--var {clip(name)}: {error}") from None
    return variables


def field_types(schema: Any | None, name: str) -> Types:
    """Return the types that an object's schema allows for one field."""
    return _types(schema, schema, name)


def field_names(schema: Any | None) -> list[str]:
    """Return the fields that an object's schema mentions."""
    parts, names = [schema], []
    for part in parts:
        if isinstance(part, dict):
            names += [*part.get("properties", ()), *part.get("required", ())]
            linked = [*_conjuncts(part, schema), *part.get("anyOf", ()), *part.get("oneOf", ())]
            parts += [other for other in linked if not any(other is seen for seen in parts)]
    return list(dict.fromkeys(names))


def as_types(text: str, types: Types) -> Any:
    """Read text as one of the types, or raise InputError."""
    if "string" in types:
        if len(types) == 1:
            return text
        value = _guess(text)
        # Where a schema asks for text, quotes are part of it.
        fits = types == ANY_TYPE or (not isinstance(value, str) and JSON_TYPES[type(value)] in types)
        return value if fits else text
    word = text.strip()
    if "integer" in types and (number := _number(word, fractions="number" in types)) is not None:
        return number
    if "boolean" in types and word.lower() in _BOOLEANS:
        return _BOOLEANS[word.lower()]
    if "null" in types and word.lower() in ("", "null"):
        return None
    hint = ""
    if ("array" in types and word.startswith("[")) or ("object" in types and word.startswith("{")):
        try:
            return parse_json(word)
        except Unreadable as error:
            hint = f": {error}"
    elif types & {"array", "object"}:
        hint = ". Write it as JSON"
    elif "integer" in types and re.fullmatch(r"[-+]?[0-9]+(?:[,.'\s][0-9]+)+", word):
        hint = ". Write it without thousands separators" + (
            ", as in 1234.5" if "number" in types else " or decimals"
        )
    named = types - {"integer"} if "number" in types else types
    wanted = either([words for name, words in TYPE_WORDS.items() if name in named])
    raise InputError(f"expected {wanted}, got {show(text)}{hint}")


def _guess(text: str) -> Any:
    try:
        value = parse_json(text)
    except Unreadable as error:
        if isinstance(error, NotJson) or not text.lstrip().startswith(("{", "[")):
            return text
        raise InputError(str(error)) from None
    if type(value) in (int, float) and not text == str(value) == msgspec.json.encode(value).decode():
        return text
    return value


def _number(word: str, *, fractions: bool) -> int | float | None:
    if len(word) > MAX_DIGITS:
        return None
    if re.fullmatch(r"[-+]?[0-9]+", word):
        return int(word)
    if not fractions:
        # 3.0 is whole, but 3.000 may be three thousand, and 1.2E+11 is what a spreadsheet left of a long id.
        whole = re.fullmatch(r"([-+]?[0-9]+)\.0+", word)
        return int(whole[1]) if whole and not re.fullmatch(THOUSANDS_OR_DECIMAL, word) else None
    if re.fullmatch(r"[-+]?(?:[0-9]++\.?[0-9]*+|\.[0-9]+)(?:[eE][-+]?[0-9]+)?", word) and isfinite(
        float(word)
    ):
        return float(word)
    return None


def _types(schema: Any, root: Any, field: str | None, above: tuple[int, ...] = ()) -> Types:
    """Return the types that schema allows for its own value, or for the named field of it."""
    if not isinstance(schema, dict) or id(schema) in above:
        return ANY_TYPE
    above = (*above, id(schema))
    types = _declared(schema) if field is None else _types(_field_schema(schema, field), root, None)
    for part in _conjuncts(schema, root):
        types &= _types(part, root, field, above)
    for keyword in ("anyOf", "oneOf"):
        options = [_types(part, root, field, above) for part in schema.get(keyword, ())]
        if field is not None:  # A branch that does not mention a field has no say in its type.
            options = [option for option in options if option != ANY_TYPE]
        if options:
            types &= frozenset().union(*options)
    return types or ANY_TYPE  # A contradiction is for the schema check to report.


def _conjuncts(schema: dict[str, Any], root: Any) -> Iterator[Any]:
    yield local_target(root, schema.get("$ref"))
    yield from schema.get("allOf", ())


def _field_schema(schema: dict[str, Any], field: str) -> Any:
    if field in schema.get("properties", ()):
        return schema["properties"][field]
    patterns = schema.get("patternProperties", {})
    matching = (part for pattern, part in patterns.items() if re.search(pattern, field))
    return next(matching, schema.get("additionalProperties"))


def _declared(schema: dict[str, Any]) -> Types:
    if "type" in schema:
        names = {schema["type"]} if isinstance(schema["type"], str) else set(schema["type"])
    elif "enum" in schema or "const" in schema:
        names = {JSON_TYPES[type(value)] for value in schema.get("enum", [schema.get("const")])}
    else:
        return ANY_TYPE
    return frozenset(names | {"integer"} if "number" in names else names)
