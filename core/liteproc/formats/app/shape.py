"""The JSON Schema of an app. A $ref may stand for any field, and an optional one may be left blank."""

from typing import Any

from liteproc.inputs.times import MAX_DURATION_MS
from liteproc.measures import KINDS

type Shape = dict[str, Any]

_REF: Shape = {"type": "object", "required": ["$ref"]}
_ANY: Shape = {}
_OBJECT: Shape = {"type": "object"}
_SCHEMA: Shape = {"type": ["object", "boolean"]}
_TEXT: Shape = {"type": "string", "minLength": 1}
_NAME: Shape = {"type": ["string", "number"], "minLength": 1}
_COMPUTED: Shape = {"type": ["string", "number", "object"], "if": _OBJECT, "then": {"required": ["@pipe"]}}


def _slot(shape: Shape, *, optional: bool = False) -> Shape:
    return shape and {"if": _REF | {"type": ["object", "null"]} if optional else _REF, "else": shape}


def _record(required: str = "", /, **fields: Shape) -> Shape:
    return {
        "type": "object",
        "required": required.split(),
        "properties": dict.fromkeys(("title", "description", "telemetry"), _ANY)
        | {name: _slot(shape, optional=name not in required.split()) for name, shape in fields.items()},
        "additionalProperties": False,
    }


def _list(item: Shape) -> Shape:
    return {"type": "array", "items": _slot(item)}


def _by_name(member: Shape, *, optional: bool = False) -> Shape:
    return {"type": "object", "additionalProperties": _slot(member, optional=optional)}


_DATA = _record(schema=_SCHEMA, maps=_OBJECT)
_ACTIVITY = _record(
    "type",
    type={"enum": ["trigger", "activity", "job", "worker", "await", "emit", "iterate"]},
    topic=_TEXT,
    subtype=_TEXT,
    input=_DATA,
    output=_DATA,
    job=_DATA | {"patternProperties": {"^[0-9]+$": _ANY}},
    hook=_OBJECT,
    sleep=_COMPUTED,
    retry=_by_name(
        {"type": "array", "minItems": 1, "prefixItems": [_slot({"type": "integer", "minimum": 0})]}
    ),
    items={"type": ["string", "array", "object"]},
    concurrency={"type": "integer", "minimum": 1},
    stats=_record(
        id=_COMPUTED,
        key=_COMPUTED,
        measures=_list(_record("measure target", measure={"enum": list(KINDS)}, target=_TEXT)),
    ),
)
_CONDITIONS = _record(
    code=_NAME, gate={"enum": ["and", "or"]}, match=_list(_record("actual", expected=_ANY, actual=_ANY))
)
_RULES = _by_name(_list(_record("to", to=_NAME, code=_ANY, conditions=_CONDITIONS)), optional=True)
_GRAPH = _record(
    "subscribes activities",
    subscribes=_TEXT,
    publishes=_TEXT,
    expire={"type": "number", "minimum": -1, "maximum": MAX_DURATION_MS // 1000},
    input=_DATA,
    output=_DATA,
    activities=_by_name(_ACTIVITY),
    transitions=_RULES,
    hooks=_RULES,
)
_GRAPHS = _list({"$ref": "#/$defs/graph"})

SCHEMA: Shape = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "title": "A liteproc graph app",
    **_record(
        "app",
        app=_record("id", id=_NAME, version=_NAME, settings=_OBJECT, graphs=_GRAPHS),
        graphs=_GRAPHS,
        **{"$schema": _TEXT},
    ),
    "$defs": {"graph": _GRAPH},
}
