"""Compiling graph apps, and what is found wrong with them."""

import copy
import json
import random
import subprocess
import sys
from pathlib import Path

import pytest

from liteproc.catalog import Catalog
from liteproc.errors import DocumentError
from liteproc.formats import app
from liteproc.inputs.documents import Document, parse, read
from liteproc.inputs.schemas import Schema, schema_faults

TESTS = Path(__file__).parents[1]
APPS = [*sorted(TESTS.glob("vectors/apps/*/app.yaml")), TESTS.parent / "processes/approval/approval.yaml"]
HEAD = """\
app:
  id: shop
  graphs:
    - subscribes: shop.buy
      activities:
        t: {type: trigger}
"""
TO_A = "      transitions: {t: [{to: a}]}\n"


def compiled(document):
    faults = []
    return app.compile(app.prepare(document), faults), faults


def faults_in(text):
    return compiled(parse(text.encode(), "app.yaml"))[1]


def with_activity(activity, rest=TO_A):
    return f"{HEAD}        a: {activity}\n{rest}"


@pytest.mark.parametrize("path", APPS, ids=lambda path: path.parent.name)
def test_sound_apps_have_no_faults_and_offer_their_graphs(path):
    graphs, faults = compiled(read(path))
    assert faults == []
    assert app.offers(app.prepare(read(path)).value) == [(graph.key, graph.version) for graph in graphs]
    assert Schema(app.schema()).mismatches(read(path).value) == [], "editors see the file with its $refs"


def test_the_schema_is_a_schema():
    assert schema_faults(json.loads(json.dumps(app.schema()))) == []


@pytest.mark.parametrize(
    ("activity", "message"),
    [
        ("{type: wroker}", 'Did you mean "worker"?'),
        ("{title: No type}", 'the field "type" is missing'),
        ("{type: worker}", 'needs a "topic"'),
        ("{type: trigger}", "a graph has one trigger"),
        ("{type: iterate, topic: x}", 'needs "items"'),
        ("{type: iterate, topic: x, items: [], concurrency: 0}", "at least 1"),
        ("{type: emit, topic: $stats x}", "liteproc's own"),
        ("{type: activity, sleep: soon}", "not a duration"),
        ("{type: activity, sleep: -1}", "never negative"),
        ("{type: worker, topic: x, retry: {503: 2}}", "expected a list"),
        ("{type: worker, topic: x, input: {maps: {'@pipe': [[1]]}}}", "must be an object"),
        ("{type: worker, topic: x, output: {schema: {type: thing}}}", '"thing"'),
        ("{type: activity, job: {maps: {x: '{tt.output.data.x}'}}}", 'no activity "tt". Did you mean "t"?'),
        ("{type: activity, job: {maps: {x: {'@pipe': [[1], ['{@math.abz}']]}}}}", "math.abs"),
        ("{type: activity, job: {maps: {x: {'@pipe': [[[]], ['{@array.map}']]}}}}", "array.map"),
        ("{type: activity, stats: {measures: [{measure: sum, target: price}]}}", "is a reference"),
        ("{type: activity, stats: {measures: [{measure: mean, target: '{t.input.data.x}'}]}}", '"avg"'),
    ],
)
def test_a_faulty_activity_is_reported_on_its_line(activity, message):
    [fault] = faults_in(with_activity(activity))
    assert (fault.line, fault.warning) == (7, False)
    assert message in fault.message


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ("transitions: {t: [{to: a}, {to: aa}]}", 'no activity "aa" in this graph. Did you mean "a"?'),
        ("transitions: {t: [{to: a}], b: [{to: a}]}", 'no activity "b"'),
        ("transitions: {t: [{to: a}], a: [{to: a}]}", 'closes a cycle, "a" → "a"'),
        ("transitions: {t: [{to: a}], a: [{to: t}]}", "closes a cycle"),
        ("transitions: {t: [{to: a, conditions: {gate: xor}}]}", '"and" or "or"'),
        ("transitions: {t: [{to: a, conditions: {match: [{expected: 1}]}}]}", '"actual" is missing'),
        ("hooks: {x: [{to: b}]}\n" + TO_A, 'no activity "b"'),
        ("hooks: {x: [{to: t}]}\n" + TO_A, "cannot wait for a signal"),
        ("expire: -5\n" + TO_A, "at least -1"),
    ],
)
def test_faulty_connections_are_reported_on_their_line(rest, message):
    [fault] = faults_in(with_activity("{type: activity}", f"      {rest}"))
    assert (fault.line, fault.warning) == (8, False)
    assert message in fault.message


