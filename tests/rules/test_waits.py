"""Waiting for people, signals and time."""

import pytest

from liteproc import events
from rules_world import start, task

HOUR = 3600


def approval():
    ask = {"assignee": "{{ boss }}", "deadline": "48h", "onTimeout": "late"}
    return start({"name": "ask", "userTask": ask, "nextTask": "_end"}, task("late"), given={"boss": "ada"})


def wait(name, signal="paid", **fields):
    return {"name": name, "waitFor": {"signal": signal, **fields}}


def test_a_question_is_found_by_its_assignee_until_it_is_answered():
    world = approval()
    assert (world.standing, world.run.tags) == (("waiting", "ask"), (("$assignee", "ada"),))
    world.answer("ask", approved=True)
    assert (world.run.variables["approved"], world.run.tags, world.run.due) == (True, (), None)


@pytest.mark.parametrize(("minutes", "log"), [(-1, []), (1, ["late"])])
def test_a_deadline_is_judged_by_the_clock_of_the_answer(minutes, log):
    world = approval()
    answer = events.Answered(world.run.due + minutes * 60_000, 1, {"approved": True}, "ada")
    world.now += 100 * HOUR * 1000
    world.tell(answer)
    world.tick()
    assert (world.log, "approved" in world.run.variables) == (log, not log)


def test_a_deadline_without_a_route_is_a_failure_and_a_resume_waits_anew():
    world = start(wait("a", deadline="1h"))
    world.tick(HOUR)
    assert (world.standing, world.run.error.code) == (("failed", "a"), "timeout")
    world.resume()
    assert world.run.due == world.now + HOUR * 1000


def test_early_signals_are_kept_in_order_and_each_is_taken_once():
    world = start(
        task("a"), wait("first"), {"name": "note", "set": {"first": "{{ n }}"}}, wait("b"), wait("c")
    )
    for name, n in ("other", 0), ("paid", 1), ("paid", 2):
        world.signal(name, n=n)
    world.finish("a")
    assert (world.standing, world.run.variables) == (("waiting", "c"), {"first": 1, "n": 2})


def test_a_sleep_keeps_its_time_through_crashes_resumes_and_suspends():
    world = start({"name": "nap", "sleep": "2h"}, task("a"))
    due = world.run.due
    world.tick(HOUR)
    world.crash()
    world.suspend()
    assert (world.run.status, world.run.due) == ("suspended", None)
    world.resume(by_hand=False)
    assert world.run.status == "suspended"
    world.resume()
    world.tell(events.Ticked(due - 1))
    assert (world.run.due, world.log) == (due, [])
    world.tick(HOUR)
    assert world.log == ["a"]


def test_a_repeat_lifts_an_interrupt_but_no_persons_suspend():
    world = start(task("a"), task("b"))
    world.tell(events.Suspended(world.now, by_interrupt=True))
    world.finish("a")
    assert world.standing == ("suspended", "b")
    world.resume(by_hand=False)
    assert world.working == ["b"]
