import random
import socket

import pytest
from jsonschema.validators import validator_for

from liteproc.inputs.quick_test import QuickTest
from liteproc.inputs.schemas import Schema, schema_faults

PAYMENT = {
    "oneOf": [
        {"type": "string"},
        {"type": "object", "properties": {"by": {"const": "card"}, "last4": {"pattern": "^[0-9]{4}$"}}},
        {"type": "object", "properties": {"by": {"const": "cash"}}, "required": ["till"]},
    ]
}


@pytest.mark.parametrize(
    ("schema", "value", "expected"),
    [
        (
            {"items": {"type": "integer"}},
            [1, 2.0, "3"],
            [((2,), 'expected a whole number, got "3". Remove its quotes')],
        ),
        ({"required": ["a", "b"]}, {}, [((), 'the field "a" is missing'), ((), 'the field "b" is missing')]),
        (
            {"properties": {"handler": {}}, "patternProperties": {"^x-": {}}, "additionalProperties": False},
            {"handlr": 1, "x-a": 1},
            [(("handlr",), 'unknown field "handlr". Did you mean "handler"?')],
        ),
        (
            {"enum": ["ask", "redo"]},
            "Ask",
            [((), 'expected "ask" or "redo", got "Ask". Did you mean "ask"?')],
        ),
        ({"maxLength": 2}, "abc", [((), "expected at most 2 characters, got 3")]),
        ({"type": "null"}, "\x1b" + "x" * 999, [((), f'expected null, got "\\u001b{"x" * 52}…')]),
        ({"propertyNames": {"minLength": 1}}, {"": 1}, [(("",), "not a valid name: must not be empty")]),
        ({"anyOf": [{"required": ["a"]}, {"required": ["b"]}]}, {}, [((), 'needs "a" or "b"')]),
        (PAYMENT, [], [((), "expected text or an object, got []")]),
        (PAYMENT, {"by": "cash"}, [((), 'the field "till" is missing')]),
        (PAYMENT, {"by": "iou"}, [(("by",), 'expected "card" or "cash", got "iou"')]),
        (
            PAYMENT,
            {"by": "card", "last4": "1"},
            [(("last4",), 'expected text that matches ^[0-9]{4}$, got "1"')],
        ),
    ],
)
def test_mismatches_are_placed_and_in_plain_words(schema, value, expected):
    assert Schema(schema).mismatches(value) == expected


@pytest.mark.parametrize(
    ("schema", "place", "cause"),
    [
        ({"properties": {"a": {"type": "strng"}}}, ("properties", "a", "type"), 'Did you mean "string"'),
        ({"required": True}, ("required",), "expected a list"),
        ({"pattern": "("}, ("pattern",), "regular expression"),
        ({"items": {"$ref": "#/$defs/gone"}}, ("items", "$ref"), "leads nowhere"),
        ({"required": ["a"], "$ref": "#/required"}, ("$ref",), "not a schema"),
        ({"$ref": "#"}, (), "circular"),
        (3, (), "expected an object"),
    ],
)
def test_faults_of_a_schema(schema, place, cause):
    [(found, message)] = schema_faults(schema)
    assert (found, cause in message) == (place, True), message


def test_a_recursive_schema_is_valid():
    tree = {"type": "array", "items": {"$ref": "#"}}
    assert schema_faults(tree) == []
    assert Schema(tree).mismatches([[[1]]]) == [((0, 0, 0), "expected a list, got 1")]


def test_remote_references_are_never_fetched():
    with socket.create_server(("127.0.0.1", 0)) as server:
        schema = {"$ref": f"http://127.0.0.1:{server.getsockname()[1]}/schema.json"}
        assert "never fetched" in schema_faults(schema)[0][1]
        assert "cannot be checked" in Schema(schema).mismatches(1)[0][1]
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


SCALARS = [None, True, False, 0, 1, 1.0, 2.5, -1, "", "a", "ab", "b\n", "1"]
TYPES = ["string", "integer", "number", "boolean", "array", "object", "null"]
NAMES = ["a", "b", "ab"]


def any_value(chance, depth=2):
    kind = chance.randrange(4) if depth else 0
    if kind < 2:
        return chance.choice(SCALARS)
    members = {name: any_value(chance, depth - 1) for name in chance.sample(NAMES, chance.randrange(4))}
    return members if kind == 2 else list(members.values())


def any_schema(chance, depth, refs):
    if not depth or chance.random() < 0.1:
        return chance.choice([True, False, {"type": chance.choice(TYPES)}])

    def part():
        return any_schema(chance, depth - 1, refs)

    makers = {
        "type": lambda: chance.sample(TYPES, chance.randint(1, 4)),
        "enum": lambda: [any_value(chance, 1) for _ in range(4)],
        "const": lambda: any_value(chance, 1),
        "pattern": lambda: chance.choice(["^a", "b$"]),
        "required": lambda: chance.sample(NAMES, chance.randrange(3)),
        "dependentRequired": lambda: {"a": ["b"]},
        "uniqueItems": lambda: chance.random() < 0.8,
        "properties": lambda: {name: part() for name in chance.sample(NAMES, 2)},
        "patternProperties": lambda: {"^a": part()},
        "multipleOf": lambda: 2,
    }
    makers |= dict.fromkeys(
        ["items", "additionalProperties", "propertyNames", "not", "if", "then", "else"], part
    )
    makers |= dict.fromkeys(["allOf", "anyOf", "oneOf", "prefixItems"], lambda: [part(), part()])
    for bound in ("imum", "Length", "Items", "Properties"):
        makers |= dict.fromkeys([f"min{bound}", f"max{bound}"], lambda: chance.randrange(3))
    makers |= dict.fromkeys(["exclusiveMinimum", "exclusiveMaximum"], lambda: chance.randrange(3))
    if refs:
        makers["$ref"] = lambda: "#/definitions/shared"
    return {keyword: makers[keyword]() for keyword in chance.sample(list(makers), chance.randint(1, 4))}


@pytest.mark.parametrize(
    "dialect", ["https://json-schema.org/draft/2020-12/schema", "http://json-schema.org/draft-07/schema#"]
)
def test_the_quick_test_never_passes_what_jsonschema_refuses(dialect):
    valid = passed = 0
    for seed in range(600):
        chance = random.Random(seed)
        shared = any_schema(chance, 2, refs=False)
        source = {
            "$schema": dialect,
            "definitions": {"shared": shared},
            "allOf": [any_schema(chance, 3, True)],
        }
        judge, quick, schema = validator_for(source)(source), QuickTest(source), Schema(source)
        for value in (any_value(chance) for _ in range(12)):
            verdict = judge.is_valid(value)
            assert (not schema.mismatches(value)) == verdict, f"replay with seed {seed}"
            valid += verdict
            passed += quick.passes(value)
    assert passed > valid / 2
