"""What every run can do, a graph app's job can do."""

import json
import signal

import pytest

from command import finish

APP = """
app:
  id: depot
  version: 1
  graphs:
    - subscribes: load
      publishes: loaded
      expire: 0
      activities:
        order:
          type: trigger
          stats: {id: '{order.input.data.id}'}
          job: {maps: {lot: {'@pipe': [['{@math.random}']]}}}
        each:
          type: iterate
          topic: weigh
          items: '{order.output.data.crates}'
          input: {maps: {crate: '{$self.item}'}}
          job: {maps: {weights: '{$self.output.data.results}'}}
      transitions: {order: [{to: each}]}
    - subscribes: weigh
      activities:
        crate:
          type: trigger
          stats:
            key: crates
            measures: [{measure: sum, target: '{crate.input.data.crate}'}]
        scale:
          type: worker
          topic: scale
          input: {maps: {crate: '{crate.output.data.crate}'}}
          job: {maps: {kg: '{$self.output.data.kg}'}}
      transitions: {crate: [{to: scale}]}
"""
HANDLERS = """
import os, time

def scale(task):
    crate = task.variables["crate"]
    print("weighing", crate)
    while crate == 0 and os.path.exists("gate"):
        open("held", "w").close()
        time.sleep(0.01)
    return {"kg": 10 * crate}
"""


@pytest.fixture
def depot(space):
    space.write("processes/app.yaml", APP)
    space.write("processes/handlers.py", HANDLERS)
    return space


@pytest.fixture
def held(depot):
    """The command that runs load/a, whose second child is at work."""
    gate = depot.write("gate", "")
    with depot.start("run", "load", "--var", "id=a", "--var", "crates=[1, 0]", "--json") as process:
        depot.wait_until((depot.folder / "held").exists)
        yield process
        gate.unlink(missing_ok=True)


def load(depot, job, *crates):
    return depot.run("run", "load", "--var", f"id={job}", "--var", f"crates={list(crates)}", "--json")


def listed(depot, *options):
    return [(run["process"], run["status"]) for run in depot.run("list", "--json", *options).lines]


def test_a_caller_is_running_while_its_child_is(depot, held):
    assert listed(depot, "--process", "load", "--status", "running") == [("load", "running")]
    assert listed(depot, "--status", "waiting,interrupted") == []
    assert depot.run("show", "load/a", "--json").json["status"] == "running"
    assert depot.run("stats", "load", "--json").json["statuses"] == {"running": 1}


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL], ids=lambda how: how.name)
def test_a_caller_is_interrupted_with_its_child_and_resumes_to_the_same_values(depot, held, how):
    held.send_signal(how)
    result = finish(held)
    if how == signal.SIGTERM:
        assert (result.code, result.json["status"]) == (143, "interrupted")
    assert sorted(listed(depot, "--status", "interrupted")) == [
        ("load", "interrupted"),
        ("weigh", "interrupted"),
    ]
    before = depot.run("show", "load/a", "--json").json
    assert before["status"] == "interrupted"

    (depot.folder / "gate").unlink()
    resumed = depot.run("resume", "--all", "--process", "load", "--json")
    [job] = (run for run in resumed.lines if run["process"] == "load")
    assert job["variables"] == {"lot": before["variables"]["lot"], "weights": [{"kg": 10}, {"kg": 0}]}
    assert "weighing 1" not in resumed.err


def test_cancelling_a_job_cancels_its_child(depot, held):
    held.kill()
    held.wait()
    assert depot.run("cancel", "load/a").code == 0
    assert sorted(listed(depot, "--status", "cancelled")) == [("load", "cancelled"), ("weigh", "cancelled")]


def test_a_batch_takes_its_keys_from_the_job_ids(depot):
    rows = "".join(json.dumps({"id": job, "crates": [crate]}) + "\n" for job, crate in ("a1", "b2", "a3"))
    result = depot.run("batch", "load", "--input", "-", "--json", input=rows)
    assert (result.code, [run["key"] for run in result.lines]) == (1, ["a", "b"])
    assert "line 3: rejected" in result.err


def test_logs_stats_and_the_diagram_tell_of_a_job(depot):
    load(depot, "a", 2, 3)
    children = depot.run("list", "--process", "weigh", "--json").lines
    printed = {depot.run("logs", child["id"], "--task", "scale").out for child in children}
    assert printed == {"weighing 2\n", "weighing 3\n"}
    stats = depot.run("stats", "weigh", "--key", "crates", "--range", "1h", "--json").json
    assert (stats["count"], len(stats["segments"])) == (2, 13)
    assert stats["measures"] == [{"target": "crate", "type": "sum", "value": 5}]
    assert depot.run("diagram", "--run", "load/a", "--format", "mermaid").out.count(":::visited") == 2


def test_a_consumer_follows_from_its_cursor(depot):
    load(depot, "a")
    load(depot, "b")
    first, second = depot.run("events", "loaded", "--json").lines
    with depot.start("events", "loaded", "--after", first["cursor"], "--follow", "--json") as follower:
        try:
            assert json.loads(follower.stdout.readline()) == second
            load(depot, "c")
            assert json.loads(follower.stdout.readline())["data"]["metadata"]["jid"] == "c"
        finally:
            follower.kill()


def test_an_expired_job_is_pruned_and_a_cursor_before_it_is_refused(depot):
    load(depot, "a", 1)
    expired = load(depot, "b").json["id"]
    first, last = (event["cursor"] for event in depot.run("events", "--json").lines)
    assert expired in depot.run("prune", "--older-than", "30d", "--json").json["ids"]
    assert listed(depot) == [("weigh", "completed")]
    assert [depot.run("events", "--after", cursor).code for cursor in (first, last, "9" * 5000)] == [2, 0, 2]
