"""The mistakes of a first day are each answered with what to do instead."""

import pytest

MACHINE = """\
key: door
states:
  Open: {event: Push, from: [_start, Open], handler: swing}
"""


@pytest.mark.parametrize("command", [["run", "p"], ["batch", "p", "--input", "-"]], ids=["run", "batch"])
@pytest.mark.parametrize("other", [{}, {"nextTask": "nowhere"}], ids=["alone", "with another fault"])
def test_a_start_reports_every_unknown_handler(space, define, command, other):
    define({"name": "a", "handler": "first"}, {"name": "b", "handler": "second", **other})
    result = space.run(*command, input="{}")
    assert result.code == 2
    assert 'serviceTasks[0].handler: no handler "first"' in result.err
    assert 'serviceTasks[1].handler: no handler "second"' in result.err
    assert ('no task "nowhere"' in result.err) == bool(other)


def test_a_module_that_cannot_be_imported_is_one_fault(space, define):
    define({"name": "a", "handler": "first"}, {"name": "b", "handler": "second"}, handlers="import reqests")
    [fault] = space.run("validate", "--json").json["faults"]
    assert "reqests" in fault["message"]


@pytest.mark.parametrize(
    ("fields", "advice"),
    [
        ({"command": "echo hello"}, 'Write [program, argument, …], or use "shell"'),
        ({"shell": "true", "output": ["total"]}, 'Did you mean "outputs"?'),
        ({"shell": "true", "compensate": "undo"}, "such as {handler: NAME}"),
        ({"shell": "true", "retry": 3}, "Write {attempts: NUMBER}"),
        ({"shell": "true", "noOfRetries": "2"}, "Remove its quotes"),
        ({"waitFor": {"signal": "paid", "within": "2d"}}, 'Use "deadline" or "onTimeout".'),
    ],
)
def test_a_field_written_as_in_other_tools(space, define, fields, advice):
    define({"name": "a", **fields})
    assert advice in space.run("validate").err


def test_tasks_is_short_for_service_tasks(space):
    space.write("processes/p.yaml", "key: p\ntasks: [{name: a, shell: 'true'}]")
    assert 'unknown field "tasks". Did you mean "serviceTasks"?' in space.run("run", "p").err


@pytest.mark.parametrize(
    ("args", "advice"),
    [(["start", "p"], '"run"?'), (["status"], '"list"?'), (["run", "p", "--vars", "a=1"], "--var?")],
)
def test_a_command_written_as_in_other_tools(space, args, advice):
    result = space.run(*args)
    assert result.code == 2
    assert f"Did you mean {advice}" in result.err


@pytest.mark.parametrize("args", [["run", "orderProcess"], ["validate"]])
def test_from_inside_the_project_its_folder_is_suggested(order, args):
    result = order.run(*args, cwd="processes")
    assert result.code == 2
    assert f"Did you mean --path {order.folder / 'processes'}?" in result.err


def test_a_failed_run_offers_the_definition_that_was_edited_since(space, define):
    define({"name": "a", "shell": "false"})
    assert "--latest" not in space.run("run", "p", "--key", "k").err
    define({"name": "a", "shell": "true"})
    offered = space.run("resume", "p/k").err.splitlines()[-1].split()
    assert "--latest" in offered
    assert space.run(*offered[1:]).code == 0


def test_a_faulty_gateway_is_told_apart_from_its_task(space, define):
    gateway = {"expression": "n", "onTrue": "_end", "onFalse": "_fail"}
    define({"name": "a", "set": {"n": "no"}, "exclusiveGateway": gateway})
    assert "✗ a at its gateway" in " ".join(space.run("run", "p").err.split())


def test_a_state_is_ticked_only_if_it_was_entered(space):
    space.write("processes/door.yaml", MACHINE)
    space.write("processes/handlers.py", "def swing(task):\n    task.event.data['force']")
    assert "✓ Push → Open" in space.run("signal", "Push", "--to", "door/1", "--var", "force=1").err
    stuck = space.run("signal", "Push", "--to", "door/1").err
    assert "✗ Push → Open" in stuck
    assert "✓" not in stuck


def test_a_batch_says_how_to_find_its_unfinished_runs(space, define):
    define({"name": "ask", "userTask": {}})
    offered = space.run("batch", "p", "--input", "-", input='{"n": 1}').err.splitlines()[-1].split()
    assert [run["task"] for run in space.run(*offered[1:], "--json").lines] == ["ask"]


def test_a_space_pasted_from_a_web_page_is_found_by_the_key(space):
    space.write("processes/door.yaml", MACHINE.replace("key: ", "key:\xa0"))
    assert "door.yaml:1: a non-breaking" in space.run("signal", "Push", "--to", "door/1").err


@pytest.mark.parametrize(
    ("content", "length"),
    [
        ("päss\n\n", "4"),
        ("päss\r\n  \r\n", "4"),
        ("päss\r\n".encode("utf-16"), "4"),
        (" a b\nc\n", "6"),
        ("päss \n", None),
    ],
)
def test_a_secret_file_as_editors_save_it(space, define, content, length):
    handlers = "def measure(task):\n    return {'length': str(len(task.secrets['S']))}"
    define({"name": "a", "handler": "measure"}, handlers=handlers, secrets={"S": {"file": "s"}})
    space.write("processes/s", content)
    run = space.run("run", "p", "--json").json
    assert run["variables"].get("length") == length
    assert length or "ends with a space" in run["error"]["message"]
