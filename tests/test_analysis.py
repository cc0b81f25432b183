"""Variables along every path."""

import pytest

from process_documents import faults_of, process_of

INPUT = {"properties": {"id": {}, "note": {}}, "required": ["id"]}


def task(name, sets=(), needs=(), **fields):
    return {"name": name, "handler": "h", "outputs": list(sets), "mandatoryVariables": list(needs), **fields}


def fork(yes, no, expression="id > 0"):
    return {"expression": expression, "onTrue": yes, "onFalse": no}


def warnings(*tasks, schema=INPUT):
    faults = faults_of(process_of(*tasks, inputSchema=schema))
    assert all(fault.warning for fault in faults), faults
    return [fault.message for fault in faults]


def test_the_path_that_lacks_a_variable_is_named():
    [message] = warnings(
        task("check", exclusiveGateway=fork("lookUp", "pack")),
        task("lookUp", ["address"], nextTask="pack"),
        task("pack"),
        task("ship", needs=["address"]),
        task("deliver", needs=["address"]),
    )
    assert message.startswith("ship needs address, which is missing on check → pack.")


@pytest.mark.parametrize("schema", [{}, {"type": "object"}, INPUT | {"allOf": [{}]}])
def test_an_input_that_declares_nothing_may_hold_anything(schema):
    assert warnings(task("a", needs=["x"], exclusiveGateway=fork("a", "_end", "y")), schema=schema) == []


def test_a_task_that_declares_nothing_may_set_anything():
    assert warnings({"name": "a", "handler": "h"}, task("b", needs=["x"])) == []


def test_an_optional_input_is_not_certain_until_a_gateway_has_looked():
    assert "missing from the input" in warnings(task("a", needs=["note"]))[0]
    guard = fork("b", "_end", "inboundVariables.note != null")
    assert warnings(task("a", exclusiveGateway=guard), task("b", needs=["note"])) == []


@pytest.mark.parametrize("expression", ["totl > 1", "outboundVariables['totl'] > 1", "inboundVariables.totl"])
def test_misspelt_names(expression):
    [message] = warnings(task("a", ["total"], exclusiveGateway=fork("a", "_end", expression)))
    assert 'Did you mean "total"?' in message


def test_a_failed_task_sets_nothing():
    [message] = warnings(task("a", ["x"], onError="b", nextTask="_end"), task("b", needs=["x"]))
    assert "b needs x" in message


def test_branches_add_up_but_do_not_see_each_other():
    both = {"name": "both", "parallel": [task("a", ["x"]), task("b", ["y"], ["x"])]}
    [message] = warnings(both, task("c", needs=["x", "y"]))
    assert "b needs x, which is missing on both" in message


def test_a_loop_shows_its_element_inside_and_its_collection_after():
    loop = {"in": "id", "as": "row", "collect": "all"}
    undo = {"command": ["undo", "{{ row }}", "{{ one }}"]}
    each = {"name": "each", "set": {"one": "{{ row }}"}, "forEach": loop, "compensate": undo}
    [message] = warnings(each, task("sum", needs=["all", "one"]))
    assert "sum needs one" in message


def test_thousands_of_tasks_with_gateways():
    count = 2000
    tasks = [
        task(f"t{n}", [f"v{n}"], [f"v{n - 1}"] * (n > 1), exclusiveGateway=fork(f"t{n + 1}", f"t{n + 2}"))
        for n in range(count)
    ]
    back = task(f"t{count}", exclusiveGateway=fork("t0", f"t{count + 1}"))
    found = warnings(*tasks, back, task(f"t{count + 1}"))
    assert len(found) == count - 2
    assert "missing on … → " in found[-1] and len(found[-1]) < 200
