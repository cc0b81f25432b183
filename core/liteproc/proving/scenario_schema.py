"""The JSON Schema of a scenario file, for `test` and for editors."""

from typing import Any, get_args

from liteproc.events import Status
from liteproc.identity import MAX_KEY_LENGTH

ACTS = "answer", "signal", "resume", "cancel", "wait", "expect"

_TEXT = {"type": "string", "minLength": 1}
_VALUES: dict[str, Any] = {"type": "object"}
_KEY = {"type": ["string", "integer"], "minLength": 1, "maxLength": MAX_KEY_LENGTH}
_CODE = {"type": ["integer", "string"]}


def _about(description: str, schema: dict[str, Any]) -> dict[str, Any]:
    return {"description": description, **schema}


def _object(fields: dict[str, Any], **rules: Any) -> dict[str, Any]:
    closed = {"patternProperties": {"^x-": {}}, "additionalProperties": False}
    return {"type": "object", "properties": fields, **closed, **rules}


_REPLY = {
    "returns": _about("The variables that the task sets.", _VALUES),
    "fails": _about("The message that the task fails with.", _TEXT),
    "code": _about("A code, or an exception's name. `timeout` leaves the work's effect unknown.", _CODE),
    "retry": _about("False for a failure that is not worth another attempt.", {"type": "boolean"}),
}
_NOT_BOTH: dict[str, Any] = {"not": {"type": "object", "required": ["returns", "fails"]}}
_MOCK = _object(
    _REPLY | {"again": _about("Its reply if a crash makes it run twice.", _object(_REPLY, **_NOT_BOTH))},
    **_NOT_BOTH,
)

_STANDING = {
    "status": {"enum": list(get_args(Status.__value__))},
    "task": _about("Where the run stands, or the entity's state.", {"type": ["string", "null"]}),
    "path": _about("Every task or state that it has entered.", {"type": "array", "items": _TEXT}),
    "error": _about("A part of the message.", _TEXT),
    "code": _about("The error's code.", _CODE),
    "variables": _about("Those that are not named may have any value.", _VALUES | {"minProperties": 1}),
}
_OTHERS = {"type": "object", "minProperties": 1, "additionalProperties": _object(_STANDING, minProperties=1)}
_EXPECT = _object(_STANDING | {"others": _about("Other entities, by machine/id.", _OTHERS)}, minProperties=1)
_REFUSED = _about("A part of the message with which this must be refused.", _TEXT)

_STEP = _object(
    {
        "answer": _about("Answers the user task that is open.", _VALUES),
        "task": _about("Which task to answer or settle, if several are open.", _TEXT),
        "signal": _about("Sends the signal of this name.", _TEXT),
        "data": _VALUES,
        "to": _about("Another entity, as machine/id.", _TEXT),
        "resume": _about("Resumes the run with these variables.", _VALUES),
        "from": _about("The task to go back to.", _TEXT),
        "settle": {"enum": ["redo", "done", "skip"]},
        "cancel": _about("Cancels the run for this reason.", _TEXT),
        "wait": _about("Lets this much time pass.", {"type": ["string", "number"]}),
        "expect": _EXPECT,
        "refused": _REFUSED,
    },
    dependentSchemas={"task": {"anyOf": [{"required": ["answer"]}, {"required": ["settle"]}]}},
    allOf=[{"not": {"type": "object", "required": ["expect", "refused"]}}],
    oneOf=[{"required": [act]} for act in ACTS],
    dependentRequired={
        "data": ["signal"],
        "to": ["signal"],
        "from": ["resume"],
        "settle": ["resume"],
    },
)

_SETTING = {
    "process": _about("The topic, in an app with several graphs.", _TEXT),
    "key": _about("The run's key, or the entity's id.", _KEY),
    "now": _about("When it starts, in ISO form. UTC, unless it has an offset.", _TEXT),
    "input": _VALUES,
    "mocks": {
        "description": "By task, or process/task. A list is used up reply by reply, and its last repeats.",
        "type": "object",
        "additionalProperties": {"anyOf": [_MOCK, {"type": "array", "items": _MOCK, "minItems": 1}]},
    },
    "real": {
        "description": "The tasks that really run. True is all that have no mock.",
        "anyOf": [{"type": "boolean"}, {"type": "array", "items": _TEXT}],
    },
}
_SCENARIO = _object(
    _SETTING | {"steps": {"type": "array", "items": _STEP}, "expect": _EXPECT, "refused": _REFUSED}
)

SCHEMA = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "title": "liteproc scenarios",
    **_object(
        {
            "$schema": {"type": "string"},
            **_SETTING,
            "scenarios": {"type": "object", "minProperties": 1, "additionalProperties": _SCENARIO},
        },
        required=["scenarios"],
    ),
}
