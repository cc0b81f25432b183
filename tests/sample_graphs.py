"""Definitions for the tests of diagrams and stubs: one with every feature, and names that mean trouble."""

import json
from pathlib import Path

from liteproc.formats import format_of
from liteproc.inputs.documents import parse, read

PROCESSES = Path(__file__).parents[1] / "processes"

AWKWARD = [
    'say "hi"',
    "it's [a] (b) {c}",
    "C:\\New\\G \\",
    "<b>x</b> & &amp;",
    "<html><i>y",
    "end",
    "Initial",
    "a --> b | c; %% d",
    "`*x*` _y_ $$z$$ #35; fa:fa-car",
    "direction LR",
    "1. first",
    "注文を受ける",
    "e\u0301tape שלום",
    '"""',
]

EVERYTHING = """
key: loan
inputSchema:
  required: [amount]
  properties: {amount: {type: integer}, papers: {type: array, items: {type: string}}}
onFailure: {command: [mail, ops]}
serviceTasks:
  - name: check
    handler: checkRequest
    description: Looks the request over.
    outputs: [valid]
    exclusiveGateway: {name: is valid, expression: valid, onTrue: assess, onFalse: pendingQueue}
  - name: assess
    parallel:
      - {name: background, call: kyc}
      - - {name: credit, http: {url: 'https://example.com/score'}, retry: {attempts: 3}, timeout: 30s}
        - {name: score, set: {score: 700}}
    onError: _fail
  - name: decide
    exclusiveGateway:
      cases: [{when: score > 800, next: reserve}, {when: score > 600, next: approve}]
      default: _fail
  - name: approve
    userTask: {assignee: risk, deadline: 48h, onTimeout: remind}
    nextTask: reserve
  - {name: remind, sleep: 1h, nextTask: approve}
  - name: reserve
    handler: reserve
    mandatoryVariables: [iban]
    compensate: {handler: release}
  - {name: file, command: [lp, '{{ paper }}'], forEach: {in: papers, as: paper}}
  - name: pay
    handler: pay
    onCrash: ask
    onError: [{code: 402, next: _compensate}]
  - {name: settle, waitFor: {signal: settled}}
"""


def compiled(kind, source):
    """Compile a path, YAML text or plain data, which must have no errors."""
    if isinstance(source, Path):
        document = read(source)
    else:
        document = parse((source if isinstance(source, str) else json.dumps(source)).encode(), "sample")
    faults, format = [], format_of(kind)
    graphs = format.compile(format.prepare(document), faults)
    assert [str(fault) for fault in faults if not fault.warning] == []
    return graphs


def chain(names):
    """A machine in which each name is a state, its event, its handler and its documentation."""
    states = {
        name: {"event": name, "from": [before], "handler": name, "documentation": name}
        for before, name in zip(["_start", *names], names, strict=False)
    }
    return compiled("machine", {"key": 'a "chain" <1>', "states": states})[0]
