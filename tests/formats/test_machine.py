import random
import subprocess
import sys
from pathlib import Path

import pytest

from liteproc.formats import format_of
from liteproc.graph import Handler, Secret
from liteproc.inputs.documents import Document, parse, read
from liteproc.inputs.schemas import schema_faults

MACHINE = format_of("machine")
PROCESSES = Path(__file__).parents[2] / "processes"
EXAMPLES = [file for name in ("microwave", "bank", "shop") for file in (PROCESSES / name).glob("*.yaml")]
EXAMPLES = [file for file in EXAMPLES if len(file.suffixes) == 1]

DOOR = """\
key: door
states:
  Shut: {event: Close, from: [_start, Open]}
  Open: {event: Push, from: Shut}
"""


def compiled(text):
    faults = []
    graphs = MACHINE.compile(parse(text.encode(), "m.yaml"), faults)
    return graphs[0] if graphs else None, list(map(str, faults))


def example(name):
    return MACHINE.compile(read(PROCESSES / name), None)[0]


def moves(graph, state):
    return [(edge.label, edge.target) for edge in graph.nodes[state].edges]


@pytest.mark.parametrize("file", EXAMPLES, ids=lambda file: file.stem)
def test_examples_have_no_faults(file):
    faults, document = [], MACHINE.prepare(read(file))
    [graph] = MACHINE.compile(document, faults)
    assert faults == []
    assert MACHINE.offers(document.value) == [(graph.key, graph.version)] == [(file.stem, 1)]


def test_states_become_nodes_and_subtypes_share_an_edge():
    account = example("bank/account.yaml")
    assert (account.flow, account.start, account.max_steps) == ("signal", "_start", 10_000)
    assert account.nodes["_start"].action is None
    assert account.nodes["Created"].action == Handler("openAccount")
    assert account.nodes["Created"].description == "The balance is 0."
    assert moves(account, "Changed") == [("ChangeBalance", "Changed"), ("Transfer", "Transferred")]
    assert account.nodes["Created"].edges[0].events == {"ChangeBalance", "Deposit", "Withdrawal"}
    assert (account.machine.tags, account.machine.metric) == (("owner",), "balance")


def test_a_subtype_has_the_schemas_of_its_supertypes():
    deposit = example("bank/account.yaml").machine.events["Deposit"]
    accepted = [
        not any(schema.mismatches(data) for schema in deposit) for data in ({"amount": 1}, {"amount": 0}, {})
    ]
    assert accepted == [True, False, False]


def test_initial_replaces_start():
    microwave = example("microwave/microwave.yaml")
    assert microwave.start == "Ready to Cook"
    assert "_start" not in microwave.nodes
    assert microwave.machine.events.keys() == {"ButtonPressed", "DoorOpened", "DoorClosed", "TimerTimesOut"}


def test_any_is_every_state_but_start_unless_a_state_has_that_name():
    graph, faults = compiled(DOOR + "  Gone: {event: Burn, from: any}")
    assert faults == []
    assert [name for name in graph.nodes if ("Burn", "Gone") in moves(graph, name)] == [
        "Shut",
        "Open",
        "Gone",
    ]
    graph, faults = compiled(DOOR + "  any: {event: Ask, from: Open}\n  Gone: {event: Burn, from: any}")
    assert [name for name in graph.nodes if ("Burn", "Gone") in moves(graph, name)] == ["any"]


def test_version_description_and_secrets():
    graph, faults = compiled(DOOR + "version: 3\ndescription: Oak\nsecrets: {PIN: {env: DOOR_PIN}}\nx-by: me")
    assert (graph.version, graph.description, faults) == (3, "Oak", [])
    assert graph.secrets == {"PIN": Secret(env="DOOR_PIN")}


@pytest.mark.parametrize(
    ("event", "events", "creation"),
    [
        ("Create", "{}", "Create"),
        ("Create", "{Create: {schema: {properties: {a: {type: string}}}}}", "Create"),
        ("Create", "{Create: {schema: {required: [a]}}}", None),
        ("Create", "{Create: {schema: {minProperties: 1}}}", None),
        ("Create", "{Create: {extends: Named}, Named: {schema: {required: [a]}}}", None),
        ("Make", "{Create: {extends: Make}}", "Create"),
        ("Make", "{}", None),
    ],
)
def test_creation_is_implicit_if_create_needs_no_data(event, events, creation):
    graph, faults = compiled(f"key: m\nevents: {events}\nstates: {{New: {{event: {event}, from: _start}}}}")
    assert (graph.machine.implicit_creation, faults) == (creation, [])


