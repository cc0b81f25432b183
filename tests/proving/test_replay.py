import shutil
from pathlib import Path
from random import Random

import pytest

import liteproc
from liteproc.proving.replay import replay_run
from random_processes import random_processes
from rules.test_at_random import Ordeal
from rules_world import ROOT, linked

EXAMPLES = Path(__file__).parents[2] / "processes"
HOUR = 3_600_000
HANDLERS = """
import liteproc

def echo(task):
    return {task.name: task.variables.get("n")}

def flaky(task):
    if task.attempt == 1:
        raise liteproc.TaskError("busy", code=503)
"""


def task(name, handler="echo", **fields):
    return {"name": name, "handler": handler, **fields}


def gated(limit, *, before=(), low="low"):
    gateway = {"name": "is large", "expression": f"n >= {limit}", "onTrue": "high", "onFalse": low}
    return *before, task("rate", exclusiveGateway=gateway), task("high", nextTask="_end"), task("low")


@pytest.fixture(autouse=True)
def handlers(space):
    space.write("processes/handlers.py", HANDLERS)


@pytest.fixture
def edit(define, runner):
    """The differences that an edit of p makes, as (kind, at)."""

    def edit(*tasks, **fields):
        replayed = runner.replay("p", against=define(*tasks, folder="draft", **fields))
        return [(one.kind, one.at) for one in replayed.differences]

    return edit


@pytest.mark.parametrize("part", range(2))
def test_random_runs_do_not_differ_from_themselves_and_go_through_any_other_definition(part):
    for seed in range(part, 200, 2):
        world = Ordeal(seed)
        world.shake()
        if seed % 3:
            world.bring_to_an_end()
        load = world.graphs[ROOT].callees.__getitem__
        for run_id, journal in world.journals.items():
            assert replay_run(run_id, journal, load, world.graphs[run_id]) is None, f"seed {seed}"
        replay_run(ROOT, world.journals[ROOT], load, linked(*random_processes(Random(-seed))))


def test_the_command_counts_runs_by_gateway_and_imports_no_handler(space, define, runner):
    define(*gated(5))
    for n in range(10):
        runner.clock.now += 1
        runner.run("p", {"n": n}, key=str(n))
    space.write("processes/handlers.py", "raise SystemExit('imported')")
    assert space.run("replay", "p").out == "✓ p: no difference in 10 runs\n"
    draft = define(*gated(8, low="extra"), task("extra", nextTask="low"), folder="draft")
    draft.write_text(draft.read_text().replace('"name": "low",', '"name": "low", "nextTask": "_end",'))
    result = space.run("replay", "p", "--against", draft, "--last", 7)
    assert result.code == 1
    assert "3 of 7 would take another branch at 'is large'; 2 reach a task with no recording" in result.out
    listed = space.run("replay", "p", "--against", draft, "--json").json["differences"]
    assert [one["key"] for one in listed if one["kind"] == "branch"] == ["7", "6", "5"]
    assert [run.status for run in runner.list()] == ["completed"] * 10


def test_results_follow_their_tasks_when_tokens_shift(define, runner, edit):
    define(task("a"), task("b"), task("c"))
    runner.run("p", {"n": 1})
    assert edit(task("a"), task("b"), task("c"), description="new") == []
    assert edit(task("b"), task("a"), task("c")) == [("path", "a")]
    assert edit(task("a"), task("c")) == [("path", "a")]
    assert edit(task("a"), {"name": "nap", "sleep": "2h"}, task("b"), task("c")) == [("path", "a")]
    assert edit(task("new"), task("a"), task("b"), task("c")) == [("unrecorded", "new")]
    assert edit(task("a"), task("b", mandatoryVariables=["x"]), task("c")) == [("outcome", "b")]
    assert edit(task("a"), task("b"), task("c"), inputSchema={"required": ["x"]}) == [("input", None)]


def test_elements_and_children_keep_their_results(define, runner, edit):
    define(task("inner"), key="child")

    def tasks(concurrency, factor):
        loop = {"in": "[1, 2, 3]", "as": "n", "concurrency": concurrency, "collect": "all"}
        return {"name": "each", "call": "child", "forEach": loop}, {
            "name": "sum",
            "set": {"last": f"{{{{ all[2].inner * {factor} }}}}"},
        }

    define(*tasks(3, 1))
    assert runner.run("p").variables["last"] == 3
    assert edit(*tasks(1, 1)) == []
    assert edit(*tasks(1, 2)) == [("variables", None)]


def test_retries_and_error_routes(define, runner, edit):
    define(task("a", "flaky", retry={"attempts": 2}))
    runner.run("p")
    assert edit(task("a", "flaky", retry={"attempts": 5, "delay": "1h"})) == []
    assert edit(task("a", "flaky")) == [("outcome", "a")]
    assert edit(task("a", "flaky", onError="_fail")) == [("branch", "a")]


def test_an_answer_comes_when_it_came(define, runner, edit):
    def asking(deadline):
        return {"name": "ask", "userTask": {"deadline": deadline, "onTimeout": "_fail"}}

    define(asking("48h"))
    run = runner.run("p")
    runner.clock.now += 30 * HOUR
    runner.complete(run.id, {"ok": True})
    assert edit(asking("31h")) == []
    assert edit(asking("24h")) == [("branch", "ask")]


def test_a_run_that_moved_to_todays_definition_does_not_differ_from_it(define, runner):
    define(task("a", exclusiveGateway={"expression": "m > 0", "onTrue": "_end", "onFalse": "_fail"}))
    run = runner.run("p", {"n": 1})
    define(task("a", exclusiveGateway={"expression": "n > 0", "onTrue": "_end", "onFalse": "_fail"}))
    assert (run.status, runner.resume(run.id, latest=True).status) == ("failed", "completed")
    assert runner.replay("p").ok


