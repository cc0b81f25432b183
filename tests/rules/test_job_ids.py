"""The ids that graph apps give their jobs."""

import json

import pytest

import liteproc

RANDOM = {"@pipe": [["{@math.random}"]]}


@pytest.fixture
def run(tmp_path):
    def run(activities, transitions, given):
        graph = {"subscribes": "go", "activities": activities, "transitions": transitions}
        (tmp_path / "app.json").write_text(
            json.dumps({"app": {"id": "a", "version": "1", "graphs": [graph]}})
        )
        with liteproc.Runner(tmp_path, store="memory") as runner:
            return runner.run("go", given)

    return run


def test_a_random_id_agrees_with_itself_and_with_no_other_draw(run):
    maps = {"id": "{$job.metadata.jid}", "key": "{$job.metadata.key}", "drawn": RANDOM}
    job = run(
        {"t": {"type": "trigger", "stats": {"id": RANDOM, "key": RANDOM}, "job": {"maps": maps}}}, {}, {}
    )
    assert job.variables["id"] == job.key
    assert len(set(map(float, job.variables.values()))) == 3


def test_a_job_cannot_wait_for_itself(run):
    trigger = {"type": "trigger", "stats": {"id": "{t.input.data.id}"}}
    again = {"type": "await", "topic": "go", "input": {"maps": {"id": "{t.input.data.next}", "next": "b"}}}
    job = run({"t": trigger, "again": again}, {"t": [{"to": "again"}]}, {"id": "a", "next": "b"})
    assert job.error == {
        "message": 'the job "b" would wait for itself. Give the child another id',
        "code": 500,
    }
