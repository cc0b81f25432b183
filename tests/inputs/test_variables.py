import pytest

from liteproc.errors import InputError
from liteproc.inputs.variables import parse_assignments, read_variables


@pytest.mark.parametrize(
    ("text", "kind", "value"),
    [
        *[
            (text, None, text)
            for text in ["1.10", "12e45", "007", "-0", "NaN", "True", "", "{oops", " 1", "1e999"]
        ],
        ("12", None, 12),
        ("1.5", None, 1.5),
        ("null", None, None),
        ('"12"', None, "12"),
        ('{"a": [1.10]}', None, {"a": [1.1]}),
        ("12", "string", "12"),
        ("007", "integer", 7),
        ("3.0", "integer", 3),
        ("1.10", "number", 1.1),
        ("TRUE", "boolean", True),
        ("[1]", "array", [1]),
        ("null", ["integer", "null"], None),
        ("12", ["string", "null"], "12"),
        ("12", ["string", "number"], 12),
    ],
)
def test_text_is_typed(text, kind, value):
    schema = kind and {"properties": {"x": {"type": kind}}}
    assert repr(parse_assignments([f"x={text}"], schema)["x"]) == repr(value)


def test_assignments_follow_the_schema():
    schema = {
        "$ref": "#/$defs/order",
        "$defs": {
            "zip": {"enum": ["10", "20"]},
            "order": {
                "properties": {
                    "zip": {"$ref": "#/$defs/zip"},
                    "price": {"anyOf": [{"type": "number"}, {"type": "null"}]},
                }
            },
        },
    }
    pairs = ["zip=10", "price=1.10", "url=a=b", "n=1", "n=2"]
    assert parse_assignments(pairs, schema) == {"zip": "10", "price": 1.1, "url": "a=b", "n": 2}


@pytest.mark.parametrize(
    ("pair", "message"),
    [
        ("qty", "--var qty: expected name=value"),
        ("=1", "expected name=value"),
        ("qty=1,234", "--var qty: expected a whole number.*thousands"),
        ("qty=1.000", "whole number"),
        ("qty=1.23457E+11", "whole number"),
        ('x={"a":1,"a":2}', "duplicate key"),
        ("x=\udce9", "not UTF-8"),
    ],
)
def test_bad_assignments(pair, message):
    with pytest.raises(InputError, match=message):
        parse_assignments([pair], {"properties": {"qty": {"type": "integer"}}})


def test_a_variables_file_holds_an_object(tmp_path):
    path = tmp_path / "vars.yaml"
    path.write_text("country: NO")
    assert read_variables(path) == {"country": "NO"}
    path.write_text("a=1")
    with pytest.raises(InputError, match=r"vars.yaml:1: variables are an object"):
        read_variables(path)
