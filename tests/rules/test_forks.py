"""Parallel branches, loops and child runs."""

import pytest

from liteproc import events
from rules_world import ROOT, start, task

UNDO = {"handler": "h"}


def both(*branches, **fields):
    return {"name": "both", "parallel": list(branches), **fields}


def call(**fields):
    return {"name": "sub", "call": "child", **fields}


def test_branches_start_alike_and_contribute_only_what_they_set():
    world = start(both([task("a"), task("a2")], task("b")), given={"x": 0, "y": 0})
    world.finish("b", y=1, same=1)
    world.finish("a", x=1)
    assert world.context("a2").variables == {"x": 1, "y": 0}
    world.finish("a2", same=1.0)
    assert (world.run.status, world.run.variables) == ("completed", {"x": 1, "y": 1, "same": 1})


@pytest.mark.parametrize(("left", "right"), [(1, 2), (1, True), ([1], [True]), (1, "1")])
def test_different_values_fail_the_join_until_a_person_settles_it(left, right):
    world = start(both(task("a"), task("b"), onError="_end"))
    world.finish("a", x=left)
    world.finish("b", x=right)
    world.resume()
    assert (world.standing, world.run.error.details) == (("failed", "both"), {"wants": ["x"]})
    world.resume(x=7)
    assert (world.run.status, world.run.variables, world.log) == ("completed", {"x": 7}, ["a", "b"])


def test_the_other_branches_finish_and_only_the_failed_one_is_repeated():
    world = start(both(task("a"), [task("b"), task("b2")]))
    world.fail("a")
    world.finish("b")
    world.finish("b2")
    assert world.standing == ("failed", "a")
    world.resume()
    assert world.working == ["a"]


def test_a_faulty_gateway_in_a_branch_takes_no_route_of_the_parallel_task():
    faulty = task("a", exclusiveGateway={"expression": "n > 1", "onTrue": "_end", "onFalse": "_end"})
    world = start(both(faulty, task("b"), onError="_end", noOfRetries=1))
    world.fail("b")
    world.finish("a", n=None)
    assert world.run.status == "failed"


def test_a_repeat_does_not_cut_the_backoff_of_all_branches_short():
    world = start(both(task("a"), retry={"attempts": 2, "delay": 60}))
    world.fail("a")
    world.resume(by_hand=False)
    assert (world.working, world.run.due) == ([], world.now + 60_000)


def test_a_timeout_stops_all_below_before_a_retry_and_applies_after_a_resume_too():
    inner = {"name": "inner", "parallel": [task("a", noOfRetries=5)], "noOfRetries": 5}
    world = start(both(inner, {"name": "ask", "userTask": {}}, timeout=10, noOfRetries=1))
    for attempts in 1, 2:
        world.tick(10)
        assert (world.stopping, world.log) == ({world.job("a")}, ["a"] * attempts)
        world.fail("a")
        world.tick()
    assert world.run.status == "failed"
    world.resume()
    assert world.run.due == world.now + 10_000


def test_a_loop_keeps_to_its_concurrency_and_collects_in_order():
    world = start(task("a", forEach={"in": "[5, 6, 7]", "as": "n", "concurrency": 2, "collect": "all"}))
    assert (world.working, world.context("a[1]").variables) == (["a", "a"], {"n": 6})
    world.finish("a[1]", got=6)
    world.crash()
    assert sorted(token.index for token in world.jobs.values()) == [0, 2]
    world.finish("a[2]", got=7)
    world.finish("a[0]", got=5)
    assert world.run.variables == {"all": [{"got": 5}, {"got": 6}, {"got": 7}]}


def test_a_failed_element_stops_the_loop_and_is_the_only_one_repeated():
    world = start(task("a", forEach={"in": "[5, 6, 7]", "concurrency": 2}, noOfRetries=1))
    world.fail("a[0]")
    world.fail("a[0]")
    world.finish("a[1]")
    assert world.standing == ("failed", "a")
    world.resume()
    assert sorted(token.index for token in world.jobs.values()) == [0, 2]


