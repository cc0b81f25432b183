"""References, maps and pipes. Expected values of functions are JavaScript's."""

import copy
import json
import math
import random
from pathlib import Path
from types import SimpleNamespace

import pytest

from liteproc.errors import EvaluationError, spell_place
from liteproc.pipes import MISSING, Compiler, functions, strictly_equal, to_text

VECTORS = Path(__file__).with_name("vectors") / "pipes.jsonl"
NOW = 1930844708250
UNDEFINED = "{@symbol.undefined}"


def resolve(path):
    if path[:3] != ["t1", "output", "data"]:
        raise EvaluationError(f'no activity "{path[0]}".')
    return lambda context: context.data, path[3:]


COMPILER = Compiler(resolve, lambda place, message: pytest.fail(message))


def context(data):
    return SimpleNamespace(data=data, now=NOW, random=lambda: 0.25)


def ref(path):
    return f"{{t1.output.data.{path}}}"


def pipe(*rows):
    return {"@pipe": list(rows)}


def evaluate(node, **data):
    return COMPILER.value(node, ())(context(data))


def call(name, *arguments):
    return evaluate(pipe(list(arguments), [f"{{@{name}}}"]) if arguments else f"{{@{name}}}")


def faults(node, method="value"):
    found = {}
    compiler = Compiler(resolve, lambda place, message: found.update({spell_place(place): message}))
    getattr(compiler, method)(node, ("maps",))
    return found


def test_vectors():
    cases = [json.loads(line) for line in VECTORS.read_text("utf-8").splitlines()]
    assert len(cases) > 300
    for case in cases:
        data = copy.deepcopy(case["data"])
        result, expected = evaluate(pipe(*case["pipe"]), **data), case["value"]
        if isinstance(expected, float) and "{@math." in str(case["pipe"]):
            assert result == pytest.approx(expected, rel=1e-12), case
        else:
            assert json.dumps(result) == json.dumps(expected), case
        assert data == case["data"]


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("array.length", [[1, 2]], 2),
        ("array.lastIndexOf", [[8, 9, 8], 8], 2),
        ("array.lastIndexOf", [[8, 9, 8], 8, UNDEFINED], 0),
        ("array.lastIndexOf", [[8, 9, 8], 8, -4], -1),
        ("array.splice", [[1, 2, 3], 1], [2, 3]),
        ("array.splice", [[1, 2, 3], 1, UNDEFINED], []),
        ("array.sort", [["\uff5e", "😀", None]], [None, "😀", "\uff5e"]),
        ("array.pop", [[]], MISSING),
        ("array.get", [[1], "00"], MISSING),
        ("number.add", ["4", 5], "045"),
        ("number.add", [[1, [2]], 3], 6),
        ("number.multiply", [[2, 3], 4], 24),
        ("number.divide", [1, 0], None),
        ("number.pow", [2, 60], 1152921504606847000),
        ("number.pow", [-8, 0.5], None),
        ("number.toFixed", [-0.0001, 2], "-0.00"),
        ("number.toPrecision", [99.99, 2], "1.0e+2"),
        ("number.toExponential", [0, 2], "0.00e+0"),
        ("number.parseInt", [1e-7], 1),
        ("number.parseInt", ["9" * 5000], None),
        ("math.cbrt", [27], 3),
        ("math.ceil", [-0.5], 0),
        ("math.random", [], 0.25),
        ("unary.positive", ["1_0"], None),
        ("unary.positive", ["٣"], None),
        ("date.now", [], NOW),
        ("symbol.date", [], "2031-03-09T17:45:08.250Z"),
        ("date.UTC", [2030], 1893456000000),
        ("date.setHours", [NOW, 0], 1930783508250),
        ("date.getHours", ["2031-03-09T17:45:00+05:30"], 12),
        ("date.toISOString", [8.64e15], "+275760-09-13T00:00:00.000Z"),
        ("date.parse", ["Sun, 09 Mar 2031 17:45:08 GMT"], NOW - 250),
        ("date.parse", ["3/9/2031, 5:45:08 PM"], NOW - 250),
        ("date.parse", ["2031-13-01"], None),
        ("date.fromISOString", ["soon"], None),
        ("json.stringify", [{"a": 1, "b": {"a": 2, "c": 3}}, ["b", "a"]], '{"b":{"a":2},"a":1}'),
        ("json.stringify", [UNDEFINED], MISSING),
        ("string.split", ["a,b,c", ",", 2], ["a", "b"]),
        ("string.padStart", ["😀", 3], " 😀"),
        ("string.charAt", ["😀"], "\ufffd"),
        ("string.trim", ["\ufeffx\x85"], "x\x85"),
        ("string.replace", ["abc", "b", "$`$'$1"], "aac$1c"),
        ("string.search", ["a\n", "a$"], -1),
        ("string.search", ["٣3", r"\d"], 1),
        ("string.search", ["😀a a", r"[^\s\w]a"], 1),
        ("string.search", ["b a{e}", "a{e}"], 2),
    ],
)
def test_function(name, arguments, expected):
    assert repr(call(name, *arguments)) == repr(expected)


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("string.trim", [UNDEFINED], "{@string.trim}: expected text, but got a missing value"),
        ("array.join", [None], "expected a list, but got null"),
        ("number.toFixed", ["3"], "expected a number, but got text"),
        ("number.toFixed", [3, 101], "from 0 to 100"),
        ("json.parse", ["NaN"], "not JSON"),
        ("date.getDay", ["soon"], "not a date"),
        ("date.toLocaleString", [0, "de-DE"], 'the only locale is "en-US"'),
        ("string.search", ["a", "("], "not a regular expression"),
        ("string.search", ["a", "[."], "not a regular expression"),
        ("string.search", ["a", "^*"], "not a regular expression"),
        ("string.repeat", ["ab", 1e15], "limit"),
        ("string.padStart", ["a", 1e15], "limit"),
        ("string.split", ["a" * 3_000_000, ""], "limit"),
        ("string.replace", ["a" * 100_000, "a", "$'" * 100_000], "limit"),
        ("array.join", [[0] * 100_000, "-" * 100_000], "limit"),
        ("json.parse", ["[" * 500_000], "nested"),
        ("json.parse", ["[" * 300 + "]" * 300], "nested"),
        ("json.parse", ["[" + "[]," * 2_000_000 + "0]"], "limit"),
        ("string.search", ["a", "((a{999}){999}){999}"], "limit"),
        ("string.search", ["a" * 60 + "!", r"^(a|aa)+\1$"], "limit"),
    ],
)
def test_function_throws(name, arguments, message):
    with pytest.raises(EvaluationError) as caught:
        call(name, *arguments)
    assert message in str(caught.value)


