"""Workers that share one database, in good times and bad."""

import os
import random
import shutil
import signal
import time

import pytest

from command import finish
from liteproc.events import Signalled
from liteproc.operations.signals import signal_errands
from transfers import as_lines, expected_accounts, open_accounts, random_transfers, stored_accounts


def test_detached_work_waits_for_a_worker(cluster):
    run_id = cluster.run("run", "quick", "--detach").out.strip()
    assert cluster.run("batch", "quick", "--input", "-", "--detach", input='{"n": 1}\n{"n": 2}\n').code in (
        0,
        3,
    )
    failed = cluster.runner.run("held")
    assert cluster.run("resume", failed.id, "--var", f"place={cluster.folder}", "--detach").code == 0
    assert [run.variables.get("folder") for run in cluster.runner.list(with_variables=True)] == [None] * 4

    cluster.open_gate()
    worker = cluster.worker()
    cluster.wait_until(lambda: {run.status for run in cluster.runner.list()} == {"completed"})
    assert cluster.runner.get(run_id).variables["only"] == worker.pid
    assert f"holding in {worker.pid}" in cluster.run("logs", failed.id, cwd=cluster.home).out
    worker.terminate()
    assert worker.wait() == 0


def test_each_worker_takes_as_many_slow_runs_as_it_has_jobs(cluster):
    runs = [cluster.detach() for _ in range(7)]
    first = cluster.worker("--jobs", 2)
    cluster.wait_until(lambda: len(cluster.holders()) == 2)
    second = cluster.worker("--jobs", 3)
    cluster.wait_until(lambda: len(cluster.holders(second.pid)) == 3)
    assert len(cluster.holders(first.pid)) == 2
    cluster.open_gate()
    assert all(map(cluster.wait_for, runs))
    assert len(cluster.holders()) == 7


def test_the_foreground_keeps_its_children_from_workers(cluster):
    cluster.worker()
    command = cluster.spawn("run", "parent", "--var", f"items={list(range(30))}", "--json")
    result = finish(command)
    assert (result.code, result.json["variables"]["last"]) == (0, command.pid)
    assert [child["only"] for child in result.json["variables"]["children"]] == [command.pid] * 30
    rows = as_lines({"items": [n, n]} for n in range(20))
    batch = cluster.run("batch", "parent", "--input", "-", "--json", "--jobs", 4, input=rows)
    assert (batch.code, [run["status"] for run in batch.lines]) == (0, ["completed"] * 20)


def test_workers_finish_the_family_of_a_killed_command(cluster):
    cluster.write("processes/top.json", {"key": "top", "serviceTasks": [{"name": "down", "call": "held"}]})
    worker = cluster.worker()
    command = cluster.spawn("run", "top", "--key", "k", "--var", f"place={cluster.folder}")
    cluster.wait_until(lambda: cluster.holders(command.pid))
    command.kill()
    cluster.wait_until(lambda: cluster.holders(worker.pid))
    follower = cluster.spawn("resume", "top/k", "--json")  # It finds the child with the worker.
    cluster.wait_until(lambda: cluster.runner.store.owned([cluster.runner.get("top/k").id]))
    cluster.open_gate()
    result = finish(follower)
    assert (result.code, result.json["variables"]["first"]) == (0, worker.pid), result.err


def test_workers_fire_timers_and_take_mail(cluster):
    worker = cluster.worker()
    run_id = cluster.runner.run("patient", wait=0).id
    cluster.wait_until(lambda: cluster.runner.get(run_id).task == "listen")
    cluster.runner.signal("go", to=run_id)
    cluster.wait_for(run_id)

    busy = cluster.detach()
    cluster.wait_until(cluster.holders)
    assert cluster.run("resume", busy).code == 75
    cluster.runner.suspend(busy)
    cluster.open_gate()
    assert cluster.wait_for(busy, "suspended").variables["first"] == worker.pid


def test_a_worker_without_the_handler_says_so_and_one_with_its_own_path_takes_over(cluster):
    run_id = cluster.detach("quick")
    elsewhere = shutil.move(cluster.folder / "processes", cluster.folder / "elsewhere")
    lacking = cluster.worker()
    cluster.wait_until(lambda: "mark" in lacking.said())
    assert run_id[:8] in lacking.said()
    cluster.worker("--path", elsewhere)
    assert cluster.wait_for(run_id).variables["folder"] == str(elsewhere)
    assert lacking.poll() is None


def test_a_stopping_worker_finishes_its_task_and_hands_the_run_on(cluster):
    first, run_id = cluster.worker(), cluster.detach()
    cluster.wait_until(cluster.holders)
    first.terminate()
    second = cluster.worker()
    cluster.open_gate()
    assert first.wait() == 0
    variables = cluster.wait_for(run_id).variables
    assert (variables["first"], variables["second"]) == (first.pid, second.pid)


