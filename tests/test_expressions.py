import copy
import json
import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from liteproc.errors import EvaluationError
from liteproc.expressions import Expression
from liteproc.expressions.functions import FUNCTIONS
from liteproc.expressions.methods import METHODS

LINES = (Path(__file__).parent / "vectors/expressions.jsonl").read_text().splitlines()
VECTORS = [json.loads(line) for line in LINES]

# Spring has an answer for these rare vectors, and our rules make them errors.
REFUSED = {
    "'ref-' + outboundVariables['id'] == 'ref-null'",
    "-inboundVariables['delta'] ^ 2 < 0",
    "outboundVariables['offset'] % 3 == -1",
    "outboundVariables['drift'] % 2 == 1",
}

NAMES = {
    "n": 7,
    "nothing": None,
    "word": "Hello",
    "tags": ["a", "b"],
    "order": {"id": 1, "items": [{"sku": "A", "qty": 2}, {"sku": "B", "qty": 5, "gift": True}], "a b": 3},
    "stock": {"A": 0, "B": 4},
    "empty": {},
    "$run": {"id": "r1"},
    "$secrets": {"TOKEN": "hunter2" * 20},
}


@pytest.mark.parametrize("vector", VECTORS, ids=lambda vector: vector["expression"])
def test_vector(vector):
    inbound, outbound = vector["inbound"], vector["outbound"]
    names = inbound | outbound | {"inboundVariables": inbound, "outboundVariables": outbound}
    expression = Expression(vector["expression"])
    if vector.get("error") or (vector["tier"] == "rare" and expression.text in REFUSED):
        with pytest.raises(EvaluationError):
            expression.test(names)
    else:
        assert expression.test(names) is vector["value"]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("$run.id", "r1"),
        ("[true] == [1]", False),
        ("1 in [true]", False),
        ("{'a': {1.0}} == {'a': [1]}", True),
        ("empty == {} and [] == {} and stock != {}", True),
        ("order.get('x', {}).get('y')", None),
        ("{:}", {}),
        ("(1,) + (2, 3) + ()", [1, 2, 3]),
        ("-2 ** 2", -4),
        ("(-2) ^ 2", 4),
        ("2 ** -1", 0.5),
        ("0x1F + 10L + 1_000 + .5 + 1e-1d", 1041.6),
        ("n > 1 ?.5 : 1", 0.5),
        ("'' ?: 'none'", "none"),
        ("nothing?.[0]", None),
        ("n is not None and n between {1, 7}", True),
        ("word[1:3] + word[::-1] + word[-1]", "elolleHo"),
        ("'-' * 3", "---"),
        ("order.items.?[gift == true].![sku]", ["B"]),
        ("order.items.?[qty < n].size()", 2),
        ("order.items.^[qty > 9]", None),
        ("order.items.?[sku in ['A']].![['qty']]", [2]),
        ("tags.?[startsWith('b')]", ["b"]),
        ("stock.?[value > 0]", {"B": 4}),
        ("stock.![key]", ["A", "B"]),
        ("[k for k, v in stock.items() if v > 0]", ["B"]),
        ("[a + b for a in tags for b in tags if a != b]", ["ab", "ba"]),
        ("[n for n in [1]] + [n]", [1, 7]),
        ("(t.upper() for t in tags)", ["A", "B"]),
        ("any(x > 1 for x in [2, null])", True),
        ("all(y > 1 for x in [[2, 0], null] for y in x)", False),
        ("sum(item.qty for item in order.items)", 7),
        ("sum(item.qty > 1 for item in order.items)", 2),
        ("max([], default=0) + min(3, 2) + round(2.567, 1)", 4.6),
        ("sorted(tags, reverse=true)", ["b", "a"]),
        ("T(java.lang.Math).round(2.5) + round(2.5)", 5),
        ("str(true) + true.toString() + str(tags)", 'Truetrue["a","b"]'),
        ("', '.join(tags)", "a, b"),
        ("'a,,'.split(',', -1) + ' a b '.split()", ["a", "", "", "a", "b"]),
        ("word.startswith(('x', 'He'))", True),
        ("word.compareTo('Help')", -4),
        ("word.replaceAll('(l+)', '[$1]')", "He[ll]o"),
        ("'7'.zfill(3) + word.charAt(0) + word.substring(3)", "007Hlo"),
        ("[tags.indexOf('b'), tags.indexOf('z'), word.lastIndexOf('l')]", [1, -1, 3]),
        (r"'é' matches '\p{L}' and not 'é' matches '\w'", True),
        ("word matches '(?i)hello'", True),
    ],
)
def test_value(text, value):
    assert json.dumps(Expression(text).evaluate(NAMES)) == json.dumps(value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "expected a value"),
        ("n >", "column 4: expected a value"),
        ("n = 1", "column 3: an expression cannot change"),
        ("n; n", "only one expression"),
        ("word == 'a", "never closed"),
        ("tags.clear()", "would change"),
        ("lenn(tags)", 'Did you mean "len"'),
        ("word.startWith('a')", "Did you mean"),
        ("word.trim(1)", "does not take"),
        ("word.__class__", "out of reach"),
        ("T(Runtime).getRuntime()", "no function"),
        ("-n ^ 2", "ambiguous"),
        ("{a: 1}", "ambiguous"),
        ("n is 7", "Write =="),
        ("word.split('.')", "as a pattern"),
        ("word matches '('", "malformed"),
        ("word matches '((a{999}){999}){999}'", "repeats too much"),
        ("word matches '" + "(" * 30 + "a" + ")+" * 30 + "'", "repeats too much"),
        ("word matches '(a{999})(?i){0000000000999}'", "repeats too much"),
        ("word matches '(?R)'", "unsupported"),
        ("word matches '[a-z&&[^b]]'", "unsupported"),
        ("1e999", "not a number"),
        ("(" * 999 + "1" + ")" * 999, "nest at most"),
        ("!" * 999 + "true", "nest at most"),
        ("1" + "+1" * 999, "chain at most"),
        ("1" * 200_000, "at most 100,000"),
    ],
    ids=lambda value: value[:30],
)
def test_refused_without_data(text, message):
    with pytest.raises(EvaluationError, match=message):
        Expression(text).check()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("wrod", 'Did you mean "word"'),
        ("order.items.?[qtty > 1]", 'Did you mean "qty"'),
        ("order.total > 1", "Null here: order.total"),
        ("order.customer.name", r"Write \?\."),
        ("tags.size", r"Write size\(\)"),
        ("tags[2]", "out of range"),
        ("tags[true]", "cannot read"),
        ("word.substring(2, 9)", "out of range"),
        ("n and true", "true or false"),
        ("true + 1", "a number"),
        ("'12' * 2", "a number"),
        ("max([1, 'a'])", "cannot order"),
        ("'a,'.split(',')", "Java drops"),
        ("n / 0", "division by zero"),
        ("float('nan')", "a number"),
        ("1e308 * 10", "too large"),
        ("(-8) ** 0.5", "fractional"),
        ("round(1, -10 ** 9)", "too large"),
        ("int('9' + 'x'.repeat(99999).replace('x', '9'))", "whole number"),
        ("'a' * 10 ** 10", "steps"),
        ("[0] * 10 ** 9", "steps"),
        ("word.ljust(10 ** 10)", "steps"),
        ("('a' * 10 ** 5).replace('a', 'b' * 10 ** 5)", "steps"),
        ("('a' * 10 ** 5).join(['b'] * 10 ** 5)", "steps"),
        ("['a' * 10 ** 6] * 10 ** 4", "steps"),
        ("str(['a' * 10 ** 6] * 10 ** 4)", "steps"),
        ("[any(true for b in rows) for rows in [[0] * 10 ** 5] for a in rows]", "steps"),
        ("('a' * 60 + '!') matches '(a|aa)+'", "too long"),
    ],
)
def test_refused_with_data(text, message):
    expression = Expression(text)
    expression.check()
    with pytest.raises(EvaluationError, match=message) as raised:
        expression.evaluate(NAMES)
    assert len(str(raised.value)) < 400