def test_functions_take_any_arguments_and_alter_none():
    chance = random.Random(1)
    pool = [
        0,
        -1,
        2.5,
        1e308,
        10**400,
        math.nan,
        -math.inf,
        "",
        "a😀",
        "2031-03-09",
        "\\",
        None,
        True,
        MISSING,
    ]
    pool += [[], [2, [1, None]], [["k", 1]], {"1": 1, "a": {}}]
    before = repr(pool)
    for domain in functions.DOMAINS:
        for name in functions.table(domain):
            for count in (1, 2, 3, 4):
                cells = [ref(f"x.{at}") for at in range(count)]
                value = COMPILER.value(pipe(cells, [f"{{@{domain}.{name}}}"]), ())
                for _ in range(15):
                    try:
                        result = value(context({"x": chance.choices(pool, k=count)}))
                    except EvaluationError:
                        continue
                    assert (
                        result is MISSING or json.dumps(result, allow_nan=False, ensure_ascii=False).encode()
                    )
    assert repr(pool) == before


@pytest.mark.parametrize(
    ("seed", "function"), [("x" * 1000, "{@string.concat}"), (["x" * 1000], "{@array.concat}")]
)
def test_doubling_is_stopped(seed, function):
    with pytest.raises(EvaluationError, match="limit"):
        evaluate(pipe([seed], *[pipe([function]), pipe([function]), [function]] * 60))


@pytest.mark.parametrize(
    "function", ["json.stringify", "array.join", "array.sort", "number.add", "array.reverse"]
)
def test_shared_structure_counts_in_full(function):
    shared = [1] * 100
    for _ in range(10):
        shared = [shared] * 100
    with pytest.raises(EvaluationError, match="limit"):
        call(function, shared)


def test_one_allowance_covers_a_whole_map():
    large = pipe(["x", 30_000_000], ["{@string.repeat}"])
    value = COMPILER.value([large] * 4, ())
    assert len(value(None)) == len(value(None)) == 4
    with pytest.raises(EvaluationError, match="add up"):
        evaluate([large] * 5)


