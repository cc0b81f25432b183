"""The edges of the operations: requests that are refused, and runs that must not take others down."""

import shutil
from pathlib import Path

import pytest

import liteproc
from command import Workspace
from liteproc.operations.clues import wanted_names

VECTORS = Path(__file__).parent / "vectors" / "apps"
NOTE = {"name": "note", "set": {"seen": True}}
ASK = {
    "name": "ask",
    "userTask": {"prompt": "Well?"},
    "exclusiveGateway": {"expression": "approved && amount < 9", "onTrue": "_end", "onFalse": "_fail"},
}


@pytest.fixture
def space(tmp_path):
    return Workspace(tmp_path)


@pytest.fixture
def define(space):
    def define(*tasks, key="p", **fields):
        return space.write(f"processes/{key}.json", {"key": key, "serviceTasks": tasks, **fields})

    return define


@pytest.fixture
def open_runner(space):
    return lambda: liteproc.Runner(space.folder / "processes", space.state)


@pytest.fixture
def runner(open_runner):
    with open_runner() as runner:
        yield runner


@pytest.mark.parametrize("answer", [{}, {"aproved": True}, {"approved": "no"}])
def test_an_answer_that_the_gateway_cannot_read_is_refused_and_uses_nothing_up(define, runner, answer):
    define(ASK)
    run = runner.run("p", {"amount": 1})
    assert wanted_names(runner, run.id, run.waits[0]) == ["approved"]
    with pytest.raises(liteproc.InputError, match="ask cannot go on with this answer"):
        runner.complete(run.id, answer)
    assert runner.complete(run.id, {"approved": True}).status == "completed"


def test_a_hook_asks_for_the_field_that_tells_its_signal(space, runner):
    shutil.copytree(VECTORS / "leave-request", space.folder / "processes")
    run = runner.run("leave.ask", {"id": "a", "days": 1})
    assert wanted_names(runner, run.id, run.waits[0]) == ["id"]


def test_a_caller_waits_while_its_child_waits(define, runner):
    define(ASK, key="child")
    define({"name": "delegate", "call": "child"})
    run = runner.run("p", {"amount": 1})
    assert {each.status for each in (run, runner.get(run.id), *runner.list())} == {"waiting"}


def test_a_file_names_a_process_but_a_version_does_not_narrow_its_runs(define, runner):
    file = str(define(NOTE))
    run = runner.run("p")
    assert [each.id for each in runner.list(file)] == runner.prune(0, process=file, dry_run=True) == [run.id]
    with pytest.raises(liteproc.InputError, match=r"Write p$"):
        runner.prune(0, process="p@1")


def test_any_whole_number_is_a_limit(define, runner):
    define(NOTE)
    run, huge = runner.run("p"), 10**30
    assert len([*runner.list(limit=huge)]) == runner.replay("p", last=huge).runs == 1
    assert len(runner.show(run.id, limit=huge).history) == 1
    for wrong in -1, None, "5":
        with pytest.raises(liteproc.InputError, match="a limit is a whole number"):
            runner.list(limit=wrong)


def test_a_start_that_cannot_be_meant_is_refused_with_advice(space, define, runner):
    define(NOTE, inputSchema={"required": ["amount"]})
    shutil.copytree(VECTORS.parents[2] / "processes" / "microwave", space.folder / "processes" / "microwave")
    with pytest.raises(liteproc.InputError, match="--var NAME=VALUE"):
        runner.run("p")
    with pytest.raises(liteproc.InputError, match="half a character"):
        runner.run("p", {"amount": 1}, key="caf\udce9")
    with pytest.raises(liteproc.InputError, match="signal EVENT --to microwave/ID"):
        runner.run("microwave")
    assert not [*runner.list()]


def test_a_damaged_run_stops_no_replay_of_others(space, define, open_runner):
    define(NOTE)
    with open_runner() as runner:
        for word in "first", "second", "third":
            runner.run("p", {"word": word})
    [journal] = space.state.rglob("*.jsonl")
    journal.write_bytes(journal.read_bytes().replace(b"first", b"fir5t"))
    with open_runner() as runner:
        assert runner.replay("p").summary == "no difference in 2 runs; 1 passed over as damaged"


def test_a_lost_definition_takes_no_other_run_down(space, define, open_runner):
    define(NOTE)
    define(NOTE, key="q")
    with open_runner() as runner:
        lost = runner.run("p")
        for file in (space.state / ".definitions").iterdir():
            file.unlink()
        sound = runner.run("q")
    with open_runner() as runner:
        assert [run.id for run in runner.list(where={"seen": True})] == [sound.id]
        assert {run.id for run in runner.list(with_variables=True) if run.damage} == {lost.id}
        assert runner.prune(0) == [sound.id]
