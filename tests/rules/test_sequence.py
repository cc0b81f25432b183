"""One task after another: variables, gateways, pendingQueue, retries, error routes and going back."""

import pytest

from liteproc import events
from liteproc.errors import InputError
from liteproc.rules.resumption import check_resume
from process_documents import process_of
from rules_world import ROOT, linked, start, task


def gateway(expression, yes, no):
    return {"expression": expression, "onTrue": yes, "onFalse": no}


def test_the_lowest_execution_order_runs_first_and_results_overlay_the_input():
    world = start(task("b", executionOrder=2), task("a", executionOrder=1), given={"x": 1, "y": 1})
    world.finish("a", x=2)
    assert world.context("b").variables == {"x": 2, "y": 1}
    world.finish("b", z=3)
    assert (world.standing, world.run.variables) == (("completed", None), {"x": 2, "y": 1, "z": 3})


@pytest.mark.parametrize("given", [{}, {"address": None}])
def test_a_missing_variable_fails_before_the_handler_and_takes_no_retry_or_route(given):
    world = start(task("ship", mandatoryVariables=["address"], noOfRetries=3, onError="_end"), given=given)
    assert (world.standing, world.log) == (("failed", "ship"), [])
    assert "--var address=VALUE" in world.run.error.message
    world.resume(address="here")
    assert (world.working, world.context("ship").token.attempt) == (["ship"], 1)


def test_a_faulty_gateway_never_repeats_its_handler():
    world = start(task("a", exclusiveGateway=gateway("outboundVariables.n > 1", "b", "_end")), task("b"))
    world.finish("a", n="two")
    world.resume()
    assert world.standing == ("failed", "a")
    world.resume(n=2)
    assert world.log == ["a", "b"]


@pytest.mark.parametrize(("n", "taken"), [(9, "big"), (2, "some"), (0, "none")])
def test_the_first_true_case_wins(n, taken):
    cases = [{"when": "n > 5", "next": "big"}, {"when": "n > 0", "next": "some"}]
    choice = {"name": "choose", "exclusiveGateway": {"cases": cases, "default": "none"}}
    ends = (task(name, nextTask="_end") for name in ("big", "some", "none"))
    assert start(choice, *ends, given={"n": n}).log == [taken]


def test_pending_queue_tries_the_gateway_again_and_else_repeats_the_task_as_a_new_visit():
    world = start(task("check", exclusiveGateway=gateway("ok", "pack", "pendingQueue")), task("pack"))
    first = world.job("check")
    world.finish("check", ok=False)
    world.resume(by_hand=False)
    world.tick(3600)
    assert (world.standing, world.log) == (("waiting", "pendingQueue"), ["check"])
    world.resume()
    assert world.job("check") != first
    world.finish("check", ok=False)
    world.resume(ok=True)
    assert world.log == ["check", "check", "pack"]


def test_a_task_named_pending_queue_is_an_ordinary_one():
    world = start(task("a", nextTask="pendingQueue"), task("pendingQueue"))
    world.finish("a")
    assert world.working == ["pendingQueue"]


def test_fail_is_for_good_and_undoes_nothing():
    world = start(task("a", nextTask="_fail", compensate={"handler": "h"}))
    world.finish("a")
    world.resume()
    assert (world.standing, world.run.final, world.log) == (("failed", "a"), True, ["a"])


def test_retries_crashes_and_resumes_keep_the_visit_and_count_the_attempts():
    world = start(task("a", noOfRetries=1))
    visit = world.job("a")
    world.fail("a")
    world.crash()
    assert (world.job("a"), world.context("a").token.attempt) == (visit, 2)
    world.fail("a")
    assert world.standing == ("failed", "a")
    world.resume()
    world.fail("a")
    assert (world.job("a"), world.context("a").token.attempt) == (visit, 4)


def test_backoff_grows_to_its_limit_and_honours_a_longer_wish():
    world, delays = start(task("a", retry={"attempts": 6, "delay": 1, "backoff": 3, "maxDelay": 5})), []
    for wish in None, None, None, 60_000, 10:
        world.fail("a", retry_after_ms=wish)
        delays.append(world.run.due - world.now)
        world.resume(by_hand=False)
        world.tick(delays[-1] / 1000 - 0.001)
        assert world.working == []
        world.tick(0.001)
    assert delays == [1000, 3000, 5000, 60_000, 5000]


def test_jitter_only_shortens_a_delay():
    world, delays = start(task("a", retry={"attempts": 30, "delay": 10, "jitter": 0.5})), set()
    for _ in range(20):
        world.fail("a")
        delays.add(world.run.due - world.now)
        world.tick(10)
    assert len(delays) > 10
    assert 5000 <= min(delays) <= max(delays) <= 10_000