def test_no_part_of_a_secret_is_shown():
    expression = Expression("int($secrets.TOKEN.upper()) > n")
    with pytest.raises(EvaluationError) as raised:
        expression.evaluate(NAMES)
    assert "hunter" not in str(raised.value).lower()
    assert expression.explain(NAMES) == {"n": 7}


def test_a_million_rows_are_within_budget():
    rows = [{"qty": 2}] * 1_000_000
    assert Expression("sum(row.qty for row in rows)").evaluate({"rows": rows}) == 2_000_000


def test_reads():
    expression = Expression(
        "order['items'][0].qty + stock.get('A', n) + order?.id > n"
        " and any(t == word for t in tags) and rows.?[qty > #root.cap].isEmpty()"
    )
    assert expression.reads() == [
        ("order", "items", 0, "qty"),
        ("stock", "A"),
        ("n",),
        ("order", "id"),
        ("tags",),
        ("word",),
        ("rows",),
        ("qty",),
        ("cap",),
    ]
    assert expression.required_names() == {"order", "stock", "n", "tags", "word", "rows", "cap"}


def test_explain_leaves_out_what_cannot_be_read():
    expression = Expression("order['a b'] > 1 or order.total == null or tags[9] == missing")
    assert expression.explain(NAMES) == {"order['a b']": 3, "order.total": None}


def test_threads_share_an_expression():
    expression = Expression("sum(x * n for x in rows)")
    with ThreadPoolExecutor(4) as pool:
        totals = pool.map(lambda n: expression.evaluate({"n": n, "rows": [1] * 5000}), range(16))
    assert list(totals) == [n * 5000 for n in range(16)]


def test_any_expression_gives_json_or_an_evaluation_error():
    seeded = random.Random(1)
    atoms = ["n", "nothing", "word", "tags", "order", "stock", "0", "-1", "2.5", "true", "''", "'('", "{}"]
    operators = ["+", "*", "/", "%", "**", "==", "<", "in", "matches", "between", "?:", "and", ",", "?", "]"]
    methods = sorted({name for table in METHODS.values() for name in table})

    def make(depth):
        if not depth:
            return seeded.choice(atoms)
        a, b = make(depth - 1), make(seeded.randrange(depth))
        arguments = ", ".join(seeded.choices(atoms, k=seeded.randrange(3)))
        return seeded.choice(
            [
                f"({a} {seeded.choice(operators)} {b})",
                f"({a}).{seeded.choice(methods)}({arguments})",
                f"{seeded.choice(list(FUNCTIONS))}({a}, {arguments})",
                f"{a}{seeded.choice(['', '.?', '.!', '.^', '.$'])}[{b}]",
                f"[{a} for n in {b}]",
            ]
        )

    names = copy.deepcopy(NAMES)
    answered = 0
    for _ in range(4000):
        text = make(seeded.choice([1, 1, 2]))
        try:
            value = Expression(text).evaluate(names)
        except EvaluationError:
            continue
        answered += 1
        assert json.loads(json.dumps(value, allow_nan=False)) == value, text
    assert answered > 200
    assert names == NAMES
