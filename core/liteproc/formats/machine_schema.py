"""The JSON Schema of a state machine, for `validate` and for editors."""

from typing import Any

_NAME = {"type": "string", "minLength": 1}


def _object(fields: dict[str, Any], **rules: Any) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": fields,
        "patternProperties": {"^x-": {}},
        "additionalProperties": False,
        **rules,
    }


def _by_name(member: dict[str, Any], description: str) -> dict[str, Any]:
    return {
        "description": description,
        "type": "object",
        "propertyNames": _NAME,
        "additionalProperties": member,
    }


_EVENT = _object(
    {
        "extends": {**_NAME, "description": "A supertype. This event goes wherever that one does."},
        "schema": {"type": ["object", "boolean"], "description": "A JSON Schema for the signal's data."},
        "description": {"type": "string"},
    }
)

_STATE = _object(
    {
        "event": {**_NAME, "description": "The event that enters this state, subtypes included."},
        "from": {
            "description": "The states that it is entered from. _start creates; any is every state.",
            "anyOf": [_NAME, {"type": "array", "items": _NAME, "minItems": 1}],
        },
        "handler": {**_NAME, "description": "The entry procedure."},
        "documentation": {"type": "string", "description": "Shown in diagrams."},
    },
    dependentRequired={"event": ["from"], "from": ["event"]},
)

_SECRET = {
    "type": "object",
    "properties": {"env": _NAME, "file": _NAME},
    "additionalProperties": False,
    "oneOf": [{"required": ["env"]}, {"required": ["file"]}],
}

_INDEXES = _object(
    {
        "tags": {"type": "array", "items": _NAME, "description": "Variables to find entities by."},
        "metric": {**_NAME, "description": "A numeric variable to find entities by ranges of."},
    }
)

SCHEMA = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "title": "liteproc state machine",
    **_object(
        {
            "$schema": {"type": "string"},
            "key": {"type": "string", "pattern": "^[^/@]+$", "description": "The account in account/7."},
            "version": {"type": "integer", "minimum": 0},
            "description": {"type": "string"},
            "initial": {**_NAME, "description": "New entities start here, without its entry procedure."},
            "events": _by_name(_EVENT, "Subtypes and payload schemas. Other events need no entry."),
            "states": {**_by_name(_STATE, "The first that takes a signal wins."), "minProperties": 1},
            "indexes": _INDEXES,
            "maxSteps": {
                "type": "integer",
                "minimum": 1,
                "description": "The number of states that one signal and its self-signals may enter.",
            },
            "secrets": _by_name(_SECRET, "What entry procedures get as task.secrets."),
        },
        required=["key", "states"],
    ),
}