@pytest.mark.parametrize(
    ("failure", "status"),
    [
        ({"code": 503}, "running"),
        ({"kinds": ("BrokenPipeError", "OSError")}, "running"),
        ({"code": 400}, "failed"),
        ({"code": 503, "retry": False}, "failed"),
    ],
)
def test_only_the_listed_failures_are_retried(failure, status):
    world = start(task("a", retry={"attempts": 2, "on": [503, "OSError"]}))
    world.fail("a", **failure)
    assert world.run.status == status


def test_the_final_failure_is_routed_by_its_code_and_described():
    routes = [{"code": 402, "next": "dun"}, {"next": "_fail"}]
    world = start(task("pay", noOfRetries=1, onError=routes, nextTask="_end"), task("dun"))
    world.fail("pay", 500)
    world.fail("pay", 402)
    assert world.context("dun")["$error"] == {"message": "pay broke", "code": 402, "task": "pay"}


def test_a_broken_promise_fails_without_a_retry():
    world = start(task("a", outputs=["x", "y"], noOfRetries=2))
    world.finish("a", x=None)
    assert (world.standing, world.run.error.message[:16]) == (("failed", "a"), "it did not set y")


def test_no_later_task_gets_a_mask_and_the_task_is_not_repeated():
    world = start(task("a"), task("b"))
    world.finish("a", masked=("token",), token="***", other=1)
    world.resume()
    assert (world.standing, world.run.variables) == (("failed", "a"), {})
    world.resume(token="spare")
    assert (world.log, world.context("b").variables) == (["a", "b"], {"token": "spare", "other": 1})


def test_max_steps_is_the_number_of_tasks_that_may_run():
    count = {"name": "a", "set": {"n": "{{ n + 1 }}"}, "exclusiveGateway": gateway("n < last", "a", "_end")}
    assert start(count, maxSteps=5, given={"n": 0, "last": 5}).run.status == "completed"
    world = start(count, maxSteps=5, given={"n": 0, "last": 12})
    assert (world.run.error.code, world.run.variables["n"]) == ("maxSteps", 5)
    world.resume()
    assert (world.run.error.code, world.run.variables["n"]) == ("maxSteps", 10)


def test_going_back_is_a_new_visit_with_the_variables_of_that_time():
    world = start(task("a"), task("b"), task("c"))
    world.finish("a", x=1)
    first = world.job("b")
    world.finish("b", x=2, y=2)
    world.fail("c")
    world.resume(from_task="b", z=3)
    assert world.job("b") != first
    assert world.context("b").variables == {"x": 1, "z": 3}


def test_going_back_cannot_cross_a_compensation():
    world = start(task("a"), task("b", compensate={"handler": "h"}), task("c"))
    world.finish("a")
    world.finish("b")
    world.fail("c")
    for target in "ab":
        with pytest.raises(InputError, match='cannot cross "b"'):
            world.resume(from_task=target)
    world.resume(from_task="c")
    assert world.working == ["c"]


def test_an_edit_cannot_change_the_kind_of_a_task_that_is_under_way():
    world = start(task("a", forEach={"in": "[1, 2]"}))
    world.fail("a")
    edit = events.Resumed(world.now, definition="new", version=2)
    check_resume(linked(process_of(task("a", forEach={"in": "[3]"}, noOfRetries=1))), world.run, edit)
    with pytest.raises(InputError, match="another kind of task"):
        check_resume(linked(process_of(task("a"))), world.run, edit)


def test_the_third_death_without_progress_fails_the_run():
    world = start(task("a"), task("b"))
    world.crash()
    world.crash()
    world.finish("a")
    for _ in range(5):
        world.apply(events.Stopped(world.now))
        world.crash()
    world.crash()
    world.crash()
    assert world.working == ["b"]
    world.resume(by_hand=False)
    assert (world.standing, world.run.error.code) == (("failed", "b"), "crash")


def test_a_correction_at_the_third_death_is_not_lost():
    world = start(task("a"))
    world.crash()
    world.crash()
    world.resume(size=1)
    assert world.context("a").variables == {"size": 1}


def test_an_overlap_key_is_held_while_asleep_and_free_while_a_person_is_awaited():
    tasks = task("a"), {"name": "nap", "sleep": 5}, {"name": "ask", "userTask": {}}, task("b")
    world, held = start(*tasks, overlap={"key": "db"}), (("$overlap", "p/db"),)
    assert (world.run.held_back, world.log) == (True, [])
    world.apply(events.Admitted(world.now), ROOT)
    world.finish("a")
    assert world.run.tags == held
    world.tick(5)
    assert world.run.tags == ()
    world.answer("ask")
    assert (world.run.held_back, world.log) == (True, ["a"])
