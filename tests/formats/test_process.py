"""What sound processes compile to."""

import json
import subprocess
import sys

import pytest

from liteproc.errors import EvaluationError
from liteproc.formats import process
from liteproc.graph import END, PENDING, Call, ErrorRoute, Handler, Parallel, Retry, Secret
from liteproc.inputs.documents import Document
from liteproc.inputs.schemas import schema_faults
from process_documents import ORDER, compiled, faults_of


def node(**fields):
    return compiled({"name": "it", **fields}).nodes["it"]


def targets(graph):
    return {name: [edge.target for edge in node.edges] for name, node in graph.nodes.items()}


def test_a_process_in_the_original_style_has_no_faults():
    assert faults_of(ORDER) == []
    [graph] = process.compile(Document("order.json", ORDER), None)
    assert (graph.key, graph.version, graph.start) == ("order", 1, "check")
    assert targets(graph) == {"check": ["pack", PENDING], "pack": [END]}
    check = graph.nodes["check"]
    assert (check.gateway, [edge.label for edge in check.edges]) == ("is it paid", ["true", "false"])
    assert check.edges[0].when.test({"outboundVariables": {"status": "PAID"}})


def test_the_schema_is_a_valid_one():
    assert schema_faults(process.schema()) == []


def test_a_vouched_process_loads_no_checker():
    code = f"""
import sys
from liteproc.formats import process
from liteproc.inputs.documents import parse
process.compile(parse({json.dumps(ORDER).encode()!r}, "order.json"), None)
print([name for name in ("jsonschema", "yaml", "difflib", "liteproc.analysis") if name in sys.modules])
"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[]\n"


@pytest.mark.parametrize(("written", "version"), [(2, 2), ("2", 2), (2.0, 2), ("1.10", "1.10"), (1.5, "1.5")])
def test_versions(written, version):
    assert compiled({"name": "a", "handler": "h"}, version=written).version == version


def test_execution_order_outranks_the_list():
    graph = compiled(*({"name": f"t{n}", "handler": "h", "executionOrder": n} for n in (30, 4, 10)))
    assert (graph.start, targets(graph)) == ("t4", {"t4": ["t10"], "t10": ["t30"], "t30": [END]})


def test_alternatives_share_a_number_and_go_on_to_the_next():
    gateway = {"expression": "big", "onTrue": "TRUCK", "onFalse": "bike"}
    graph = compiled(
        {"name": "choose", "executionOrder": 1, "exclusiveGateway": gateway},
        {"name": "truck", "executionOrder": 2, "handler": "h"},
        {"name": "bike", "executionOrder": 2, "handler": "h"},
        {"name": "bill", "executionOrder": 3, "handler": "h"},
    )
    assert targets(graph) == {"choose": ["truck", "bike"], "truck": ["bill"], "bike": ["bill"], "bill": [END]}


def test_a_task_can_take_the_name_of_the_queue():
    graph = compiled({"name": "a", "handler": "h", "nextTask": PENDING}, {"name": "PendingQueue", "sleep": 1})
    assert targets(graph)["a"] == ["PendingQueue"]


def test_cases_without_a_default_have_no_open_edge():
    cases = [{"when": "{{ n > 1 }}", "next": "_END"}, {"when": True, "next": "_fail"}]
    edges = node(exclusiveGateway={"cases": cases}).edges
    assert [(edge.target, edge.when.text) for edge in edges] == [(END, "n > 1"), ("_fail", "true")]


def test_branches_are_nodes_that_end_on_their_own():
    branches = [{"name": "a", "handler": "h"}, [{"name": "b", "handler": "h"}, {"name": "c", "handler": "h"}]]
    graph = compiled({"name": "both", "parallel": branches}, {"name": "last", "handler": "h"})
    assert graph.nodes["both"].action == Parallel(("a", "b"))
    assert targets(graph) == {"both": ["last"], "a": [END], "b": ["c"], "c": [END], "last": [END]}
    assert [node.owner for node in graph.nodes.values()] == [None, "both", "both", "both", None]


def test_compensations_and_alerts_are_nodes_without_edges():
    undo = {"handler": "free", "noOfRetries": 2, "timeout": "1s", "localVariables": {"b": 2}}
    task = {"name": "hold", "handler": "hold", "localVariables": {"a": 1}, "compensate": undo}
    graph = compiled(task, onFailure={"command": ["true"]}, secrets={"KEY": {"file": "key.txt"}})
    made = graph.nodes[graph.nodes["hold"].compensation]
    assert (made.name, made.action, made.owner, made.edges) == (
        "hold.compensate",
        Handler("free"),
        "hold",
        (),
    )
    assert (made.retries, made.timeout_ms, list(made.local)) == ((Retry(3),), 1000, ["a", "b"])
    assert graph.nodes[graph.on_failure].edges == ()
    assert graph.secrets == {"KEY": Secret(file="key.txt")}


def test_a_script_is_never_a_template():
    script = "docker ps --format '{{.ID}} {{{x}}}' '{{'"
    assert node(shell=script).action.argv.render({}) == ["bash", "-euo", "pipefail", "-c", script]


def test_commands_and_requests():
    command = node(command=["sleep", 1, "{{ a }}"], output={"json": True}).action
    assert (command.argv.render({"a": "x y"}), command.merges_json) == (["sleep", "1", "x y"], True)
    http = node(http={"url": "http://localhost/", "json": None}, output="body").action
    assert (http.output, http.method, http.json.source) == ("body", None, None)


def test_calls_and_loops():
    made = node(call="kyc@2", input={"who": "{{ item }}"}, output="kyc", forEach={"in": "people"})
    assert made.action == Call("kyc@2", "kyc")
    assert made.input({"item": 7}) == {"who": 7}
    assert (made.for_each.name, made.for_each.items({"people": [1]})) == ("item", [1])


def test_retries_and_error_routes():
    retry = {
        "attempts": 4,
        "delay": "1s",
        "backoff": 2,
        "maxDelay": 30,
        "jitter": True,
        "on": [503, "OSError"],
    }
    routes = [{"code": 402, "next": "_Fail"}, {"next": "_compensate"}]
    made = node(handler="h", retry=retry, onError=routes, rateLimit="120/m")
    assert made.retries == (Retry(4, 1000, 2, 30_000, 0.5, frozenset({"503", "OSError"})),)
    assert made.on_error == (ErrorRoute("_fail", frozenset({"402"})), ErrorRoute("_compensate"))
    assert made.rate_per_second == 2


def test_a_deadline_may_be_a_template():
    deadline_ms = node(userTask={"deadline": "{{ hours }}h", "onTimeout": "_fail"}).action.deadline_ms
    assert deadline_ms({"hours": 2}) == 7_200_000
    with pytest.raises(EvaluationError, match="not a duration"):
        deadline_ms({"hours": "many"})
