"""State that a release has stored opens, whole, in every later one. Never change the files in stored/."""

import json
import shutil
from pathlib import Path

import pytest

import liteproc


@pytest.fixture(params=sorted(Path(__file__).with_name("stored").iterdir()), ids=lambda folder: folder.name)
def stored(request):
    return request.param


@pytest.fixture
def runner(stored, tmp_path):
    with liteproc.Runner(
        tmp_path / "nothing", shutil.copytree(stored / "state", tmp_path / "state")
    ) as runner:
        yield runner


def test_every_run_reads_as_it_did(stored, runner):
    expected = [json.loads(line) for line in (stored / "runs.jsonl").read_bytes().splitlines()]
    assert {run.id for run in runner.list(limit=0)} == {run["id"] for run in expected}
    for fields in expected:
        run = runner.show(fields["id"]).run
        assert fields.pop("logs") == [entry.text for entry in runner.logs(run.id)]
        assert {name: getattr(run, name) for name in fields} == fields
    assert runner.get("price/pruned").status == "completed"
    assert runner.store.check() == []


def test_unfinished_runs_go_on_without_their_files(runner):
    assert runner.resume("claim/short", {"account": "D"}).status == "completed"
    assert runner.complete("claim/asked", {"approved": True}).status == "completed"
    assert runner.resume("claim/suspended").task == "decide"
    assert [runner.signal("Close", to="door/1", id=id)[0].fate for id in ("first", "new")] == [
        "repeated",
        "taken",
    ]
    runner.signal("ticket.close", {"id": "t2", "by": "night desk"})
    assert [event.data["data"]["by"] for event in runner.events()] == ["desk", "night desk"]
