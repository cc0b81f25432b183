"""Graph apps as they run: the cases that the original engine answered, then each rule of the format."""

import json
import re
import shutil
import textwrap
from contextlib import ExitStack
from pathlib import Path

import pytest

import liteproc

TESTS = Path(__file__).parents[1]
CASES = [
    pytest.param(path.parent, case, id=f"{path.parent.name}-{number}")
    for path in sorted(TESTS.glob("vectors/apps/*/cases.json"))
    for number, case in enumerate(json.loads(path.read_text()))
]
HANDLERS = """
import liteproc

def echo(task):
    return dict(task.variables)

def reply(task):
    given = task.variables
    return liteproc.Reply(given.get("data"), code=given.get("code"), status=given.get("status", "success"))

def flaky(task):
    if task.attempt > task.variables["failures"]:
        return {"attempt": task.attempt}
    if "code" in task.variables:
        return liteproc.Reply({"message": f"attempt {task.attempt}"}, task.variables["code"], "error")
    raise RuntimeError("crashed")

def stages(task):
    task.progress({"stage": "begun", "early": 1})
    if task.variables:
        return liteproc.Reply({"message": "lost"}, status="error")
    return {"stage": "done"}
"""


@pytest.fixture
def open_runner(tmp_path):
    (tmp_path / "handlers.py").write_text(HANDLERS)
    with ExitStack() as stack:
        yield lambda: stack.enter_context(liteproc.Runner(path=[tmp_path], store="memory"))


@pytest.fixture
def load(tmp_path, open_runner):
    """Make an app of graphs, which subscribe to "go" and "sub"."""

    def load(*graphs):
        head = "app: {id: shop, version: 3, settings: {limit: 5}}\ngraphs:\n"
        bodies = [
            f"  - subscribes: {topic}\n{textwrap.indent(textwrap.dedent(graph), '    ')}\n"
            for topic, graph in zip(("go", "sub"), graphs, strict=False)
        ]
        (tmp_path / "app.yaml").write_text(head + "".join(bodies))
        return open_runner()

    return load


def signal(runner, topic, data):
    """The job that took the signal, if any did."""
    try:
        [delivery] = runner.signal(topic, data)
    except liteproc.NotFound:
        return None
    return delivery.run


def published(runner, topic):
    return [event.data for event in runner.events(topic)]


@pytest.mark.parametrize(("folder", "case"), CASES)
def test_vector(folder, case, tmp_path, open_runner):
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    runner = open_runner()
    if case.get("refused"):
        with pytest.raises(liteproc.InputError):
            runner.run(case["topic"], case["input"])
        assert not list(runner.list())
        return
    run = runner.run(case["topic"], case["input"])
    for each in case.get("signals", ()):
        assert run.status == "waiting"
        run = signal(runner, each["topic"], each["data"]) or run
    assert json.dumps(run.variables, sort_keys=True) == json.dumps(case["output"], sort_keys=True)
    assert run.error == case.get("error")
    assert run.status == ("failed" if "error" in case else "completed")


@pytest.mark.parametrize(
    ("price", "approved", "notice"),
    [(99.99, True, "is confirmed."), (100, False, "is declined: the price must be under 100.")],
)
def test_the_approval_example(price, approved, notice):
    folder = TESTS.parent / "processes/approval"
    order = json.loads((folder / "approval.vars.json").read_text()) | {"price": price}
    with liteproc.Runner(path=[folder], store="memory") as runner:
        run = runner.run("order.approval.requested", order)
        assert (run.status, run.key, run.variables["approved"]) == ("completed", order["id"], approved)
        assert run.variables["notice"].endswith(notice)
        assert [result["data"] for result in published(runner, "order.approval.responded")] == [run.variables]
        stats = runner.measures("order.approval.price.requested", data=order)
        assert (stats["key"], stats["count"]) == ("lamp", 1)
        assert {"target": "price", "type": "avg", "value": price} in stats["measures"]
        assert len(list(runner.events())) == 2, "measures are not events"


