import shutil
from pathlib import Path

import pytest

import liteproc
from command import Result

EXAMPLES = Path(__file__).parents[2] / "processes"
DONE = {"status": "completed"}


def task(name, **fields):
    return {"name": name, "handler": name, **fields}


@pytest.fixture
def play(space, runner):
    """Play one scenario of the process p."""

    def play(crash_everywhere=False, **scenario):
        space.write("processes/p.scenarios.json", {"scenarios": {"it": scenario}})
        [verdict] = runner.test("p", crash_everywhere=crash_everywhere).scenarios
        return verdict

    return play


@pytest.mark.parametrize("example", sorted(folder.name for folder in EXAMPLES.iterdir() if folder.is_dir()))
def test_each_example_passes_with_every_branch_and_through_every_crash(example, tmp_path):
    folder = shutil.copytree(EXAMPLES / example, tmp_path / example, ignore=shutil.ignore_patterns("__*"))
    before = sorted(folder.rglob("*"))
    with liteproc.Runner(folder, tmp_path / "state") as runner:
        tested = runner.test(crash_everywhere=True)
    assert [verdict for verdict in tested.scenarios if not verdict.ok] == []
    assert tested.untaken == []
    assert [file for file in sorted(folder.rglob("*")) if "__pycache__" not in file.parts] == before
    assert not (tmp_path / "state").exists()


def test_the_command_reports_a_miss_with_its_line_and_creates_no_state(space):
    space.run("init")
    assert space.run("test", "--quiet") == Result(0, "", "")
    file = space.folder / "processes/order.scenarios.yaml"
    text = file.read_text().replace("parcels: 1", "parcels: 2")
    file.write_text(text)
    line = text[: text.index("parcels: 2")].count("\n") + 1
    result = space.run("test", "orderProcess")
    assert result.code == 1
    assert f"order.scenarios.yaml:{line}: variables.parcels: expected 2, got 1" in result.out
    assert "3 of 4 scenarios passed; 6 of 6 branches taken" in result.out
    assert [one["ok"] for one in space.run("test", "--json").json["scenarios"]] == [False, True, True, True]
    assert not space.state.exists()


def test_all_faults_come_at_once_with_lines_and_suggestions(space, define):
    define(task("charge"), {"name": "ask", "userTask": {}})
    space.write(
        "processes/p.scenarios.yaml",
        "scenarios:\n  a:\n    mocks:\n      chrage: {}\n      ask: {}\n"
        "    steps: [{wait: soon}]\n    expect: {path: [charg]}\n  b: {}\n",
    )
    result = space.run("test")
    assert result.code == 2
    for fault in (
        ':4: scenarios.a.mocks.chrage: p has no task "chrage". Did you mean "charge"?',
        ':5: scenarios.a.mocks.ask: "ask" is no handler',
        ':6: scenarios.a.steps[0].wait: "soon" is not a duration',
        ':7: scenarios.a.expect.path[0]: p has no task "charg"',
        ":8: scenarios.b: it expects nothing",
    ):
        assert fault in result.err


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"scenarios": {}}, "must not be empty"),
        ({"scenarios": {"a": {"expect": {}}}}, "must not be empty"),
        ({"scenarios": {"a": {"expect": {"variables": {}}}}}, "must not be empty"),
        ({"scenarios": {"a": {"expcet": DONE}}}, 'Did you mean "expect"'),
        ({"scenarios": {"a": {"expect": {"status": "complete"}}}}, 'Did you mean "completed"'),
        ({"scenarios": {"a": {"expect": DONE, "mocks": {"a": {"total": 1}}}}}, 'unknown field "total"'),
        ({"scenarios": {"a": {"expect": DONE, "steps": [{"wait": 1, "cancel": "no"}]}}}, "only one of"),
        ({"scenarios": {"a": {"expect": DONE, "now": "noon"}}}, "is not a time"),
        ({"scenarios": {"a": {"expect": DONE, "key": "k" * 2000}}}, "at most 1000 characters"),
        ({"scenarios": {"a": {"expect": DONE, "real": ["q/a"]}}}, 'no process "q"'),
        ({"scenarios": {"a": {"expect": DONE, "process": "q"}}}, 'not of "q"'),
        ({"scenarios": {"a": {"steps": [{"expect": DONE, "refused": "x"}]}}}, "is not allowed"),
    ],
)
def test_a_faulty_file_is_refused(space, define, runner, content, message):
    define(task("a"))
    space.write("processes/p.scenarios.json", content)
    with pytest.raises(liteproc.DocumentError, match=message):
        runner.test()