@pytest.mark.parametrize(
    ("addition", "fault"),
    [
        ("  Ajar: {event: Tap, from: [Opne]}", '5: states.Ajar.from: no state "Opne". Did you mean "Open"?'),
        ("  Ajar: {event: Tap, from: Ajar}", '5: states.Ajar: unreachable from "_start"'),
        ("  Ajar: {event: Tap}", '5: states.Ajar.event: needs the field "from"'),
        ("  Ajar: {event: Tap, from: Open, handlr: x}", 'Did you mean "handler"?'),
        ("  Ajar: {event: Push, from: any}", '5: states.Ajar.from: ambiguous: in "Shut", the event "Push"'),
        ("  _start: {event: Tap, from: Open}", "Rename this state"),
        ("initial: Shut", '3: states.Shut.from: entities start in "Shut"'),
        ("events: {Slam: {extends: Clos}}", 'no event "Clos". Did you mean "Close"?'),
        ("events: {Push: {extends: Push}}", 'cannot extend itself: "Push" → "Push"'),
        ("events: {A: {extends: B}, B: {extends: C}, C: {extends: B}}", 'itself: "B" → "C" → "B"'),
        ("events: {Push: {schema: {type: strng}}}", "5: events.Push.schema.type: expected"),
        ("events: {Push: {schema: {$ref: '#/nowhere'}}}", "leads nowhere"),
        ("events: {Psuh: {}}", "warning: events.Psuh: no state is entered by this event"),
        ("secrets: {PIN: {env: A, file: b}}", "only one of"),
    ],
)
def test_each_mistake_is_one_fault(addition, fault):
    graph, [found] = compiled(DOOR + addition)
    assert fault in found
    assert graph.key == "door"


def test_a_machine_needs_a_beginning():
    assert "no entity can begin" in compiled(DOOR.replace("_start, ", ""))[1][0]
    assert compiled(DOOR.replace("_start, ", "") + "initial: shut")[1] == [
        'm.yaml:5: initial: no state "shut". Did you mean "Shut"?'
    ]


def test_a_subtype_beside_its_supertype_only_warns():
    graph, [fault] = compiled(DOOR + "  Broken: {event: Kick, from: Shut}\nevents: {Kick: {extends: Push}}")
    assert 'warning: states.Broken.from: ambiguous: in "Shut", the event "Kick"' in fault
    assert moves(graph, "Shut") == [("Push", "Open"), ("Kick", "Broken")]


def test_faults_of_shape_and_of_meaning_come_in_one_pass():
    graph, faults = compiled(
        DOOR + "  A: {event: 1, from: Open, handler: a}\n  B: {event: Tap, from: [A, Nowhere]}\nindexes: 7"
    )
    assert sorted(fault.split(": ")[1] for fault in faults) == ["indexes", "states.A.event", "states.B.from"]
    assert graph.nodes["A"].action == Handler("a")


def test_any_damage_is_a_fault_and_never_an_exception():
    chance, junk = random.Random(6), [None, 1, True, "", "any", "_start", [], [[]], {}, {"a": {"b": 1}}]
    for _ in range(150):
        value = part = read(PROCESSES / "bank/account.yaml").value
        while isinstance(part[name := chance.choice(list(part))], dict) and chance.random() < 0.7:
            part = part[name]
        part[name] = chance.choice(junk)
        faults = []
        graphs = MACHINE.compile(Document("m", value), faults)
        assert faults or MACHINE.offers(value) == [(graphs[0].key, graphs[0].version)]


def test_the_schema_is_a_schema():
    assert schema_faults(MACHINE.schema()) == []


def test_a_sound_document_compiles_without_jsonschema():
    script = (
        "import sys; from liteproc.formats import machine; from liteproc.inputs.documents import read\n"
        "for file in sys.argv[1:]: machine.compile(read(file), None)\n"
        "sys.exit('jsonschema' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script, *EXAMPLES]).returncode == 0