def test_the_runs_of_a_killed_worker_move_within_15_seconds_by_default(cluster):
    del cluster.env["LITEPROC_LEASE"]
    first, run_id = cluster.worker(), cluster.detach()
    cluster.wait_until(cluster.holders)
    second = cluster.worker()
    first.kill()
    killed_at = time.monotonic()
    cluster.wait_until(lambda: cluster.holders(second.pid))
    assert time.monotonic() - killed_at < 15
    cluster.open_gate()
    assert cluster.wait_for(run_id).variables["first"] == second.pid


def test_a_paused_worker_cannot_commit_over_its_successor_and_works_on(cluster):
    first, run_id = cluster.worker(), cluster.detach()
    cluster.wait_until(cluster.holders)
    first.send_signal(signal.SIGSTOP)
    second = cluster.worker()
    cluster.wait_until(lambda: cluster.holders(second.pid))
    cluster.open_gate(first)
    first.send_signal(signal.SIGCONT)
    second.terminate()  # It takes nothing new from here on.
    assert cluster.wait_for(cluster.detach("quick")).variables["only"] == first.pid
    cluster.open_gate()
    assert cluster.wait_for(run_id).variables["first"] == second.pid
    assert len({file.read_text() for file in cluster.holders()}) == 1


@pytest.mark.parametrize("crash", [False, True])
def test_a_worker_rides_out_a_restart(cluster, postgres_server, crash):
    worker, run_id = cluster.worker(), cluster.detach()
    cluster.wait_until(cluster.holders)
    postgres_server.stop(crash)
    cluster.open_gate()
    postgres_server.start()
    assert cluster.wait_for(run_id).variables["second"] == worker.pid
    assert len(list(cluster.runner.logs(run_id))) == 1  # The task ran once.
    assert cluster.wait_for(cluster.detach("quick")).variables["only"] == worker.pid
    assert "Traceback" not in worker.said()


def test_a_worker_outlasts_a_long_outage_and_can_be_stopped_in_one(cluster, postgres_server):
    busy, run_id = cluster.worker(env={"LITEPROC_PATIENCE": "1s"}), cluster.detach()
    cluster.wait_until(cluster.holders)
    idle = cluster.worker(env={"LITEPROC_PATIENCE": "1s"})
    postgres_server.stop()
    cluster.open_gate()
    cluster.wait_until(lambda: "refused" in busy.said() and "refused" in idle.said())
    idle.terminate()
    assert idle.wait() == 0
    postgres_server.start()
    assert cluster.wait_for(run_id).variables["second"] == busy.pid
    assert "sesame" not in busy.said()


def test_every_balance_is_right_though_workers_and_database_fail(cluster, postgres_server, seed=8):
    chance, count = random.Random(seed), int(os.environ.get("LITEPROC_TEST_TRANSFERS", 1_000))
    transfers = random_transfers(chance, 100, count)
    open_accounts(cluster.add("bank"), 100)
    post_for_workers(cluster, transfers)
    store, workers = cluster.runner.store, [cluster.spawn("worker", "--quiet") for _ in range(3)]
    blows = ["kill", "pause"] * 4 + ["crash"]
    chance.shuffle(blows)
    for blow, records in zip(blows, sorted(chance.sample(range(300, 4 * count), len(blows))), strict=True):
        cluster.wait_until(lambda: store.link.execute("SELECT FROM runs HAVING sum(seq) > $1", records))  # noqa: B023
        for worker in workers:
            assert worker.poll() is None, finish(worker)
        victim = chance.randrange(3)
        if blow == "crash":
            postgres_server.restart(crash=True)
        elif blow == "kill":
            workers[victim].kill()
            workers[victim] = cluster.spawn("worker", "--quiet")
        else:
            workers[victim].send_signal(signal.SIGSTOP)
            time.sleep(chance.choice([0.2, 2]))  # Within its lease, or past it.
            workers[victim].send_signal(signal.SIGCONT)
    cluster.wait_until(
        lambda: not store.link.execute("SELECT FROM procrastinate_jobs UNION SELECT FROM leases")
    )
    assert stored_accounts(cluster) == expected_accounts(100, transfers), f"seed {seed}"


def post_for_workers(cluster, signals):
    """Leave signals pending, as a sender does that finds their receivers busy."""
    runner = cluster.runner
    errands = (
        signal_errands(runner, Signalled(runner.clock(), each["name"], each["data"]), each["to"], str(number))
        for number, each in enumerate(signals)
    )
    runner.store.post([errand.mail for [errand] in errands])
