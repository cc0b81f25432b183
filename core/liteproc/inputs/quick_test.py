"""The quick test passes valid values of everyday schemas without loading jsonschema.

It never passes a value that jsonschema refuses. Each keyword here is decided exactly, so that `not`, `oneOf`
and `if` can rely on a no; anything else leaves the whole value undecided.
"""

import operator
import re
from collections.abc import Callable
from typing import Any

from liteproc.inputs.pointers import local_target
from liteproc.inputs.values import JSON_TYPES

type Test = Callable[[Any], object]

_LATEST = "https://json-schema.org/draft/2020-12/schema"
_DRAFT_7 = "http://json-schema.org/draft-07/schema"
_NUMBERS = (int, float)
_WITHOUT_A_TEST = {
    *("title", "description", "default", "examples", "format", "deprecated", "readOnly", "writeOnly"),
    *("$comment", "$defs", "definitions"),
    *("then", "else"),  # Tested with "if".
}
_SIZES: dict[str, tuple[type, Callable[[Any, Any], bool]]] = {
    "minLength": (str, operator.ge),
    "maxLength": (str, operator.le),
    "minItems": (list, operator.ge),
    "maxItems": (list, operator.le),
    "minProperties": (dict, operator.ge),
    "maxProperties": (dict, operator.le),
}
_BEYOND = {
    "minimum": operator.lt,
    "maximum": operator.gt,
    "exclusiveMinimum": operator.le,
    "exclusiveMaximum": operator.ge,
}


class _Undecided(Exception):
    """Only jsonschema can tell."""