def test_no_scenarios_and_misnamed_ones_are_no_pass(space, define, runner):
    define(task("a"), key="payment")
    with pytest.raises(liteproc.NotFound, match="no scenarios in"):
        runner.test()
    with pytest.raises(liteproc.NotFound, match=r"payment\.scenarios\.yaml"):
        runner.test("payment")
    space.write("processes/paymnet.scenarios.yaml", "scenarios: {}")
    with pytest.raises(liteproc.DocumentError, match='Did you mean "payment"'):
        runner.test()


def test_a_task_runs_only_if_the_scenario_says_so(space, define, play):
    touched = space.folder / "touched"
    define({"name": "touch", "command": ["touch", str(touched)]})
    assert '"touch", which has no mock' in play(expect={"status": "failed"}).faults[0]
    assert play(mocks={"touch": {}}, real=True, expect=DONE).ok
    assert not touched.exists()
    assert play(real=["touch"], expect=DONE).ok
    assert touched.exists()


def test_a_mock_needs_no_handler_and_no_secret_but_hides_no_faulty_template(define, play):
    call = {"name": "b", "command": ["send", "{{ to }}"], "env": {"KEY": "{{ $secrets.KEY }}"}}
    define(task("a"), call, secrets={"KEY": {"env": "NO_SUCH_VARIABLE"}})
    mocks = {"a": {}, "b": {}}
    assert play(input={"to": "x"}, mocks=mocks, expect=DONE).ok
    assert play(mocks=mocks, expect={"status": "failed", "task": "b", "error": "to"}).ok
    assert "cannot really run" in play(real=True, expect={"status": "failed"}).faults[0]


def test_values_are_compared_as_json(define, play):
    define({"name": "a", "set": {"n": 1, "none": None}})
    assert play(expect={"variables": {"n": 1.0, "none": None}}).ok
    assert not play(expect={"variables": {"n": True}}).ok
    assert "it is not set" in play(expect={"variables": {"other": None}}).faults[0]


def test_long_sleeps_need_a_wait_and_short_ones_do_not(define, play):
    define({"name": "nap", "sleep": "10m"}, {"name": "night", "sleep": "8h"})
    steps = [{"expect": {"task": "night"}}, {"wait": "7h59m"}, {"expect": {"task": "night"}}, {"wait": "1m"}]
    assert play(steps=steps, expect=DONE).ok


def test_cancelling_compensates_and_a_step_that_is_not_refused_fails(define, play):
    define(task("a", compensate={"handler": "undo"}), {"name": "ask", "userTask": {}})
    mocks = {"a": {}, "a.compensate": {}}
    expect = {"status": "cancelled", "path": ["a", "ask", "a.compensate"]}
    assert play(True, mocks=mocks, steps=[{"cancel": "no"}], expect=expect).ok
    assert "it was not refused" in play(mocks=mocks, steps=[{"answer": {}, "refused": "x"}]).faults[0]
    assert "it was refused" in play(mocks=mocks, steps=[{"signal": "s"}], expect=DONE).faults[0]


def test_a_loop_without_end_fails_the_scenario(define, play, monkeypatch):
    monkeypatch.setattr("liteproc.proving.sandbox.MAX_COMMITS", 200)
    define(task("a", exclusiveGateway={"expression": "true", "onTrue": "a", "onFalse": "_end"}))
    assert "Does a loop never end" in play(mocks={"a": {}}, expect=DONE).faults[0]


def test_untaken_branches_are_reported(space, define, runner):
    gateway = {"expression": "n > 1", "onTrue": "_end", "onFalse": "_fail"}
    define(task("a", exclusiveGateway=gateway, onError="_end"))
    space.write(
        "processes/p.scenarios.yaml", "scenarios: {a: {mocks: {a: {returns: {n: 2}}}, expect: {task: null}}}"
    )
    tested = runner.test()
    assert tested.ok
    assert [(one.target, one.when) for one in tested.untaken] == [
        ("_fail", "otherwise"),
        ("_end", "on failure"),
    ]


