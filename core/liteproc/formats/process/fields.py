"""The fields of a process, as the JSON Schema that checks it and that editors complete from."""

from typing import Any

type Part = dict[str, Any]


def _record(fields: Part, *required: str) -> Part:
    return {
        "type": "object",
        "properties": fields,
        "required": list(required),
        "patternProperties": {"^x-": {}},
        "additionalProperties": False,
    }


def _list(items: Part, at_least: int = 1) -> Part:
    return {"type": "array", "items": items, "minItems": at_least}


def _about(description: str, part: Part) -> Part:
    return {"description": description, **part}


_TEXT = {"type": "string"}
_NAME = {"type": "string", "minLength": 1}
_SCALAR = {"type": ["string", "number", "boolean"]}
_OBJECT = {"type": "object"}
_SCALARS = {"type": "object", "additionalProperties": _SCALAR}
_COUNT = {"type": "integer", "minimum": 1}
_DURATION = {"type": ["string", "number"]}
_CONDITION = {"type": ["string", "boolean"]}
_CODES = {"type": ["string", "integer", "array"], "items": {"type": ["string", "integer"]}, "minItems": 1}
_TASK = {"$ref": "#/$defs/task"}
_ASIDE = {"$ref": "#/$defs/action"}
_DEADLINE = {"deadline": _DURATION, "onTimeout": _NAME}

_HTTP = {"url": _NAME, "method": _NAME, "headers": _SCALARS, "query": _OBJECT, "json": {}}
_USER_TASK = {"prompt": _TEXT, "assignee": _TEXT, "form": _OBJECT, **_DEADLINE}
_FOR_EACH = {"in": _NAME, "as": _NAME, "concurrency": _COUNT, "collect": _NAME}
_RETRY = {
    "attempts": _COUNT,
    "delay": _DURATION,
    "backoff": {"type": "number", "minimum": 1},
    "maxDelay": _DURATION,
    "jitter": {"type": ["number", "boolean"], "minimum": 0, "maximum": 1},
    "on": _CODES,
}
_GATEWAY = {
    "name": _TEXT,
    "expression": _CONDITION,
    "onTrue": _NAME,
    "onFalse": _NAME,
    "cases": _list(_record({"when": _CONDITION, "next": _NAME}, "when", "next")),
    "default": _NAME,
}

ACTIONS = {
    "handler": _about("A Python function to call.", _NAME),
    "command": _about("A program and its arguments, run without a shell.", _list(_SCALAR)),
    "shell": _about("A bash script. It is no template: pass values in env.", _NAME),
    "http": _about("A request to send.", _record(_HTTP, "url")),
    "set": _about("Variables to set.", _OBJECT),
    "parallel": _about("Branches to run at once.", _list({"anyOf": [_TASK, _list(_TASK)]})),
    "call": _about("The process to run as a child: key, or key@version.", _NAME),
    "userTask": _about("A question that waits for `liteproc complete`.", _record(_USER_TASK)),
    "waitFor": _about("A signal to wait for.", _record({"signal": _NAME, **_DEADLINE}, "signal")),
    "sleep": _about("How long to wait.", _DURATION),
}
_SETTINGS = {
    "description": _TEXT,
    "localVariables": _about("Settings of this task alone.", _OBJECT),
    "env": _about("Environment variables to add.", _SCALARS),
    "cwd": _about("The working folder, from that of the definition.", _NAME),
    "stdin": _about("The program's standard input.", {}),
    "input": _about("The child's variables.", {"type": ["object", "string"]}),
    "output": _about(
        "The variable that keeps the output, or {json: true} to merge it.",
        {"anyOf": [_NAME, _record({"json": {"const": True}}, "json")]},
    ),
    "noOfRetries": _about("How often to try again.", {"type": "integer", "minimum": 0}),
    "retry": _about("When and how often to try, counting the first attempt.", _record(_RETRY, "attempts")),
    "timeout": _about("How long one attempt may take.", _DURATION),
    "rateLimit": _about("How often it may start, as in 20/s.", _NAME),
    "onCrash": _about("What to do if it started and its result is unknown.", {"enum": ["ask"]}),
}
_FLOW = {
    "name": _NAME,
    "executionOrder": _about("Lower numbers run earlier.", {"type": "number"}),
    "mandatoryVariables": _about("Variables that it cannot start without.", _list(_NAME, 0)),
    "outputs": _about("Variables that it promises to set.", _list(_NAME, 0)),
    "forEach": _about("Repeats the action for each element of a list.", _record(_FOR_EACH, "in")),
    "exclusiveGateway": _about("Chooses what runs next.", _record(_GATEWAY)),
    "nextTask": _about("A task, _end, _fail or _compensate.", _NAME),
    "onError": _about(
        "Where to go when the last attempt has failed.",
        {"anyOf": [_NAME, _list(_record({"code": _CODES, "next": _NAME}, "next"))]},
    ),
    "compensate": _about("The action that undoes this task.", _ASIDE),
}
_PROCESS = {
    "$schema": _TEXT,
    "key": _about("The name that it is run by.", _NAME),
    "version": _about("The highest version of a key is the default.", {"type": ["number", "string"]}),
    "name": _TEXT,
    "id": {"type": ["string", "integer"]},
    "description": _TEXT,
    "async": _about("Has no effect.", {"type": "boolean"}),
    "initiatorRoles": _about("Has no effect.", {"type": ["array", "string"]}),
    "serviceTasks": _list(_TASK),
    "inputSchema": _about("The JSON Schema of a run's input.", _OBJECT),
    "secrets": _about(
        "Values that are read for each attempt and never stored.",
        {"type": "object", "additionalProperties": _record({"env": _NAME, "file": _NAME})},
    ),
    "overlap": _about(
        "Allows one run at a time for each value of the key.",
        _record({"key": _TEXT, "policy": {"enum": ["skip", "wait"]}}),
    ),
    "onFailure": _about("An action to take when a run fails.", _ASIDE),
    "maxSteps": _about("The number of steps after which a run fails.", _COUNT),
}

SCHEMA = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "title": "liteproc process",
    **_record(_PROCESS, "key", "serviceTasks"),
    "$defs": {"task": _record(_FLOW | ACTIONS | _SETTINGS, "name"), "action": _record(ACTIONS | _SETTINGS)},
}