def test_nothing_to_replay_is_no_pass(define, runner):
    define(task("a"))
    with pytest.raises(liteproc.NotFound, match="no runs of p"):
        runner.replay("p")


def test_graph_apps_replay_with_their_chance_and_clock(space, runner):
    shutil.copytree(EXAMPLES / "approval", space.folder / "processes/approval")
    file = space.folder / "processes/approval/approval.yaml"
    pipes = "luck: '{@math.random}'\n              at: '{@date.now}'\n              price: '{order.output"
    file.write_text(text := file.read_text().replace("price: '{order.output", pipes, 1))
    for price in 50, 80, 120:
        run = runner.run("order.approval.requested", {"id": str(price), "price": price, "object_type": "x"})
    assert 0 <= run.variables["luck"] < 1
    runner.clock.now += HOUR
    draft = space.write("draft/approval.yaml", text.replace("price_limit: 100", "price_limit: 70"))
    assert runner.replay("order.approval.requested").ok
    replayed = runner.replay("order.approval.price.requested", against=draft)
    assert [(one.kind, one.detail) for one in replayed.differences if one.kind == "branch"] == [
        ("branch", "to too_dear instead of affordable")
    ]


@pytest.fixture
def bank(space, runner):
    """Account 7 after a transfer, an ignored signal, and a failed signal that a correction mended."""
    folder = shutil.copytree(EXAMPLES / "bank", space.folder / "processes/bank")
    runner.signal("Deposit", {"amount": 70}, to="account/7")
    runner.signal("Transfer", {"amount": 25, "to": "8"}, to="account/7")
    runner.signal("Create", to="account/7")
    runner.resume("account/7", {"balance": "broken"})
    [failed] = runner.signal("Transfer", {"amount": 5, "to": "8"}, to="account/7")
    assert failed.run.status == "failed"
    assert runner.resume("account/7", {"balance": 100}).variables == {"balance": 95}
    return folder


def test_an_entity_is_rebuilt_and_nothing_is_sent(space, runner, bank):
    stored = [runner.store.records(run.id) for run in runner.list()]
    result = space.run("replay", "account/7", "--json")
    assert (result.code, result.json["signals"], result.json["variables"]) == (0, 7, {"balance": 95})
    assert runner.replay("account").ok
    assert [runner.store.records(run.id) for run in runner.list()] == stored


def test_an_edited_entry_procedure_shows_its_first_and_final_difference(space, bank):
    file = bank / "handlers.py"
    file.write_text(file.read_text().replace("sign = -1", "sign = -2"))
    result = space.run("replay", "account/7")
    assert result.code == 1
    first, final = result.out.split("In the end")
    assert "First at signal 4, Withdrawal" in first
    assert "balance is 20, but 45 is stored" in first
    assert "balance is 90, but 95 is stored" in final


def test_an_edited_machine_takes_another_branch(space, runner, bank):
    text = (bank / "account.yaml").read_text().replace("from: [Changed]", "from: [Created]")
    draft = space.write("processes/bank/account.yaml", text)
    assert [(one.key, one.kind) for one in runner.replay("account").differences] == [("7", "branch")]
    assert (
        "the state is Changed, but Transferred"
        in runner.replay("account/7", against=draft).first.differences[0]
    )


def test_an_entry_procedure_sees_what_it_saw(space, runner):
    states = {"Seen": {"event": "Look", "from": ["_start", "Seen"], "handler": "look"}}
    space.write("processes/m/m.json", {"key": "m", "states": states})
    handler = """
def look(task):
    if task.event.data.get("fail"):
        raise ValueError("no")
    if task.replaying:
        task.signal("Look")
    others = [entity.variables["at"] for entity in task.entities("m")]
    return {"at": task.now.isoformat(), "others": others, "ids": [task.idempotency_key, task.attempt]}
"""
    space.write("processes/m/handlers.py", handler)
    for key, data in ("1", {}), ("2", {}), ("1", {"fail": True}), ("1", {}), ("2", {}):
        runner.clock.now += HOUR
        runner.signal("Look", data, to=f"m/{key}")
    assert runner.replay("m/1").signals == 1
    runner.resume("m/1", skip=True)
    runner.clock.now += HOUR
    rebuilt = runner.replay("m/1")
    assert (rebuilt.ok, rebuilt.signals, len(rebuilt.variables["others"])) == (True, 2, 2)
    space.write(
        "processes/m/handlers.py", handler.replace("    others =", "    task.entity('m/2')\n    others =")
    )
    assert "which it did not do when this signal was recorded" in space.run("replay", "m/1").out


def test_delayed_and_cancelled_signals_replay(space, runner):
    shutil.copytree(EXAMPLES / "microwave", space.folder / "processes/microwave")
    for name in ["ButtonPressed", "DoorOpened", "DoorClosed", "ButtonPressed"]:
        runner.signal(name, to="microwave/1")
    runner.clock.now += HOUR
    runner.tick()
    rebuilt = runner.replay("microwave/1")
    assert (rebuilt.ok, rebuilt.signals, rebuilt.state) == (True, 5, "Cooking Complete")
    assert runner.replay("microwave").ok


def test_a_definition_in_another_format_is_refused(define, runner, bank):
    with pytest.raises(liteproc.InputError, match="another format"):
        runner.replay("account/7", against=define(task("a")))
