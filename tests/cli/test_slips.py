"""Slips that users make, and that must not change the wrong thing."""

import pytest

import liteproc
from command import Workspace

HOOKED = """
app:
  id: desk
  version: 1
  graphs:
    - subscribes: ticket
      activities:
        opened: {type: trigger, stats: {id: '{opened.input.data.id}'}}
        closed:
          type: activity
          hook: {type: object, properties: {id: {type: string}, seat: {type: string}}}
          job: {maps: {seat: '{$self.hook.data.seat}'}}
      transitions: {opened: [{to: closed}]}
      hooks: {ticket.close: [{to: closed}]}
"""


@pytest.fixture
def space(tmp_path):
    return Workspace(tmp_path)


def define(space, task, handlers=""):
    space.write("processes/p.json", {"key": "p", "serviceTasks": [{"name": "only"} | task]})
    space.write("processes/handlers.py", f"import os, subprocess, sys\n{handlers}")


@pytest.mark.parametrize("kind", ["def", "async def"])
@pytest.mark.parametrize(("ending", "status"), [("sys.exit(7)", 7), ("return {'by': 1}", 0), ("1 / 0", 1)])
def test_a_forked_handler_does_not_become_a_second_runner(space, kind, ending, status):
    body = f"    if not (pid := os.fork()):\n        {ending}\n"
    body += "    return {'status': os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])}\n"
    define(space, {"handler": "fork"}, f"{kind} fork(task):\n{body}")
    [run] = space.run("run", "p", "--json").lines
    assert space.run("show", run["id"], "--json").json["variables"] == run["variables"] == {"status": status}


def test_a_key_without_its_process_hits_no_other_run(space):
    define(space, {"userTask": {"prompt": "Well?"}})
    other = space.run("run", "p", "--json").json["id"]
    space.run("run", "p", "--key", other[:6])
    assert space.run("cancel", other[0]).code == 2
    assert f'Did you mean "p/{other[:6]}"?' in space.run("cancel", other[:6]).err
    assert space.run("show", other[:7], "--json").json["status"] == "waiting"


def test_a_run_is_named_by_text(space):
    define(space, {"sleep": 0})
    with liteproc.Runner(space.folder / "processes", store="memory") as runner:
        run = runner.run("p")
        with pytest.raises(liteproc.InputError, match="`id`"):
            runner.resume(run)


def test_a_misspelt_signal_is_refused(space):
    define(space, {"waitFor": {"signal": "paid"}})
    space.run("run", "p", "--key", "k")
    refused = space.run("signal", "payd", "--to", "p/k")
    assert (refused.code, 'Did you mean "paid"?' in refused.err) == (2, True)


@pytest.mark.parametrize("to", [(), ("--to", "ticket/124")])
def test_a_hooks_schema_types_the_values_of_a_signal(space, to):
    space.write("processes/desk.yaml", HOOKED)
    space.run("run", "ticket", "--var", 'id="124"')
    job = space.run("signal", "ticket.close", *to, "--var", "id=124", "--var", "seat=12", "--json").json
    assert (job["status"], job["variables"]) == ("completed", {"seat": "12"})


def test_quiet_silences_a_handlers_programs_too(space):
    define(
        space, {"handler": "noisy"}, "def noisy(task):\n    subprocess.run('echo a; echo b >&2', shell=True)"
    )
    result = space.run("run", "p", "--quiet")
    assert (result.code, result.out, result.err) == (0, "", "")
