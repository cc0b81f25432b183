"""What is said about processes that are wrong."""

import copy
import random

import pytest

from liteproc.errors import spell_place
from liteproc.formats import process
from liteproc.inputs.documents import Document, parse
from process_documents import faults_of, process_of


def task(name="a", **fields):
    return {"name": name, "handler": "h", **fields}


def fork(yes, no):
    return {"expression": "x", "onTrue": yes, "onFalse": no}


ONE_TASK = [
    ({"handlr": "h"}, "handlr", 'Did you mean "handler"'),
    ({}, "", "does nothing"),
    (task(command=["ls"]), "command", "one thing"),
    (task(env={}), "env", "only applies to command or shell"),
    (task(output="x"), "output", "only applies"),
    ({"set": {}, "timeout": 1}, "timeout", "only applies"),
    (task(retry={"attempts": 2}, noOfRetries=1), "noOfRetries", "already"),
    (task(retry={"delay": 1}), "retry", '"attempts" is missing'),
    (task(retry={"attempts": 2, "delay": "soon"}), "retry.delay", "not a duration"),
    (task(timeout="{{ t }}"), "timeout", "cannot be a template"),
    (task(timeout=0), "timeout", "no time"),
    (task(rateLimit="fast"), "rateLimit", "not a rate"),
    (task(nextTask="end"), "nextTask", 'Did you mean "_end"'),
    (task(nextTask="a"), "", "no way to the end"),
    (task(name="_END"), "name", "taken"),
    (task(nextTask="_end", exclusiveGateway=fork("_end", "_fail")), "nextTask", "gateway decides"),
    (
        task(exclusiveGateway={"expression": "x", "onTrue": "_end"}),
        "exclusiveGateway",
        '"onFalse" is missing',
    ),
    (
        task(exclusiveGateway=fork("a", "_end") | {"expression": "x = 1"}),
        "exclusiveGateway.expression",
        "x = 1",
    ),
    (task(onError=[{"next": "_fail"}, {"code": 1, "next": "_end"}]), "onError[0]", "Put it last"),
    (task(localVariables={"a": "{{ localVariables.b }}", "b": 1}), "localVariables.a", "itself"),
    (task(compensate={"parallel": [task("b")]}), "compensate.parallel", "no branches"),
    ({"command": "ls -l"}, "command", "expected a list"),
    ({"command": ["ls", "{{ a"]}, "command[1]", "no closing"),
    ({"command": ["ls", "{{ $secrets.KEY }}"]}, "command[1]", "only in"),
    ({"command": ["ls", "{{ $todya }}"]}, "command[1]", 'Did you mean "$today"'),
    ({"command": ["ls"], "env": {"K": "{{ $secrets.KEI }}"}}, "env.K", 'Did you mean "KEY"'),
    (
        {"set": {"k": "{{ localVariables.k }}"}, "localVariables": {"k": "{{ $secrets.KEY }}"}},
        "set.k",
        "secret",
    ),
    ({"waitFor": {"signal": "s", "onTimeout": "_fail"}}, "waitFor.onTimeout", "deadline"),
    ({"userTask": {"form": {"required": 3}}}, "userTask.form.required", "expected a list"),
    ({"call": "p", "output": {"json": True}}, "output", "merged anyway"),
]


@pytest.mark.parametrize(("fields", "place", "words"), ONE_TASK)
def test_one_mistake_is_one_fault(fields, place, words):
    [fault] = faults_of(process_of({"name": "a", **fields}, secrets={"KEY": {"env": "KEY"}}))
    assert spell_place(fault.place) == f"serviceTasks[0].{place}".removesuffix(".")
    assert words in fault.message and not fault.warning


