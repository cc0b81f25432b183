"""Runs through the command: how they end, and that the command printed for a stopped one continues it."""

import shlex
import signal
import textwrap

import pytest

from command import Result, finish

ORDER = "run", "orderProcess", "--vars", "processes/order.vars.json"
HOLD = {"name": "hold", "shell": "touch began; until [ -e go ]; do sleep 0.02; done"}


def advised(result):
    lines = (result.out + result.err).splitlines()
    return [shlex.split(line)[1:] for line in lines if line.startswith("  liteproc ")]


def follow(space, words, value=""):
    """Run a printed command from another folder and without the environment that it was printed in."""
    filled = [word.replace("VALUE", value) for word in words]
    return space.run(*filled, "--json", cwd=space.home, env={"LITEPROC_STATE_DIR": None})


def steps(space, run):
    history = space.run("show", run, "--json").json["history"]
    return [(entry["task"], entry["status"]) for entry in history if entry["type"] == "step"]


def held(space, *args):
    process = space.start(*args)
    space.wait_until((space.folder / "processes/began").exists)
    return process


def test_the_order_completes_and_its_key_repeats_nothing(order):
    first = order.run(*ORDER, "--key", "A-1")
    assert first.code == 0
    assert first.out.startswith("orderProcess/A-1 completed")
    assert [line.split()[1] for line in first.err.splitlines()] == [
        "validateOrder",
        "packingService",
        "shippingService",
        "deliveryService",
    ]
    again = order.run(*ORDER, "--key", "A-1", "--json")
    assert (again.code, again.err) == (0, "")
    assert again.json.items() >= {"key": "A-1", "status": "completed", "task": None, "error": None}.items()
    assert again.json["variables"]["orderStatus"] == "COMPLETED"
    assert order.run(*ORDER, "--key", "A-1", "--var", "orderId=other").code == 2
    assert order.run("resume", "orderProcess/A-1").code == 0
    assert len(steps(order, again.json["id"])) == 4


@pytest.fixture
def classic(order):
    """The order process with executionOrder, outboundVariables and other fields of the first format."""
    tasks = ["validateOrder", "packingService", "shippingService", "deliveryService"]
    definition = [{"executionOrder": n, "name": name, "handler": name} for n, name in enumerate(tasks, 1)]
    for task, wanted, target in zip(
        definition, ["CONFIRMED", "ReadyToShip", "ReadyToDelivery"], tasks[1:], strict=False
    ):
        test = f"outboundVariables['orderStatus'] == '{wanted}'"
        task["exclusiveGateway"] = {"expression": test, "onTrue": target, "onFalse": "pendingQueue"}
    definition[2]["mandatoryVariables"] = ["orderId", "shippingAddress"]
    definition[3]["nextTask"] = "_end"
    order.write(
        "processes/order.json", {"key": "orderProcess", "async": True, "serviceTasks": definition[::-1]}
    )
    assert order.run("validate", "--strict").code == 0
    return order


def test_a_rejected_order_waits_until_it_is_corrected(classic):
    waiting = classic.run(*ORDER, "--var", "orderItems=[]")
    assert waiting.code == 3
    assert "waiting at pendingQueue" in waiting.out
    [words] = advised(waiting)
    assert words[2:4] == ["--var", "orderStatus=VALUE"]
    assert follow(classic, words, "CONFIRMED").json["status"] == "completed"


def test_a_missing_address_is_given_without_packing_again(classic):
    failed = classic.run("run", "orderProcess", "--var", "orderId=1", "--var", "orderItems=[1]", "--json")
    assert (failed.code, failed.json["task"]) == (1, "shippingService")
    assert "shippingAddress" in failed.json["error"]["message"]
    [words] = advised(failed)
    resumed = follow(classic, words, "1 Dock Road")
    assert (resumed.code, resumed.json["variables"]["shippingAddress"]) == (0, "1 Dock Road")
    assert steps(classic, failed.json["id"]).count(("packingService", "completed")) == 1


def test_answers_and_signals_follow_the_printed_commands(space, define):
    form = {"required": ["ok"], "properties": {"ok": {"type": "boolean"}}}
    space.write(
        "processes/c.json", {"key": "c", "serviceTasks": [{"name": "ask", "userTask": {"form": form}}]}
    )
    define({"name": "child", "call": "c"}, {"name": "paid", "waitFor": {"signal": "it's paid"}})
    asked = space.run("run", "p", "--key", "k", "--path", "processes", "--state-dir", "a b")
    assert asked.code == 3
    [words] = advised(asked)
    assert words[0] == "complete"
    assert follow(space, words, "yes").json["variables"] == {"ok": True}
    [words] = advised(space.run("show", "p/k", "--state-dir", "a b"))
    assert follow(space, words).json["status"] == "completed"