def test_references():
    data = {"list": [{"a": None}], "text": "😀", "big": 2**64 + 1, "first name": "Ada", "box": {"length": 7}}
    expected = {
        "list.0.a": None,
        "list.length": 1,
        "text.length": 2,
        "box.length": 7,
        "big": 2**64 + 1,
        "first name": "Ada",
        **dict.fromkeys(["list.1", "list.-1", "list.0.a.b", "big.length", "no.where"], MISSING),
    }
    assert {path: evaluate(ref(path), **data) for path in expected} == expected


@pytest.mark.parametrize("text", ["", "{}", '{"a.b": 1}', "{2,3}", f"{ref('a')} {ref('a')}", f"{ref('a')}\n"])
def test_other_text_is_literal(text):
    assert evaluate(text, a=1) == text


def test_maps_give_plain_json():
    node = {
        "gone": ref("no"),
        "list": [ref("no"), {"x": ref("x")}],
        7: "{@symbol.NaN}",
        "n": 1e3,
        "null": None,
    }
    assert json.dumps(evaluate(node, x=1)) == '{"list": [null, {"x": 1}], "7": null, "n": 1000, "null": null}'


def test_list_cells_are_not_looked_into():
    assert evaluate(pipe([[ref("x")]]), x=1) == [ref("x")]


def test_operands_stay_raw():
    assert math.isnan(COMPILER.operand(pipe([1, 0], ["{@number.divide}"]), ())(None))
    assert repr(COMPILER.operand(pipe([6, 3], ["{@number.divide}"]), ())(None)) == "2"
    assert not strictly_equal(COMPILER.operand("{@symbol.date}", ())(context({})), "2031-03-09T17:45:08.250Z")


def test_strict_equality_and_text():
    values = [1, "1", True, None, MISSING, 0, False, ""]
    assert all(strictly_equal(a, b) == (a is b) for a in values for b in values)
    assert strictly_equal(1, 1.0)
    assert not strictly_equal(values, values)
    assert [to_text(value) for value in (2.0, None, MISSING, [True, None])] == [
        "2",
        "null",
        "undefined",
        "true,",
    ]


def test_sub_pipes():
    name = pipe(["{@string.split}", 0], ["{@array.get}"])
    host = pipe(pipe(["{@string.split}", 1], ["{@array.get}"]), ["{@string.toUpperCase}"])
    assert evaluate(pipe(["a@b", "@"], host, pipe(["/"]), name, ["{@string.concat}"])) == "B/a"
    assert evaluate(pipe(pipe([5]), pipe([3]), ["{@number.subtract}", 10], ["{@number.multiply}"])) == 20
    assert evaluate(pipe(["a@b", "@"], host, name)) == "a"


def test_job_maps_merge_leaf_by_leaf():
    earlier = {"a": {"kept": 1, "old": {"x": 1}, "stays": 2}, "n": 1, "text": "t", "other": 0}
    snapshot = copy.deepcopy(earlier)
    maps = {
        "a": {"old": ref("other"), "stays": ref("no"), "new": {"deep": ""}},
        "n": None,
        "was": ref("n"),
        "text": {"list": [ref("n")]},
        "unborn": {"leaf": ref("no"), "empty": {}},
    }
    assert COMPILER.job_maps(maps, ())(context(earlier), earlier) == {
        "a": {"kept": 1, "old": 0, "stays": 2, "new": {"deep": ""}},
        "n": None,
        "was": 1,
        "text": {"list": [1]},
    }
    assert earlier == snapshot


def test_every_fault_is_reported_in_its_place():
    found = faults(
        {
            "a": pipe(
                ["{t2.output}"], ["{@string.uppercase}"], ["{@array.map}"], ["{@object.freeze}"], [1], []
            ),
            "b": ["{t1..data}", "{@math.add}"],
            "c": {"@pipe": "x", "also": 1},
        }
    )
    expected = {
        "maps.a.@pipe[0][0]": 'no activity "t2"',
        "maps.a.@pipe[1][0]": 'Did you mean "string.toUpperCase"?',
        "maps.a.@pipe[2][0]": "needs a callback",
        "maps.a.@pipe[3][0]": "reflection",
        "maps.a.@pipe[4][0]": "must start with a function",
        "maps.a.@pipe[5]": "one or more cells",
        "maps.b[0]": "empty part",
        "maps.b[1]": 'Did you mean "number.add"?',
        "maps.c.also": "beside",
        "maps.c.@pipe": "list of rows",
    }
    assert found.keys() == expected.keys()
    for place, words in expected.items():
        assert words in found[place]
    assert "must be an object" in faults(ref("x"), "job_maps")["maps"]