def test_references_read_the_whole_job(load):
    run = load("""
        activities:
          t:
            type: trigger
            stats: {id: '{t.output.data.id}', key: '{t.output.data.list.0}'}
            job: {maps: {own: '{$job.metadata.jid}', box: {a: 1}}}
          w: {type: worker, topic: echo, input: {maps: {box: sent, n: '{t.input.data.list.length}'}}}
          a:
            type: activity
            job:
              maps:
                sent: '{w.input.data}'
                nothing: '{$self.output.data}'
                before: '{$job.data}'
                limit: '{app.settings.limit}'
                job: '{$job.metadata}'
                worker: '{w.output.metadata}'
        transitions: {t: [{to: w}], w: [{to: a}]}
    """).run("go", {"id": 7, "list": ["x", "y"]})
    data = dict(run.variables)
    job, worker = dict(data.pop("job")), dict(data.pop("worker"))
    early = {"own": "7", "box": {"a": 1}}
    assert data == early | {"sent": {"box": "sent", "n": 2}, "before": early, "limit": 5}
    times = [job.pop("jc"), worker.pop("ac"), worker.pop("au"), job.pop("ju")]
    assert times == sorted(times)
    assert all(re.fullmatch(r"20\d{12}\.\d{3}", time) for time in times)
    assert int(job.pop("ts")) == int(times[0][:12]) // 5 * 5
    assert job == {"jid": "7", "key": "x", "tpc": "go", "app": "shop", "vrs": "3"}
    assert worker == {"aid": "w", "atp": "worker", "stp": "echo"}


def test_the_key_is_the_same_whenever_it_is_read(load):
    run = load("""
        activities:
          t:
            type: trigger
            stats:
              key: {'@pipe': [['{@math.random}', '{@date.now}', '{$job.data.first}'], ['{@string.concat}']]}
            job: {maps: {first: '{$job.metadata.key}'}}
          a: {type: activity, sleep: 0.005, job: {maps: {last: '{$job.metadata.key}'}}}
        transitions: {t: [{to: a}]}
    """).run("go", {})
    assert run.variables["first"] == run.variables["last"]


def test_job_maps_see_the_earlier_state_and_merge_by_leaf(load):
    run = load("""
        activities:
          t: {type: trigger, job: {maps: {a: 1, b: 2, deep: {x: 1}, whole: {x: 1}, kept: 1, cleared: 1}}}
          a:
            type: activity
            job:
              maps:
                a: '{$job.data.b}'
                b: '{$job.data.a}'
                deep: {y: /tmp}
                whole: '{t.output.data}'
                kept: '{t.output.data.absent}'
                cleared: null
                never: {x: '{t.output.data.absent}'}
        transitions: {t: [{to: a}]}
    """).run("go", {"y": ""})
    swapped = {"a": 2, "b": 1, "kept": 1, "cleared": None}
    assert run.variables == swapped | {"deep": {"x": 1, "y": "/tmp"}, "whole": {"y": ""}}


@pytest.mark.parametrize(
    ("rules", "fires"),
    [
        ("{to: a, code: 404}", True),
        ("{to: a, conditions: {}}", True),
        ("{to: a, conditions: {gate: or}}", False),
        ("{to: a, conditions: {code: 201}}", False),
        ("{to: a, conditions: {match: [{expected: 1.0, actual: '{$job.data.one}'}]}}", True),
        ("{to: a, conditions: {match: [{expected: true, actual: '{$job.data.one}'}]}}", False),
        ("{to: a, conditions: {match: [{expected: null, actual: '{$job.data.absent}'}]}}", False),
        ("{to: a, conditions: {match: [{expected: [], actual: []}]}}", False),
        ("{to: a, conditions: {match: [{expected: '{$job.data.one}', actual: 1}]}}", False),
        ("{to: a}, {to: a, conditions: {code: 404}}", True),
        ("{to: a}, {to: a}", True),
    ],
)
def test_transitions(load, rules, fires):
    runner = load(f"""
        activities: {{t: {{type: trigger, job: {{maps: {{one: 1}}}}}}, a: {{type: emit, topic: fired}}}}
        transitions: {{t: [{rules}]}}
    """)
    assert runner.run("go", {}).status == "completed"
    assert published(runner, "fired") == [{}] * fires


def test_an_activity_with_two_parents_runs_once(load):
    runner = load("""
        activities:
          t: {type: trigger}
          a: {type: worker, topic: echo}
          b: {type: activity}
          both: {type: emit, topic: met, input: {maps: {by: '{$job.metadata.tpc}'}}}
          after: {type: activity, job: {maps: {sent: '{both.input.data.by}'}}}
        transitions: {t: [{to: a}, {to: b}], a: [{to: both}], b: [{to: both}], both: [{to: after}]}
    """)
    assert runner.run("go", {}).variables == {"sent": "go"}
    assert published(runner, "met") == [{"by": "go"}]