def test_a_loop_needs_a_list_which_may_be_empty():
    world = start(task("a", forEach={"in": "rows", "collect": "all"}), given={"rows": "abc"})
    assert world.standing == ("failed", "a")
    world.resume(rows=[])
    assert (world.run.status, world.run.variables["all"]) == ("completed", [])


@pytest.mark.parametrize(
    ("fields", "given", "result"),
    [
        ({}, {"x": 1}, {"x": 1, "y": 2}),
        ({"input": {"z": "{{ x }}"}, "output": "kept"}, {"z": 1}, {"x": 1, "kept": {"y": 2}}),
    ],
)
def test_a_child_gets_its_input_and_hands_back_what_it_set(fields, given, result):
    world = start(call(**fields), child=[task("a")], given={"x": 1})
    assert world.context("a").variables == given
    world.finish("a", y=2)
    assert world.run.variables == result


def test_either_the_parent_or_the_child_can_be_resumed():
    world = start(call(), child=[task("a"), task("b", mandatoryVariables=["x"])])
    world.finish("a")
    assert world.standing == ("failed", "sub")
    world.resume(x=1)
    world.fail("b")
    world.reopen(world.child.id, events.Resumed(world.now))
    world.finish("b")
    assert (world.run.status, world.log) == ("completed", ["a", "b", "b"])


def test_a_child_is_not_resumed_while_its_failure_is_on_the_way_to_an_error_route():
    world = start(call(onError="other", nextTask="_end"), task("other"), child=[task("a")])
    world.end_job(world.job("a"), events.Failed, events.Failure("no"))
    world.resume(by_hand=False)
    assert world.log == ["a", "other"]


def test_a_correction_reaches_a_child_whose_failure_is_on_the_way():
    world = start(call(onError="other", nextTask="_end"), task("other"), child=[task("a")])
    world.end_job(world.job("a"), events.Failed, events.Failure("no"))
    world.resume(x=1)
    assert (world.working, world.context("a").variables) == (["a"], {"x": 1})


def test_a_child_that_timed_out_is_undone_before_the_retry():
    world = start(call(timeout=10, noOfRetries=1), child=[task("a", compensate=UNDO), task("b")])
    world.finish("a")
    world.tick(10)
    assert world.working == ["b"]
    world.abandon("b")
    assert world.working == ["a.compensate"]
    world.finish("a.compensate")
    assert (world.working, len(world.runs)) == (["a"], 3)


def test_a_timeout_never_repeats_a_childs_payout():
    world = start(call(timeout=10, noOfRetries=1), child=[task("pay", onCrash="ask")])
    world.begin("pay")
    world.crash()
    world.tick(10)
    assert (world.run.status, world.log) == ("waiting", ["pay"])


def test_a_parent_is_undone_only_after_its_child():
    world = start(task("a", compensate=UNDO), call(), child=[task("b", compensate=UNDO), task("c")])
    world.finish("a")
    world.finish("b")
    world.fail("c")
    world.cancel()
    world.fail("b.compensate")
    assert (world.run.status, world.run.final, world.working) == ("failed", False, [])
    world.resume()
    world.finish("b.compensate")
    world.finish("a.compensate")
    assert [run.status for run in world.runs.values()] == ["cancelled", "cancelled"]


def test_suspending_and_resuming_reach_a_child():
    world = start(call(), child=[task("a"), task("b")])
    world.suspend()
    world.finish("a")
    assert (world.runs[ROOT].status, world.child.status) == ("suspended", "suspended")
    world.resume()
    assert world.working == ["b"]


def test_calls_without_end_fail():
    world = start({"name": "again", "call": "p"})
    assert (world.run.status, len(world.runs)) == ("failed", 101)
    assert "nested more than 100 deep" in world.run.error.message
