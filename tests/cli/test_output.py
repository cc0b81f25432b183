"""What goes to which stream, on a terminal and off it."""

import os
import pty
from contextlib import suppress

from command import Result, finish
from liteproc_cli.output import aligned, render
from liteproc_cli.session import without_password

NOISY = """
import atexit, os, subprocess
print("at import")
atexit.register(print, "at exit")
left_open = open("left.txt", "w")

def shout(task):
    print("from Python é")
    os.write(1, b"from C\\n")
    subprocess.run(["echo", "from a child"])
    left_open.write("kept")
    return {"city": "Łódź"}
"""


def on_terminal(space, *args, until=None, then=None):
    """All that the command writes. `then` is called once it has written `until`."""
    ours, theirs = pty.openpty()
    process = space.start(*args, stdout=theirs, stderr=theirs, env={"TERM": "xterm"})
    os.close(theirs)
    screen = b""
    with open(ours, "rb", buffering=0) as terminal, suppress(OSError):
        while data := terminal.read(65536):
            screen += data
            if until and until.encode() in screen:
                then()
    finish(process)
    return screen.decode()


def test_json_is_alone_on_standard_output_under_crons_environment(space, define):
    define({"name": "shout", "handler": "shout"}, handlers=NOISY)
    bare = dict.fromkeys(space.env.keys() - {"HOME", "PYTHONPYCACHEPREFIX"}) | {"PATH": "/bin", "LC_ALL": "C"}
    result = space.run("run", "p", "--json", env=bare)
    assert result.json["variables"] == {"city": "Łódź"}
    assert {"at import", "shout │ from Python é", "from C", "from a child", "at exit"} == {
        *result.err.splitlines()
    }
    assert (space.folder / "left.txt").read_text() == "kept"


def test_quiet_is_silent_until_something_fails(space, define):
    dump = {"name": "dump", "shell": "seq 1000; echo the disk is on fire; test -e fine"}
    define({"name": "shout", "handler": "shout"}, dump, handlers=NOISY)
    failed = space.run("run", "p", "--quiet")
    assert (failed.code, failed.out) == (1, "")
    assert "failed at dump" in failed.err
    assert "dump │ 1000\ndump │ the disk is on fire\n" in failed.err
    assert "dump │ 900\n" not in failed.err
    assert "liteproc resume" in failed.err
    space.write("processes/fine", "")
    assert space.run("run", "p", "--quiet") == Result(0, "", "")


def test_a_closed_pipe_is_quiet_and_stops_no_work(space, define):
    define({"name": "count", "shell": "seq 3"}, {"name": "last", "set": {}})
    reading, writing = os.pipe()
    os.close(reading)
    assert space.start("run", "p", "--key", "k", stdout=writing, stderr=writing).wait() == 0
    for command in ["logs", "p/k"], ["list", "--json"], ["schema"]:
        assert finish(space.start(*command, stdout=writing)) == Result(0, None, "")
    os.close(writing)
    assert space.run("logs", "p/k", "--task", "count").out == "1\n2\n3\n"


def test_streams_that_are_closed_from_the_start(space, define):
    define({"name": "count", "shell": "seq 3"})
    assert (
        space.start("run", "p", preexec_fn=lambda: os.closerange(0, 3), stdout=None, stderr=None).wait() == 0
    )
    assert [run["status"] for run in space.run("list", "--json").lines] == ["completed"]


def test_users_text_does_not_act_on_a_terminal(space, define):
    script = r"printf '\033]0;title\007[bold]x[/]\n'; until [ -e go ]; do sleep 0.02; done"
    define({"name": "[red]task", "shell": script})
    command = "run", "p", "--key", "a\x1b[2Jb\nc"
    screen = on_terminal(space, *command, until="[red]task 1s", then=lambda: space.write("processes/go", ""))
    screen += on_terminal(space, "list") + on_terminal(space, "logs", f"p/{command[-1]}")
    assert screen.count(r"\u001b]0;title\u0007[bold]x[/]") == 2
    assert screen.count(r"a\u001b[2Jb\nc") == 2
    assert "\x1b]0" not in screen
    assert "\x1b[2J" not in screen
    assert "\x1b[32mcompleted" in screen


def test_a_plain_run_loads_no_costly_library(order):
    command = "run", "orderProcess", "--vars", "processes/order.vars.json"
    assert "\x1b" not in order.run(*command).err
    lines = order.run(*command, env={"PYTHONPROFILEIMPORTTIME": 1}).err.splitlines()
    loaded = {line.rpartition("|")[2].strip() for line in lines}
    assert "typer" in loaded
    assert not loaded & {"rich", "asyncio", "jsonschema", "yaml", "httpx", "psutil", "psycopg"}


def test_a_long_run_is_told_in_samples(space, define):
    gateway = {"expression": "n < 1000", "onTrue": "count", "onFalse": "_end"}
    define({"name": "count", "set": {"n": "{{ n + 1 }}"}, "exclusiveGateway": gateway})
    result = space.run("run", "p", "--var", "n=0")
    assert result.out.endswith("n  1000\n")
    assert 200 < len(result.err.splitlines()) < 400


def test_a_table_aligns_wide_characters_and_drops_empty_columns():
    lines = aligned([("東京", "", "1"), ("e\u0301", "", "200")], ("city", "key", ">n"))
    assert [render(line) for line in lines] == ["city    n", "東京    1", "e\u0301     200"]


def test_a_printed_url_has_no_password():
    assert without_password("postgresql://me:p%40ss@db:5433/x") == "postgresql://me@db:5433/x"
    assert without_password("postgresql://db:5433/x") == "postgresql://db:5433/x"
    assert without_password("postgres:///x?host=/run&password=s&port=1") == "postgres:///x?host=/run&port=1"


def test_the_shell_completes_processes_and_runs(order):
    def offers(line):
        words = {"COMP_WORDS": line, "COMP_CWORD": line.count(" "), "_LITEPROC_COMPLETE": "complete_bash"}
        return order.run(env=words).out.split()

    for key in "A-1", "$(touch x)":
        order.run("run", "orderProcess", "--vars", "processes/order.vars.json", "--key", key)
    assert offers("liteproc res") == ["resume"]
    assert offers("liteproc run or") == ["orderProcess"]
    assert offers("liteproc show or") == ["orderProcess/A-1"]