def test_a_far_timer_is_left_to_tick(space, define):
    define({"name": "nap", "sleep": "1500ms"})
    asleep = space.run("run", "p", "--wait", "0")
    assert asleep.code == 3
    [words] = advised(asleep)
    [woken] = space.wait_until(lambda: follow(space, words).lines)
    assert woken["status"] == "completed"


def test_a_task_in_doubt_is_settled_by_a_person(space, define):
    define(
        {"name": "pay", "handler": "pay", "onCrash": "ask"}, handlers="import os\ndef pay(task): os._exit(9)"
    )
    assert space.run("run", "p", "--key", "k").code == 9
    doubt = space.run("resume", "p/k")
    redo, done = advised(doubt)
    assert (doubt.code, redo[4], done[4]) == (3, "--redo", "--done")
    assert follow(space, done).json["status"] == "completed"


@pytest.mark.parametrize(
    ("number", "code", "status"), [(signal.SIGINT, 130, "suspended"), (signal.SIGTERM, 143, "interrupted")]
)
def test_a_signal_leaves_the_run_resumable(space, define, number, code, status):
    define(HOLD)
    process = held(space, "run", "p", "--json")
    process.send_signal(number)
    stopped = finish(process)
    assert (stopped.code, stopped.json["status"]) == (code, status)
    assert steps(space, stopped.json["id"]) == [("hold", "stopped")]
    space.write("processes/go", "")
    assert follow(space, *advised(stopped)).json["status"] == "completed"
    assert steps(space, stopped.json["id"]) == [("hold", "stopped"), ("hold", "completed")]


def test_a_handler_that_hangs_in_a_thread_pool_does_not_block_the_exit(space, define):
    handlers = """
        import asyncio, pathlib, time
        def block():
            pathlib.Path(__file__).with_name("began").touch()
            time.sleep(1000)
        async def hang(task):
            await asyncio.to_thread(block)
    """
    define({"name": "hang", "handler": "hang"}, handlers=textwrap.dedent(handlers))
    process = held(space, "run", "p")
    process.terminate()
    assert finish(process).code == 143


def test_a_detached_run_is_owned_until_it_is_cancelled(space, define):
    define(HOLD)
    detached = space.run("run", "p", "--detach")
    run = detached.out.strip()
    try:
        assert (detached.code, len(run)) == (0, 20)
        assert space.run("resume", run).code == 75
    finally:
        assert space.run("cancel", run).code == 0
    space.wait_until(lambda: space.run("show", run, "--json").json["status"] == "cancelled")
    assert space.run("resume", run).code == 4


def test_resume_all_fails_if_a_run_does(space, define):
    define({"name": "check", "shell": "test -e fixed"})
    assert space.run("run", "p").code == 1
    assert space.run("resume", "--all", "--json").lines == []
    assert space.run("resume", "--all", "--status", "failed").code == 1
    space.write("processes/fixed", "")
    mended = space.run("resume", "--all", "--status", "failed,waiting", "--json")
    assert (mended.code, [run["status"] for run in mended.lines]) == (0, ["completed"])


def test_a_worker_fires_timers_and_ends_well_on_sigterm(space, define):
    define({"name": "nap", "sleep": "1500ms"})
    assert space.run("run", "p", "--wait", "0").code == 3
    worker = space.start("worker", "--json")
    assert '"completed"' in worker.stdout.readline()
    worker.terminate()
    assert finish(worker).code == 0


def test_a_signals_fate_is_told(space):
    space.run("init", "microwave")
    press = "signal", "ButtonPressed", "--to", "microwave/1", "--id", "1"
    assert space.run(*press, "--json").json["task"] == "Cooking"
    repeated, ignored = space.run(*press), space.run("signal", "DoorClosed", "--to", "microwave/1")
    assert (repeated.code, ignored.code) == (0, 0)
    assert "repeated" in repeated.err
    assert "ignored" in ignored.err


def test_a_batch_accounts_for_every_row(space, define):
    gateway = {"cases": [{"when": "n == 1", "next": "_end"}, {"when": "n == 2", "next": "pendingQueue"}]}
    define({"name": "sort", "set": {"seen": True}, "exclusiveGateway": gateway})
    batch = "batch", "p", "--input", "-"
    assert space.run(*batch, "--quiet", input='{"n": 1}\n') == Result(0, "", "")
    assert space.run(*batch, input='{"n": 1}\n{"n": 2}\n').code == 3
    rows = '{"n": 1}\n{"n": 2}\n{oops\n{"n": 3}\n'
    mixed = space.run(*batch, input=rows)
    assert mixed.code == 1
    assert "line 3: rejected" in mixed.err
    assert "line 4: run" in mixed.err
    total, counts = mixed.out.strip().split(": ")
    assert total.startswith("4 rows")
    assert sorted(counts.split(", ")) == ["1 completed", "1 failed", "1 rejected", "1 waiting"]
    runs = space.run(*batch, "--json", input=rows).lines
    assert {run["line"]: run["status"] for run in runs} == {1: "completed", 2: "waiting", 4: "failed"}