def test_ids_and_chance_are_the_same_each_time(space, define, play):
    space.write("processes/handlers.py", "def a(task): return {'ids': [task.run_id, task.idempotency_key]}")
    define(task("a"))
    first, second = (play(real=True, expect={"variables": {"ids": 0}}).faults for _ in range(2))
    assert first == second != []


def test_a_mock_that_replies_otherwise_the_second_time_is_named(define, play):
    define(task("a"), task("charge"), task("pay", onCrash="ask"))
    charge = {"returns": {"receipt": 1}, "again": {"fails": "a duplicate"}}
    verdict = play(True, mocks={"a": {}, "charge": charge, "pay": {}}, expect=DONE)
    assert not verdict.ok
    assert (verdict.crashes.twice, verdict.crashes.in_doubt) == (["a", "charge"], ["pay"])
    [change] = verdict.crashes.changes
    assert change.tasks == ["charge"]
    assert 'the status is "failed", not "completed"' in change.difference


HANDLERS = """
import datetime, pathlib, time, uuid

def append(task):
    with open(task.variables["file"], "a") as file:
        file.write("x")

def count(task):
    return {"size": len(pathlib.Path(task.variables["file"]).read_text())}

def both(task):
    append(task)
    return count(task)

def honest(task):
    task.progress({"share": 0.5})
    now = datetime.datetime.now().isoformat()
    ids = [str(uuid.uuid4()), uuid.uuid4().hex, task.idempotency_key]
    return {"made": [*ids, time.time(), time.time_ns(), now]}
"""


@pytest.mark.parametrize(
    ("tasks", "in_scratch", "blamed"),
    [
        ([task("honest"), task("append"), task("count")], True, [["append"]]),
        ([{"name": "fork", "parallel": [task("honest"), task("append")]}, task("count")], True, [["append"]]),
        ([task("honest"), task("both"), task("count")], False, [["both"]]),
        ([task("honest")], True, []),
    ],
)
def test_a_side_effect_is_blamed_on_its_task_alone(space, define, play, tasks, in_scratch, blamed):
    space.write("processes/handlers.py", HANDLERS)
    define(*tasks)
    file = "{{ $scratch }}/ledger" if in_scratch else str(space.folder / "ledger")
    verdict = play(True, input={"file": file}, real=True, expect=DONE)
    assert verdict.faults == []
    assert [change.tasks for change in verdict.crashes.changes] == blamed


def test_a_list_of_replies_is_no_false_alarm_when_a_crash_reorders_elements(define, play):
    loop = {"in": "[1, 2, 3]", "as": "n", "concurrency": 3, "collect": "all"}
    define(task("a", forEach=loop, noOfRetries=1))
    replies = [{"fails": "busy"}, *({"returns": {"n": n}} for n in range(3))]
    expect = {"variables": {"all": [{"n": 2}, {"n": 0}, {"n": 1}]}}
    verdict = play(True, mocks={"a": replies}, expect=expect)
    assert (verdict.faults, verdict.crashes.changes, verdict.crashes.twice) == ([], [], ["a"])


def test_an_app_takes_its_hook_signal_through_every_crash(space, runner):
    activities = {
        "t": {"type": "trigger", "stats": {"id": "{t.input.data.id}"}},
        "wait": {"type": "activity", "job": {"maps": {"paid": "{$self.hook.data.amount}"}}},
    }
    graph = {"subscribes": "bill", "activities": activities, "transitions": {"t": [{"to": "wait"}]}}
    app = {"id": "shop", "version": "1", "graphs": [graph | {"hooks": {"bill.paid": [{"to": "wait"}]}}]}
    space.write("processes/bill.json", {"app": app})
    steps = [
        {"signal": "bill.paid", "data": {"id": "B-2"}, "refused": "no job was waiting"},
        {"signal": "bill.paid", "data": {"id": "B-1", "amount": 5}},
    ]
    scenario = {"input": {"id": "B-1"}, "steps": steps, "expect": DONE | {"variables": {"paid": 5}}}
    space.write("processes/bill.scenarios.json", {"scenarios": {"it": scenario}})
    [verdict] = runner.test(crash_everywhere=True).scenarios
    assert (verdict.faults, verdict.crashes.points, verdict.crashes.changes) == ([], 2, [])