@pytest.mark.parametrize(
    ("tasks", "words"),
    [
        ([task(), task("A")], "taken by serviceTasks[0]"),
        ([task(nextTask="_end"), task("b")], '"b" is unreachable'),
        ([task(nextTask="packing"), task("packingService")], 'Did you mean "packingService"'),
        ([task(executionOrder=1), task("b")], "all of them or none"),
        ([task(executionOrder=1), task("b", executionOrder=1)], '"parallel"'),
        ([task(exclusiveGateway=fork("b", "c")), task("b"), task("c")], 'alternative to "b". Add "nextTask"'),
        ([task(onError="b"), task("b")], 'alternative to "a"'),
        ([{"name": "p", "parallel": [task(nextTask="b")]}, task("b")], "no jump leaves"),
        ([task("b", onError="a"), {"name": "p", "parallel": [task()]}], "no jump enters"),
        ([{"name": "p", "parallel": [task()], "nextTask": "p"}], "no way to the end"),
    ],
)
def test_faults_of_flow(tasks, words):
    [fault] = faults_of(process_of(*tasks))
    assert words in fault.message and not fault.warning


def test_a_jump_back_leaves_the_order_clear():
    assert faults_of(process_of(task(), task("b"), task("c", exclusiveGateway=fork("b", "_end")))) == []


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"shell": "echo {{ name }}"}, "no template"),
        ({"call": "p", "forEach": {"in": "rows"}}, "whole list"),
        (task(nextTask="pendingQueue"), "can only wait"),
        ({"set": {"a": "{{ inboundVariable.b }}"}}, 'Did you mean "inboundVariables"'),
        ({"set": {"a": "{{ localVariables.limt }}"}, "localVariables": {"limit": 1}}, 'Did you mean "limit"'),
    ],
)
def test_warnings(fields, words):
    [fault] = faults_of(process_of({"name": "a", **fields}))
    assert words in fault.message and fault.warning


def test_all_faults_come_at_once_with_their_lines():
    text = b"""key: p
verison: 2
x-owner: me
serviceTasks:
  - handler: h
    noOfRetries: many
  - name: b
    exclusiveGateway:
      cases:
        - {when: "a >", next: nowhere}
        - {when: ok}
  - {name: c, handler: h}
"""
    faults = []
    [graph] = process.compile(parse(text, "p.yaml"), faults)
    assert sorted(fault.line for fault in faults) == [2, 5, 6, 10, 10, 11, 12]
    assert len(graph.nodes) == 3


EVERYTHING = process_of(
    task(retry={"attempts": 2, "on": [1], "delay": 1}, onError=[{"code": 1, "next": "_fail"}], outputs=["x"]),
    {"name": "b", "parallel": [task("c", forEach={"in": "x"}), [{"name": "d", "sleep": "1s"}]], "timeout": 9},
    {"name": "e", "http": {"url": "u", "headers": {"a": "{{ $secrets.K }}"}}, "output": {"json": True}},
    {"name": "f", "userTask": {"form": {"required": ["y"]}, "deadline": 1, "onTimeout": "_end"}},
    {"name": "g", "waitFor": {"signal": "s"}, "compensate": {"command": ["x"], "env": {"A": 1}}},
    {"name": "h", "set": {"z": "{{ y }}"}, "exclusiveGateway": fork("i", "a"), "mandatoryVariables": ["x"]},
    {
        "name": "i",
        "call": "p",
        "exclusiveGateway": {"cases": [{"when": "z", "next": "a"}], "default": "_end"},
    },
    secrets={"K": {"env": "K"}},
    inputSchema={"properties": {"q": {}}, "required": ["q"]},
    overlap={"key": "{{ q }}"},
    onFailure={"shell": "true"},
)


@pytest.mark.parametrize("seed", range(4))
def test_mangled_processes_get_faults_or_compile(seed):
    assert faults_of(EVERYTHING) == []
    dice = random.Random(seed)
    junk = [None, True, -1, 1.5, 10**30, "", "a", "{{", [], {}, [[]], [{}], {"name": 1}, ["x", None]]
    for _ in range(40):
        value = copy.deepcopy(EVERYTHING)
        for _ in range(3):
            parts = [value]
            for part in parts:
                members = part.values() if isinstance(part, dict) else part
                parts += [member for member in members if isinstance(member, dict | list) and member]
            part = dice.choice(parts)
            key = dice.choice(list(part) if isinstance(part, dict) else range(len(part)))
            if dice.random() < 0.3:
                del part[key]
            else:
                part[key] = copy.deepcopy(dice.choice(junk))
        before = copy.deepcopy(value)
        assert faults_of(value) or process.compile(Document("p.json", value), None)
        assert value == before
