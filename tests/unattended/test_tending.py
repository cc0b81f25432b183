"""Runs that nobody watches: tick, worker, detached runs, overlap, rate limits and alerts."""

import signal
import time
from itertools import pairwise

import pytest

from command import finish

RUN = "run", "job", "--key", "k"


def an_hour_ago():
    return int(time.time() * 1000) - 3_600_000


def test_tick_fires_what_is_due_and_exits_1_if_that_fails(site):
    site.define("serviceTasks: [{name: nap, sleep: '{{ nap }}'}, {name: wake, command: [test, '{{ ok }}']}]")
    with site.runner(clock=an_hour_ago) as past:
        past.run("job", {"nap": "30m", "ok": "yes"}, key="due")
        past.run("job", {"nap": "30m", "ok": ""}, key="doomed")
    site.expect(3, *RUN, "--var", "nap=2h")
    site.expect(1, "tick", cwd=site.home)
    assert {run.key: run.status for run in site.runs()} == {
        "due": "completed",
        "doomed": "failed",
        "k": "waiting",
    }
    quiet = site.expect(0, "tick", "--quiet")
    assert quiet.out + quiet.err == ""


def test_ticks_racing_resumes_do_each_step_once(site):
    site.define("""
    serviceTasks:
      - {name: nap, sleep: 30m}
      - {name: wake, shell: echo $LITEPROC_RUN_ID >> marks}
    """)
    with site.runner(clock=an_hour_ago) as past:
        ids = [past.run("job").id for _ in range(30)]
    racers = [site.start(*args) for run in (ids[0], ids[15]) for args in (["tick"], ["resume", run])]
    assert {finish(racer).code for racer in racers} <= {0, 75}
    assert sorted(site.marks()) == sorted(ids) and {run.status for run in site.runs()} == {"completed"}


def test_a_deadline_for_a_signal_is_not_waited_for_and_leads_to_on_timeout(site):
    site.define("""
    serviceTasks:
      - {name: wait, waitFor: {signal: paid, deadline: 1m, onTimeout: remind}, nextTask: _end}
      - {name: remind, set: {cause: "{{ $error.code }}"}}
    """)
    site.expect(3, "run", "job")
    with site.runner(clock=an_hour_ago) as past:
        past.run("job", key="k")
    site.run("signal", "paid", "--to", "job/k", "--var", "sum=5")
    assert site.get().variables == {"cause": "timeout"}


@pytest.mark.parametrize("action", ["command: [sh, hold.sh]", "handler: hold"])
@pytest.mark.parametrize("in_time", [True, False])
def test_a_worker_wakes_runs_and_on_sigterm_gives_their_tasks_the_grace(site, action, in_time):
    site.define(
        f"serviceTasks: [{{name: nap, sleep: 30m}}, {{name: a, {action}}}, {{name: b, handler: mark}}]"
    )
    worker = site.start("worker", "--grace", "1h" if in_time else "100ms")
    with site.runner(clock=an_hour_ago) as past:
        assert past.run("job", key="k", wait=0).status == "waiting"
    site.held()
    worker.terminate()
    if in_time:
        time.sleep(0.3)  # Long enough for a worker that gave no grace to be found out.
        site.open_gate()
    assert finish(worker).code in (0, 143) and not site.living()
    assert (site.get().status, site.get().task, site.marks()) == ("interrupted", "b" if in_time else "a", [])


def test_a_detached_run_goes_on_and_its_log_can_be_followed(site):
    site.define("""
    serviceTasks:
      - {name: one, shell: echo early; sh hold.sh}
      - {name: two, shell: echo late}
    """)
    run_id = site.expect(0, "run", "job", "--detach").out.strip()
    assert site.get(run_id).status == "running"
    follower = site.start("logs", run_id, "--follow")
    assert any("early" in line for line in follower.stdout)
    site.open_gate()
    assert "late" in follower.stdout.read() and follower.wait() == 0
    assert site.get(run_id).status == "completed"


OVERLAPPING = """
overlap: {key: "{{ db }}", policy: %s}
serviceTasks: [{name: work, shell: echo in >> marks; sh hold.sh; echo out >> marks}]
"""


def test_a_skip_is_recorded_and_takes_no_key_and_a_crash_does_not_free_the_overlap(site):
    site.define(OVERLAPPING % "skip")
    first = site.start("run", "job", "--var", "db=a")
    site.held()
    site.expect(75, *RUN, "--var", "db=a")
    assert [(run.status, run.key) for run in site.runs()] == [("cancelled", None), ("running", None)]
    first.kill()
    first.wait()
    assert "liteproc resume" in site.expect(75, *RUN, "--var", "db=a", "--quiet").err
    site.open_gate()
    site.expect(0, "tick")
    site.expect(0, *RUN, "--var", "db=a")


def test_runs_that_wait_for_an_overlap_key_take_turns(site):
    site.define(OVERLAPPING % "wait")
    runners = [site.start("run", "job", "--var", "db=a") for _ in range(3)]
    site.held()
    site.expect(3, *RUN, "--var", "db=a", "--wait", "0")
    site.wait_until(lambda: len(site.runs()) == 4)
    assert site.marks() == ["in"]
    site.open_gate()
    assert [finish(runner).code for runner in runners] == [0, 0, 0]
    site.expect(0, "tick")
    assert site.marks() == 4 * ["in", "out"]


def test_a_sleeping_run_holds_its_overlap_key_and_one_that_waits_for_a_person_does_not(site):
    site.define("overlap: {}\nserviceTasks: [{name: nap, sleep: 2h}]")
    site.define("overlap: {}\nserviceTasks: [{name: ask, userTask: {prompt: Well?}}]", key="asking")
    for process, second in ("job", 75), ("asking", 3):
        site.expect(3, "run", process)
        site.expect(second, "run", process)


def test_a_rate_limit_spans_runs_and_retries(site):
    handlers = """
    def call(task):
        write("marks", time.monotonic())
        assert task.attempt == 2
    """
    site.define("serviceTasks: [{name: call, handler: call, noOfRetries: 1, rateLimit: 20/s}]", handlers)
    began = time.monotonic()
    site.expect(0, "batch", "job", "--input", "-", "--jobs", 5, input='{"n": 1}\n' * 5)
    starts = sorted(map(float, site.marks()))
    assert len(starts) == 10 and all(start - began >= n / 20 for n, start in enumerate(starts))
    assert sum(later - earlier > 0.025 for earlier, later in pairwise(starts)) >= 5


def test_on_failure_runs_after_the_last_attempt_and_its_own_failure_hides_nothing(site):
    site.define("""
    onFailure:
      shell: echo "$TASK $CODE" >> marks; exit 9
      env: {TASK: "{{ $error.task }}", CODE: "{{ $error.code }}"}
    serviceTasks: [{name: work, shell: "[ ! -e gate ] || exit 5", noOfRetries: 2}]
    """)
    assert site.expect(1, *RUN, "--json").json["error"]["code"] == 5
    site.expect(1, "resume", "job/k")
    site.open_gate()
    site.expect(0, "resume", "job/k")
    assert site.marks() == ["work 5", "work 5"]


def test_ctrl_c_during_a_sleep_suspends_the_run_and_keeps_its_due_time(site):
    site.define("serviceTasks: [{name: nap, sleep: 10m}]")
    runner = site.start(*RUN)
    due = site.wait_for_run(lambda run: run.due).due
    runner.send_signal(signal.SIGINT)
    assert finish(runner).code == 130 and site.get().status == "suspended"
    assert site.expect(3, *RUN, "--wait", "0", "--json").json["due"] == due