def test_an_error_stays_on_the_job_and_is_published_while_other_branches_finish(load):
    runner = load("""
        publishes: done
        activities:
          t: {type: trigger}
          w:
            type: worker
            topic: reply
            input: {maps: {status: error, data: {message: broke, error: {part: 9}}}}
            job: {maps: {mapped: true}}
          always: {type: activity, job: {maps: {own: '{w.output.metadata.err}', job: '{$job.metadata.err}'}}}
          other: {type: activity, sleep: 0.02, job: {maps: {other: true}}}
        transitions: {t: [{to: w}, {to: other}], w: [{to: always}]}
    """)
    run = runner.run("go", {})
    error = {"message": "broke", "code": 500, "error": {"part": 9}}
    assert (run.status, run.error) == ("failed", {"message": "broke", "code": 500})
    assert run.variables.keys() == {"own", "job", "other"}
    assert json.loads(run.variables["own"]) == json.loads(run.variables["job"]) == error
    [result] = published(runner, "done")
    assert (result["data"], result["error"], result["metadata"]["jid"]) == (run.variables, error, run.id)


@pytest.mark.parametrize(
    ("given", "attempt", "error"),
    [
        ({"failures": 2, "code": 503}, 3, None),
        ({"failures": 3, "code": 503}, None, {"message": "attempt 3", "code": 503}),
        ({"failures": 1, "code": 502}, None, {"message": "attempt 1", "code": 502}),
        ({"failures": 1}, 2, None),
    ],
)
def test_retries_go_by_code(load, given, attempt, error):
    run = load("""
        activities:
          t: {type: trigger}
          w:
            type: worker
            topic: flaky
            retry: {503: [2], '500': [1]}
            input: {maps: {failures: '{t.output.data.failures}', code: '{t.output.data.code}'}}
            job: {maps: {attempt: '{$self.output.data.attempt}'}}
        transitions: {t: [{to: w}]}
    """).run("go", given)
    assert (run.variables.get("attempt"), run.error) == (attempt, error)


@pytest.mark.parametrize(("given", "stage"), [({}, "done"), ({"fail": 1}, "begun")])
def test_a_pending_reply_is_mapped_and_fires_nothing(load, given, stage):
    runner = load("""
        activities:
          t: {type: trigger}
          w:
            type: worker
            topic: stages
            input: {maps: {fail: '{t.output.data.fail}'}}
            job: {maps: {stage: '{$self.output.data.stage}', early: '{$self.output.data.early}'}}
          next: {type: emit, topic: seen, input: {maps: {stage: '{w.output.data.stage}'}}}
        transitions: {t: [{to: w}], w: [{to: next}]}
    """)
    assert runner.run("go", given).variables == {"stage": stage, "early": 1}
    assert published(runner, "seen") == [{"stage": stage}]


@pytest.mark.parametrize(("n", "where"), [(1, "input"), (2, "output"), (3, "output"), (4, None)])
def test_a_schema_mismatch_is_an_error_400(load, n, where):
    run = load("""
        output: {schema: {properties: {n: {minimum: 4}, extra: {default: 1}}}}
        activities:
          t: {type: trigger}
          w:
            type: worker
            topic: echo
            input: {schema: {properties: {n: {minimum: 2}}}, maps: {n: '{t.output.data.n}'}}
            output: {schema: {properties: {n: {minimum: 3}}}}
            job: {maps: {n: '{$self.output.data.n}'}}
        transitions: {t: [{to: w}]}
    """).run("go", {"n": n})
    assert run.variables == ({"n": n} if n > 2 else {})
    assert (run.error and (run.error["code"], run.error["message"].split(".")[0])) == (where and (400, where))


@pytest.mark.parametrize(
    "activity",
    [
        "{type: activity, job: {maps: {x: {'@pipe': [['{'], ['{@json.parse}']]}}}}",
        "{type: worker, topic: echo, input: {maps: {x: {'@pipe': [[a, 1e9], ['{@string.repeat}']]}}}}",
        "{type: activity, sleep: '{t.output.data.absent}'}",
        "{type: iterate, topic: go, items: '{t.output.data.absent}'}",
    ],
)
def test_a_value_that_cannot_be_computed_fails_the_job_with_500(load, activity):
    runner = load(f"activities: {{t: {{type: trigger}}, a: {activity}}}\ntransitions: {{t: [{{to: a}}]}}")
    run = runner.run("go", {})
    assert (run.status, run.task, run.error["code"]) == ("failed", "a", 500)