@pytest.mark.parametrize(
    ("activity", "rest", "message"),
    [
        ("{type: activity, slep: 1}", TO_A, 'Did you mean "sleep"?'),
        ("{type: worker, topic: x, sleep: 1}", TO_A, "ignored unless the type is activity"),
        ("{type: activity, stats: {id: x}}", TO_A, "only a trigger"),
        ("{type: activity, job: {maps: {x: '{t.ouput.data.x}'}}}", TO_A, 'Did you mean "output"?'),
        ("{type: activity}", "", "never runs"),
        ("{type: activity}", "      transitions: {t: [{to: a, code: 404}]}", 'under "conditions"'),
        ("{type: activity}", TO_A + "      hooks: {x: [{to: a}, {to: a}]}", "first rule"),
        ("{type: activity}", TO_A + "      hooks: {x: [{to: a}], y: [{to: a}]}", "hooked twice"),
        (
            "{type: activity}",
            "      transitions: {t: [{to: a, conditions: {match: [{expected: '{t.input}', actual: 1}]}}]}",
            "is a literal",
        ),
        (
            "{type: activity, job: {maps: {x: '{u.output.data.x}'}}}",
            TO_A + "    - {subscribes: other, activities: {u: {type: trigger}}}",
            'in another graph, "other"',
        ),
    ],
)
def test_what_the_original_passes_over_is_a_warning(activity, rest, message):
    [fault] = faults_in(with_activity(activity, rest))
    assert fault.warning
    assert message in fault.message


def test_known_but_ignored_keys_and_blank_fields_are_quiet():
    activity = "{type: job, title: A, telemetry: {x: 1}, input: , output: {maps: {}}, job: {200: {maps: {}}}}"
    assert faults_in(with_activity(activity, TO_A + "      hooks:\n")) == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("app: {id: shop}", "no graphs"),
        ("app: {id: shop, graphs: [{subscribes: x, activities: {a: {type: activity}}}]}", "no trigger"),
        (HEAD + "    - {subscribes: other, activities: {t: {type: trigger}}}", "unique in an app"),
        (HEAD + "    - {subscribes: shop.buy, activities: {u: {type: trigger}}}", "another graph subscribes"),
    ],
)
def test_faults_of_the_whole_app(text, message):
    [fault] = faults_in(text)
    assert message in fault.message
    assert not fault.warning


def test_all_faults_come_in_one_pass_with_the_graph_for_later_checks():
    text = HEAD + (
        "        a: {type: worker, topic: pay, retry: yes}\n"
        "        b: {type: activity, job: {maps: {x: '{nobody.output.data}'}}}\n"
        "      transitions: {t: [{to: a}, {to: b}, {to: c}]}\n"
    )
    [graph], faults = compiled(parse(text.encode(), "app.yaml"))
    assert [fault.line for fault in faults] == [7, 8, 9]
    assert graph.nodes["a"].action.name == "pay"
    assert graph.reachable("t") == {"t", "a", "b"}