class QuickTest:
    def __init__(self, root: Any) -> None:
        self._root = root
        self._dialect = str(root.get("$schema", _LATEST) if isinstance(root, dict) else _LATEST).rstrip("#")
        self._tests: dict[int, Test] = {}
        self._test = self._test_for(root) if self._dialect in (_LATEST, _DRAFT_7) else _undecided

    def passes(self, value: Any) -> bool:
        try:
            return bool(self._test(value))
        except _Undecided, RecursionError:
            return False

    def _test_for(self, schema: Any) -> Test:
        """Make a test that works out its steps on first meeting each type, so unused parts cost nothing."""
        if isinstance(schema, bool):
            return lambda _: schema
        if id(schema) in self._tests:
            return self._tests[id(schema)]
        steps_by_type: dict[type, list[Test]] = {}

        def test(value: Any) -> bool:
            steps = steps_by_type.get(type(value))
            if steps is None:
                steps = steps_by_type[type(value)] = self._steps(schema, type(value))
            for step in steps:  # noqa: SIM110 (all() takes twice as long)
                if not step(value):
                    return False
            return True

        self._tests[id(schema)] = test
        return test

    def _steps(self, schema: Any, kind: type) -> list[Test]:
        if kind not in JSON_TYPES or not isinstance(schema, dict):
            return [_undecided]
        if self._dialect == _DRAFT_7 and (
            "dependentRequired" in schema or ("$ref" in schema and len(schema) > 1)
        ):
            return [_undecided]  # That draft ignores the first, and whatever stands beside the second.
        steps = (
            self._step(keyword, schema, kind)
            for keyword in schema
            if keyword not in _WITHOUT_A_TEST
            and not keyword.startswith("x-")
            and not (schema is self._root and keyword in ("$schema", "$id"))
        )
        return [step for step in steps if step]

    def _step(self, keyword: str, schema: dict[str, Any], kind: type) -> Test | None:
        """Return the keyword's test for values of this Python type, or None if they all pass."""
        rule = schema[keyword]
        match keyword:
            case "type":
                return _type_step([rule] if isinstance(rule, str) else rule, kind)
            case "enum" | "const":
                return _choice_step(rule if keyword == "enum" else [rule], kind)
            case _ if keyword in _SIZES:
                sized, within = _SIZES[keyword]
                return (lambda value: within(len(value), rule)) if kind is sized else None
            case _ if keyword in _BEYOND:
                beyond = _BEYOND[keyword]
                return (lambda value: not beyond(value, rule)) if kind in _NUMBERS else None
            case "pattern":
                return re.compile(rule).search if kind is str else None
            case "items" | "uniqueItems":
                return self._list_step(keyword, schema) if kind is list else None
            case "required" | "dependentRequired" | "propertyNames" | "properties" | "patternProperties":
                return self._object_step(keyword, schema) if kind is dict else None
            case "additionalProperties":
                return self._additional_step(schema) if kind is dict else None
        return self._logic_step(keyword, schema)

    def _list_step(self, keyword: str, schema: dict[str, Any]) -> Test | None:
        if keyword == "uniqueItems":
            return _all_different if schema[keyword] else None
        if "prefixItems" in schema:
            return _undecided
        test = self._test_for(schema[keyword])
        return lambda items: all(map(test, items))

    def _object_step(self, keyword: str, schema: dict[str, Any]) -> Test:
        rule = schema[keyword]
        if keyword == "required":
            return frozenset(rule).issubset
        if keyword == "dependentRequired":
            return lambda fields: all(
                other in fields for name in rule if name in fields for other in rule[name]
            )
        if keyword == "propertyNames":
            test = self._test_for(rule)
            return lambda fields: all(map(test, fields))
        tests = {name: self._test_for(part) for name, part in rule.items()}
        if keyword == "patternProperties":
            return lambda fields: all(
                tests[pattern](fields[name])
                for pattern in tests
                for name in fields
                if re.search(pattern, name)
            )

        def test_properties(fields: dict[str, Any]) -> bool:
            for name, value in fields.items():  # noqa: SIM110
                if name in tests and not tests[name](value):
                    return False
            return True

        return test_properties

    def _additional_step(self, schema: dict[str, Any]) -> Test:
        test = self._test_for(schema["additionalProperties"])
        named = frozenset(schema.get("properties", ()))
        patterns = "|".join(schema.get("patternProperties", ()))
        return lambda fields: (
            named.issuperset(fields)
            or all(
                test(fields[name])
                for name in fields.keys() - named
                if not (patterns and re.search(patterns, name))
            )
        )

    def _logic_step(self, keyword: str, schema: dict[str, Any]) -> Test:
        rule = schema[keyword]
        match keyword:
            case "$ref":
                return self._test_for(local_target(self._root, rule))
            case "not":
                test = self._test_for(rule)
                return lambda value: not test(value)
            case "if":
                test, then, otherwise = (
                    self._test_for(schema.get(key, True)) for key in ("if", "then", "else")
                )
                return lambda value: then(value) if test(value) else otherwise(value)
            case "allOf" | "anyOf" | "oneOf":
                tests = [self._test_for(part) for part in rule]
                if keyword == "oneOf":
                    return lambda value: sum(bool(test(value)) for test in tests) == 1
                enough = all if keyword == "allOf" else any
                return lambda value: enough(test(value) for test in tests)
        return _undecided


def _type_step(names: list[str], kind: type) -> Test | None:
    if JSON_TYPES[kind] in names or (kind is int and "number" in names):
        return None
    return float.is_integer if kind is float and "integer" in names else lambda _: False


def _choice_step(choices: list[Any], kind: type) -> Test:
    if kind in (list, dict):
        return _undecided if any(isinstance(choice, list | dict) for choice in choices) else lambda _: False
    # To Python, but not to JSON Schema, true equals 1.
    comparable = _NUMBERS if kind in _NUMBERS else (kind,)
    return {choice for choice in choices if type(choice) in comparable}.__contains__


def _all_different(items: list[Any]) -> bool:
    if not all(type(item) in (str, int) for item in items):
        raise _Undecided
    return len(set(items)) == len(items)


def _undecided(_: Any) -> bool:
    raise _Undecided