@pytest.mark.parametrize("seconds", [0.01, "0.01", -3])
def test_a_sleeper_maps_on_entry_and_on_waking(load, seconds):
    run = load("""
        activities:
          t: {type: trigger, job: {maps: {times: 0}}}
          a:
            type: activity
            sleep: '{t.output.data.seconds}'
            job: {maps: {times: {'@pipe': [['{$job.data.times}', 1], ['{@number.add}']]}}}
        transitions: {t: [{to: a}]}
    """).run("go", {"seconds": seconds})
    assert (run.status, run.variables) == ("completed", {"times": 2})


def test_a_hook_without_conditions_wants_the_job_id(load):
    runner = load("""
        activities:
          t: {type: trigger, stats: {id: '{t.input.data.id}'}}
          a:
            type: activity
            sleep: 0
            hook: {type: object, required: [by]}
            job: {maps: {by: '{$self.hook.data.by}', entered: true}}
        transitions: {t: [{to: a}]}
        hooks: {poke: [{to: a}]}
    """)
    assert signal(runner, "poke", {"id": 1, "by": "early"}) is None
    first, _ = runner.run("go", {"id": 1}), runner.run("go", {"id": 2})
    assert (first.status, first.variables) == ("waiting", {"entered": True})
    assert signal(runner, "poke", {"by": "nobody"}) is None
    assert signal(runner, "other", {"id": 1, "by": "wrong topic"}) is None
    woken = signal(runner, "poke", {"id": 1, "by": "Ada"})
    assert (woken.id, woken.status, woken.variables["by"]) == (first.id, "completed", "Ada")
    assert signal(runner, "poke", {"id": 1, "by": "again"}) is None
    assert signal(runner, "poke", {"id": "2"}).error["code"] == 400


def test_a_hook_sees_job_data_that_changed_while_it_waited(load):
    runner = load("""
        activities:
          t: {type: trigger, job: {maps: {ticket: old}}}
          a: {type: activity}
          b: {type: worker, topic: echo, job: {maps: {ticket: NEW}}}
        transitions: {t: [{to: a}, {to: b}]}
        hooks:
          poke:
            - to: a
              conditions:
                match:
                  - {expected: '{$job.data.ticket}', actual: '{$self.hook.data.ticket}'}
                  - {expected: X, actual: {'@pipe': [['{a.hook.data.mark}'], ['{@string.toUpperCase}']]}}
    """)
    runner.run("go", {})
    assert signal(runner, "poke", {"ticket": "NEW"}) is None, "the pipe throws, which must not fail the job"
    assert signal(runner, "poke", {"ticket": "old", "mark": "x"}) is None
    assert signal(runner, "poke", {"ticket": "NEW", "mark": "x"}).status == "completed"


AWAITING = """
    activities:
      t: {type: trigger, stats: {id: '{t.input.data.id}'}}
      call:
        type: await
        topic: sub
        input: {maps: {id: '{t.input.data.child}', status: '{t.input.data.status}'}}
        job: {maps: {child: '{$self.output.data}'}}
      caught: {type: activity, job: {maps: {caught: true}}}
    transitions: {t: [{to: call}], call: [{to: caught, conditions: {code: 409}}]}
"""
CHILD = """
    activities:
      u:
        type: trigger
        stats: {id: '{u.input.data.id}'}
        job: {maps: {job: '{$job.metadata.jid}', parent: ['{$job.metadata.pj}', '{$job.metadata.pa}']}}
      w: {type: worker, topic: reply, input: {maps: {status: '{u.input.data.status}', code: 409}}}
    transitions: {u: [{to: w}]}
"""


def test_an_await_takes_its_childs_data_or_error(load):
    runner = load(AWAITING, CHILD)
    run = runner.run("go", {"id": "p1", "child": "c1"})
    assert (run.status, run.variables) == ("completed", {"child": {"job": "c1", "parent": ["p1", "call"]}})
    run = runner.run("go", {"id": "p2", "child": "c2", "status": "error"})
    assert (run.variables, run.error) == ({"caught": True}, {"message": "unknown", "code": 409})