def test_a_fault_behind_a_ref_names_its_own_file_once(tmp_path):
    (tmp_path / "maps.yaml").write_text("shared:\n  x: '{nobody.output.data}'\n")
    use = "{type: activity, job: {maps: {$ref: 'maps.yaml#/shared'}}}"
    rest = f"        b: {use}\n      transitions: {{t: [{{to: a}}, {{to: b}}]}}"
    (tmp_path / "app.yaml").write_text(with_activity(use, rest))
    [fault] = compiled(read(tmp_path / "app.yaml"))[1]
    assert (Path(fault.file).name, fault.line) == ("maps.yaml", 2)
    (tmp_path / "maps.yaml").write_text("shared: {$ref: '#/shared'}\n")
    with pytest.raises(DocumentError, match=r"maps\.yaml:1: .*circular"):
        compiled(read(tmp_path / "app.yaml"))


def test_graphs_may_stand_beside_the_app_and_numbers_become_text():
    text = """
        app: {id: 7, version: 2}
        graphs:
          - subscribes: x
            expire: 1.5
            activities: {1: {type: trigger}, 2: {type: worker, subtype: pay}}
            transitions: {1: [{to: 2}]}
          - {subscribes: y, expire: -1, activities: {3: {type: trigger}}}
    """
    [first, second], faults = compiled(parse(text.encode(), "app.yaml"))
    assert faults == []
    assert (first.key_space, first.version, first.reachable("1")) == ("7", "2", {"1", "2"})
    assert (first.keep_ms, second.keep_ms) == (1500, None)


def test_conditions_are_spelled_for_reading():
    [graph], _ = compiled(read(TESTS / "vectors/apps/parcel-rates/app.yaml"))
    light, _, by_hand, _ = graph.nodes["parcel"].edges
    assert light.when.text == "number.lte(parcel.output.data.kg, 2) == true"
    assert (light.label, by_hand.label) == ("number.lte(kg, 2)", 'fragile or contents == "liquid"')


def spots(value):
    if isinstance(value, dict | list):
        for key, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield value, key
            yield from spots(child)


@pytest.mark.parametrize("path", APPS, ids=lambda path: path.parent.name)
def test_a_wrong_value_anywhere_gives_faults_and_no_crash(path):
    sound, chance = app.prepare(read(path)).value, random.Random(path.parent.name)
    junk = [None, True, -1, 10**400, 1.5, "", "x", "{x.y}", [], [None], [[]], {}, {"@pipe": 1}, {"to": []}]
    faulty = 0
    for _ in range(60):
        value, faults = copy.deepcopy(sound), []
        parent, key = chance.choice(list(spots(value)))
        parent[key] = chance.choice(junk)
        graphs = app.compile(Document("app.yaml", value), faults)
        assert {(graph.key, graph.version) for graph in graphs} <= set(app.offers(value))
        assert all(graph.reachable(graph.start) <= graph.nodes.keys() for graph in graphs)
        faulty += bool(faults)
    assert faulty > 10


def test_a_stored_app_compiles_without_the_costly_libraries():
    script = """
import json, sys
from liteproc.formats import app
from liteproc.inputs.documents import Document
assert len(app.compile(Document("stored", json.load(sys.stdin)), None)) == 2
assert not {"jsonschema", "yaml"} & sys.modules.keys()
"""
    stored = json.dumps(app.prepare(read(APPS[-1])).value)
    subprocess.run([sys.executable, "-c", script], input=stored, text=True, check=True)


@pytest.mark.parametrize("activity", ["{type: await, topic: shop.pay}", "{type: worker, topic: shop.pay}"])
def test_a_topic_that_nothing_serves_is_reported_on_its_line(activity, tmp_path):
    (tmp_path / "app.yaml").write_text(with_activity(activity))
    [fault] = Catalog([tmp_path]).validate()
    assert (fault.line, fault.warning) == (7, False)
    assert "shop.pay" in fault.message


def test_the_app_in_the_manual_is_sound():
    manual = (TESTS.parent / "docs/graph-apps.md").read_text()
    assert faults_in(manual.split("```yaml\n")[1].split("```")[0]) == []
