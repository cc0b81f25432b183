"""Timeouts, signals and crashes leave no work running, and no run that cannot go on."""

import signal
import sys

import pytest

from command import finish

# One child in the foreground, one in the background, and one in a session of its own.
FAMILY = f"""
    shell: |
      sh hold.sh &
      "$PYTHON" -c 'import os; os.setsid(); os.execlp("sh", "sh", "hold.sh")' &
      sh hold.sh
    env: {{PYTHON: "{sys.executable}"}}
"""
RUN = "run", "job", "--key", "k"


def test_a_timeout_stops_a_command_with_all_its_children_before_the_retry(site):
    site.define(f"""
serviceTasks:
  - name: hang{FAMILY}
    timeout: 1s
    onError: [{{code: timeout, next: count}}]
    nextTask: _end
  - name: count
    shell: for pid in $(cat held); do ps -o stat= -p $pid | grep -v Z || true; done
    output: alive
""")
    assert site.expect(0, *RUN, "--json").json["variables"] == {"alive": ""}
    assert site.marks("held")


def test_a_timeout_stops_a_handler_that_ignores_it_and_what_that_started(site):
    handlers = """
    def stubborn(task):
        if task.attempt == 1:
            subprocess.Popen(["sh", "hold.sh"], cwd=HERE)
        while task.attempt == 1:
            try:
                return hold(task)
            except BaseException:
                pass
        states = subprocess.run(["ps", "-o", "stat=", "-p", ",".join((HERE / "held").read_text().split())],
                                capture_output=True, text=True).stdout
        return {"alive": [state for state in states.split() if "Z" not in state]}
    """
    site.define("serviceTasks: [{name: hang, handler: stubborn, timeout: 1s, noOfRetries: 1}]", handlers)
    assert site.expect(0, *RUN, "--json").json["variables"] == {"alive": []}
    assert site.marks("held")


@pytest.mark.parametrize(
    ("number", "code", "status"), [(signal.SIGTERM, 143, "interrupted"), (signal.SIGINT, 130, "suspended")]
)
@pytest.mark.parametrize(
    ("action", "count"),
    [(FAMILY, 3), ("\n    handler: hold", 1), ("\n    handler: hold\n    timeout: 1h", 1)],
    ids=["command", "handler", "isolated"],
)
def test_a_signal_stops_the_work_and_leaves_the_run_resumable(site, action, count, number, code, status):
    site.define(f"serviceTasks:\n  - {{name: first, handler: mark}}\n  - name: hang{action}")
    runner = site.start(*RUN)
    site.held(count)
    runner.send_signal(number)
    stopped = finish(runner)
    assert (stopped.code, site.get().status, site.living()) == (code, status, [])
    assert "liteproc resume" in stopped.err and "Traceback" not in stopped.err
    site.open_gate()
    site.expect(0, "resume", "job/k")
    assert site.marks() == ["first"]


@pytest.mark.parametrize("command", [("resume", "job/k"), ("tick",)])
def test_after_sigkill_no_second_copy_starts_beside_a_surviving_command(site, command):
    site.define(f"serviceTasks:\n  - name: hang{FAMILY}")
    runner = site.start(*RUN)
    orphans = site.held(3)
    runner.kill()
    runner.wait()
    assert site.get().status == "interrupted" and site.living() == orphans
    heir = site.start(*command)
    site.held(4)
    assert not set(site.living()) & set(orphans)
    site.open_gate()
    assert finish(heir).code == 0 and site.get().status == "completed"


def test_cancel_ends_what_a_killed_runner_left(site):
    site.define("serviceTasks: [{name: hang, command: [sh, hold.sh]}]")
    runner = site.start(*RUN)
    site.held()
    runner.kill()
    runner.wait()
    site.expect(0, "cancel", "job/k")
    assert (site.get().status, site.living(), len(site.marks("held"))) == ("cancelled", [], 1)


def test_a_handler_with_a_timeout_dies_with_its_runner(site):
    site.define("serviceTasks: [{name: hang, handler: hold, timeout: 1h}]")
    runner = site.start(*RUN)
    site.held()
    runner.kill()
    site.wait_until(lambda: not site.living())


def test_a_crash_during_backoff_keeps_the_count_and_the_due_time(site):
    site.define("""
    serviceTasks:
      - name: flaky
        shell: echo $LITEPROC_ATTEMPT >> marks; exit 7
        retry: {attempts: 3, delay: 1ms, backoff: 600000}
    """)
    runner = site.start(*RUN)
    due = site.wait_for_run(lambda run: run.waits and run.waits[0].details["attempt"] == 3).due
    runner.kill()
    runner.wait()
    assert site.expect(3, "resume", "job/k", "--wait", "0", "--json").json["due"] == due
    with site.runner(clock=lambda: 2**42) as later:
        later.tick()
    assert site.marks() == ["1", "2", "3"] and site.get().error["code"] == 7


def test_a_task_in_doubt_after_its_timeout_is_not_retried(site):
    site.define("""
    serviceTasks:
      - {name: pay, shell: echo pay >> marks; sh hold.sh, timeout: 300ms, onCrash: ask, noOfRetries: 3}
    """)
    site.expect(3, *RUN)
    site.expect(3, *RUN)
    site.expect(0, "resume", "--all", "--status", "waiting")
    run = site.expect(0, "resume", "job/k", "--done", "--var", "receipt=R-7", "--json").json
    assert run["variables"] == {"receipt": "R-7"} and site.marks() == ["pay"]


def test_a_run_that_keeps_killing_its_runner_goes_alone_and_then_fails(site):
    handlers = """
    def work(task):
        write("marks", task.variables["who"])
        if task.variables["who"] == "bystander":
            return hold(task)
        while not (HERE / "held").exists() or (HERE / "gate").exists() and not (HERE / "fire").exists():
            time.sleep(0.01)
        os.kill(os.getpid(), 9)
    """
    site.define("serviceTasks: [{name: work, handler: work}]", handlers)
    site.write("rows.jsonl", '{"who": "poison"}\n{"who": "bystander"}\n')
    commands = ("batch", "job", "--input", "rows.jsonl", "--key-field", "who"), ("tick",)
    for deaths, command in enumerate(commands, 1):
        runner = site.start(*command, "--jobs", 2)
        site.wait_until(lambda: len(site.marks()) == 2 * deaths)  # noqa: B023
        trigger = site.write("processes/fire", "")
        assert finish(runner).code == -9
        trigger.unlink()
    site.open_gate()
    site.expect(-9, "tick", "--jobs", 2)
    site.expect(1, "tick", "--jobs", 2)
    site.expect(0, "tick")
    assert site.get("job/bystander").status == "completed" and site.get("job/poison").error["code"] == "crash"
    assert sorted(site.marks()) == 3 * ["bystander"] + 3 * ["poison"]