def test_a_job_id_is_a_key_for_the_whole_app(load):
    runner = load(AWAITING, CHILD)
    first = runner.run("go", {"id": "p", "child": "c"})
    assert runner.run("go", {"child": "c", "id": "p"}).id == first.id
    refused = [("go", {"id": "p", "child": "d"}), ("sub", {"id": "p"})]
    for topic, given in refused + [("sub", given) for given in ({}, {"id": None}, {"id": ""}, {"id": [1]})]:
        with pytest.raises(liteproc.InputError):
            runner.run(topic, given)
    for given in ({"id": "q", "child": "p"}, {"id": "r", "child": "r"}, {"id": "s"}):
        assert runner.run("go", given).error["code"] == 500


@pytest.mark.parametrize("concurrency", [1, 3])
@pytest.mark.parametrize("waits", [[], [0.03, 0, 0.01, 0]])
def test_iterate_collects_its_children_in_order(load, concurrency, waits):
    parent = """
        activities:
          t: {type: trigger}
          each:
            type: iterate
            topic: sub
            items: '{t.output.data.waits}'
            concurrency: WIDTH
            input: {maps: {wait: '{$self.item}'}}
            job: {maps: {all: '{$self.output.data.results}'}}
        transitions: {t: [{to: each}]}
    """
    child = """
        activities:
          u: {type: trigger}
          nap: {type: activity, sleep: '{u.output.data.wait}', job: {maps: {slept: '{u.output.data.wait}'}}}
        transitions: {u: [{to: nap}]}
    """
    run = load(parent.replace("WIDTH", str(concurrency)), child).run("go", {"waits": waits})
    assert (run.status, run.variables) == ("completed", {"all": [{"slept": wait} for wait in waits]})


def test_iterate_takes_the_error_of_a_child(load):
    parent = """
        activities:
          t: {type: trigger}
          each:
            type: iterate
            topic: sub
            items: [{id: a}, {id: b, status: error}, {id: c}]
            input: {maps: {id: '{$self.item.id}', status: '{$self.item.status}'}}
          caught: {type: activity, job: {maps: {caught: true}}}
        transitions: {t: [{to: each}], each: [{to: caught, conditions: {code: 409}}]}
    """
    run = load(parent, CHILD).run("go", {})
    assert (run.variables, run.error["code"]) == ({"caught": True}, 409)


def test_publishing_starts_no_graph(load):
    runner = load("publishes: sub\nactivities: {t: {type: trigger}}", "activities: {u: {type: trigger}}")
    runner.run("go", {})
    assert [result["data"] for result in published(runner, "sub")] == [{}]
    assert [run.process for run in runner.list()] == ["go"]


def test_a_stored_job_goes_on_without_its_files(tmp_path):
    folder = shutil.copytree(TESTS / "vectors/apps/leave-request", tmp_path / "app")
    with liteproc.Runner(path=[folder], state_dir=tmp_path / "state") as runner:
        runner.batch("leave.ask", [{"id": f"lv-{days}", "days": days} for days in range(20)])
    (folder / "app.yaml").unlink()
    with liteproc.Runner(path=[folder], state_dir=tmp_path / "state") as runner:
        run = signal(runner, "leave.decided", {"id": "lv-7", "final": True, "verdict": "decline"})
    assert run.variables == {"days": 7, "ticket": "lv-7", "verdict": "decline", "granted": False}


def test_expire_takes_the_place_of_prunes_age(load):
    runner = load("expire: 3600\nactivities: {t: {type: trigger}}", "activities: {u: {type: trigger}}")
    for topic in ("go", "sub"):
        runner.run(topic, {})
    clock = runner.clock
    runner.clock = lambda: clock() + 60_000
    runner.prune("1s")
    assert [run.process for run in runner.list()] == ["go"]
    runner.clock = lambda: clock() + 3_601_000
    runner.prune("30d")
    assert not list(runner.list())


def test_an_error_that_no_transition_caught_can_be_resumed(load):
    runner = load("""
        publishes: done
        activities:
          t: {type: trigger, stats: {key: all}}
          w: {type: worker, topic: flaky, input: {maps: {failures: 1}}}
        transitions: {t: [{to: w}]}
    """)
    assert runner.resume(runner.run("go", {}).id).status == "completed"
    assert ["error" in result for result in published(runner, "done")] == [True, False]
    assert runner.measures("go")["count"] == 1
