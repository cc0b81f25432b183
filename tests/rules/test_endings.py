"""Compensations, doubts and alerts: what must happen once, and what must not happen twice."""

import pytest

from liteproc.errors import InputError
from rules_world import start, task

ACT = {"handler": "h"}


def booked(*more, **fields):
    world = start(task("a", compensate=ACT), task("b", compensate=ACT), *more, **fields)
    world.finish("a", ref="A")
    world.finish("b", ref="B")
    return world


def test_a_failure_undoes_nothing_and_a_cancel_undoes_in_reverse_with_each_tasks_variables():
    world = booked(task("c", compensate=ACT))
    world.fail("c")
    assert world.working == []
    world.cancel()
    for undo, ref in ("b.compensate", "B"), ("a.compensate", "A"):
        assert (world.working, world.context(undo).variables) == ([undo], {"ref": ref})
        world.finish(undo)
    assert (world.run.status, world.run.error) == ("cancelled", None)


def test_compensate_fails_the_run_for_good_with_the_error_that_led_there():
    world = booked(task("c", onError="_compensate"))
    world.fail("c", 402)
    world.finish("b.compensate")
    world.finish("a.compensate")
    assert (world.standing, world.run.final, world.run.error.code) == (("failed", "c"), True, 402)


@pytest.mark.parametrize("command", ["resume", "cancel"])
def test_a_failed_compensation_holds_up_the_earlier_ones(command):
    world = booked(task("c"), onFailure=ACT)
    world.fail("c")
    world.finish("_onFailure")
    world.cancel()
    world.fail("b.compensate")
    world.finish("_onFailure")
    assert (world.standing, world.run.final) == (("failed", "b.compensate"), False)
    getattr(world, command)()
    assert world.working == ["b.compensate"]


def test_a_suspend_skips_no_compensation():
    world = booked(task("c", onError="_compensate"))
    world.suspend()
    world.fail("c")
    assert (world.run.status, world.working) == ("suspended", [])
    world.resume()
    world.suspend()
    world.finish("b.compensate")
    assert world.standing == ("suspended", "a.compensate")
    world.resume()
    assert world.working == ["a.compensate"]


def test_work_that_finishes_after_the_cancel_is_undone_first():
    world = booked(task("c", compensate=ACT, outputs=["never"]), task("d"))
    world.cancel()
    assert (world.working, world.stopping) == (["c"], {world.job("c")})
    world.finish("c")
    assert world.working == ["c.compensate"]


def test_fail_in_one_branch_undoes_nothing_of_another():
    world = start({"name": "both", "parallel": [task("a", nextTask="_fail"), task("b", compensate=ACT)]})
    world.finish("a")
    world.finish("b")
    assert (world.run.final, world.log) == (True, ["a", "b"])


def test_each_element_has_its_own_compensation():
    world = start(task("a", forEach={"in": "[1, 2, 3]"}, compensate=ACT, onError="_compensate"))
    world.finish("a")
    world.finish("a")
    world.fail("a")
    for item in 2, 1:
        assert world.context("a.compensate")["item"] == item
        world.finish("a.compensate")
    assert world.run.final


def test_a_compensation_whose_child_failed_for_good_gets_a_new_one():
    world = start(
        task("a", compensate={"call": "child"}, nextTask="_compensate"), child=[task("b", onError="_fail")]
    )
    world.finish("a")
    world.fail("b")
    world.resume()
    world.finish("b")
    assert world.run.final


@pytest.mark.parametrize("mishap", ["crash", "stop", "timeout"])
def test_only_a_person_gets_past_a_doubt(mishap):
    world = start(task("pay", onCrash="ask", noOfRetries=3, onError="_end"), task("tell"))
    visit = world.job("pay")
    world.begin("pay")
    match mishap:
        case "crash":
            world.crash()
        case "stop":
            world.abandon("pay")
        case "timeout":
            world.fail("pay", "timeout", answered=False)
    world.resume(by_hand=False)
    world.resume()
    world.tick(3600)
    with pytest.raises(InputError, match="in doubt"):
        world.resume(from_task="pay")
    assert (world.standing, world.log) == (("waiting", "pay"), ["pay"])
    world.resume(settle="redo")
    assert world.job("pay") == visit
    world.begin("pay")
    world.resume(settle="done", receipt=7)
    assert (world.log, world.context("tell").variables) == (["pay", "pay", "tell"], {"receipt": 7})


def test_a_task_that_never_began_or_that_answered_is_in_no_doubt():
    world = start(task("pay", onCrash="ask", noOfRetries=1))
    world.crash()
    world.begin("pay")
    world.fail("pay")
    assert world.log == ["pay"] * 3
    with pytest.raises(InputError, match="in doubt"):
        world.resume(settle="done")


def test_a_doubt_holds_up_the_compensations_that_another_branch_asks_for():
    branches = [task("pay", onCrash="ask", compensate=ACT), task("c", onError="_compensate")]
    world = booked({"name": "both", "parallel": branches})
    world.begin("pay")
    world.crash()
    world.fail("c")
    assert (world.standing, world.working) == (("waiting", "pay"), [])
    world.resume(settle="done")
    assert world.working == ["pay.compensate"]


def test_a_cancel_gives_up_only_a_doubt_that_was_there_before_it():
    world = booked(task("pay", onCrash="ask"))
    world.begin("pay")
    world.cancel()
    world.abandon("pay")
    assert world.standing == ("waiting", "pay")
    world.cancel()
    assert world.working == ["b.compensate"]


def test_each_failure_has_one_alert_whose_own_fate_changes_nothing():
    world = start(task("a"), onFailure=ACT)
    for ending in world.finish, world.fail:
        world.fail("a", 7)
        assert world.context("_onFailure")["$error"]["task"] == "a"
        ending("_onFailure")
        assert (world.standing, world.run.error.code, world.working) == (("failed", "a"), 7, [])
        world.resume()


def test_an_alert_with_branches_runs_after_a_final_failure_and_cannot_replace_it():
    alert = {"parallel": [task("mail", compensate=ACT), task("page", onError="_compensate")]}
    world = start(task("a", onError="_compensate"), onFailure=alert)
    world.fail("a", 7)
    world.finish("mail")
    world.fail("page", 8)
    assert (world.standing, world.run.final, world.run.error.code) == (("failed", "a"), True, 7)
