"""The commands that read runs and definitions."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import liteproc
from liteproc_cli.app import COMMANDS
from liteproc_cli.commands.defining import FIRST_STEPS

ROOT = Path(__file__).parents[2]
ORDER = "run", "orderProcess", "--vars", "processes/order.vars.json"


def keys(space, *options):
    return [run["key"] for run in space.run("list", "--json", *options).lines]


def test_list_filters_and_pages_and_its_ids_name_runs(order):
    for key, items in ("a", "[1]"), ("b", "[]"), ("c", "[2]"):
        order.run(*ORDER, "--key", key, "--var", f"orderItems={items}")
    assert keys(order, "--status", "completed") == ["c", "a"]
    assert keys(order, "--where", "orderStatus=REJECTED") == ["b"]
    page = order.run("list", "--limit", "2")
    last = page.out.splitlines()[-1].split()[0]
    assert f"--after {last}" in page.err
    assert keys(order, "--after", last) == ["a"]
    assert order.run("stats", "orderProcess", "--json").json["statuses"] == {"completed": 2, "waiting": 1}
    assert order.run("prune", "--older-than", "0s", "--dry-run").out == "Would remove 2 runs.\n"
    assert order.run("prune", "--older-than", "0s", "--json").json["pruned"] == 2
    assert keys(order) == ["b"]
    assert "only its status is left" in order.run("show", "orderProcess/a").out


def test_entities_are_listed_by_tag_and_metric(space):
    space.run("init", "bank")
    rows = "".join(
        f'{{"name": "Create", "to": "account/{key}", "data": {{"owner": "{owner}"}}}}\n'
        f'{{"name": "Deposit", "to": "account/{key}", "data": {{"amount": {amount}}}}}\n'
        for key, owner, amount in [(1, "ada", 30), (2, "bo", 10), (3, "ada", 20)]
    )
    assert space.run("signal", "--input", "-", input=rows).out.endswith("6 taken\n")
    assert keys(space, "--metric-min", "10", "--metric-below", "30") == ["2", "3"]
    assert keys(space, "--process", "account", "--tag", "owner=ada", "--metric-min", "0") == ["3", "1"]
    assert keys(space, "--any-tag", "owner=bo", "--any-tag", "owner=cy") == ["2"]
    assert re.search(r"Changed .* on Deposit  amount = 30", space.run("show", "account/1").out)


def test_show_says_why_a_gateway_went_its_way(order):
    order.run(*ORDER, "--key", "k", "--var", "orderItems=[]")
    story = order.run("show", "orderProcess/k").out
    assert "order accepted: false → pendingQueue" in story
    assert "orderStatus == 'CONFIRMED', with orderStatus = \"REJECTED\"" in story
    assert "━" in story
    [step] = order.run("show", "orderProcess/k", "--json").json["history"]
    assert step["routes"][0]["values"] == {"orderStatus": "REJECTED"}


def test_the_states_of_a_failed_transition_are_shown_as_undone(space):
    states = {
        "First": {"event": "Go", "from": ["_start"], "handler": "first"},
        "Second": {"event": "On", "from": ["First"], "handler": "second"},
    }
    space.write("processes/m.json", {"key": "m", "events": {"Go": {}, "On": {}}, "states": states})
    space.write("processes/handlers.py", "def first(task): task.signal('On')\ndef second(task): 1 / 0\n")
    failed = space.run("signal", "Go", "--to", "m/1", "--quiet")
    assert failed.code == 1
    assert "Second │ Traceback" in failed.err
    assert "--skip" in failed.err
    history = space.run("show", "m/1", "--json").json["history"]
    assert [(step["task"], step["status"]) for step in history] == [("First", "undone"), ("Second", "failed")]


def test_a_graphs_events_and_measures(space):
    space.run("init", "approval")
    space.run("run", "order.approval.requested", "--vars", "processes/approval/approval.vars.json")
    *_, last = events = space.run("events", "--json").lines
    assert last["topic"] == "order.approval.responded"
    assert space.run("events", "--json", "--after", events[-2]["cursor"]).lines == [last]
    stats = "stats", "order.approval.price.requested", "--key", "lamp", "--range", "1h"
    figures = space.run(*stats, "--json").json
    assert (figures["runs"], figures["count"], len(figures["segments"])) == (1, 1, 13)
    assert re.search(r"in all +jobs +1", space.run(*stats).out)
    assert space.run(*stats, "--facet", "colour:red", "--json").json["counts"] == [
        {"facet": "colour:red", "count": 0}
    ]


def test_definitions_as_documents(order):
    assert "packingService" in order.run("diagram", "orderProcess", "--format", "mermaid").out
    assert "def packingService(" in order.run("stubs", "orderProcess").out
    assert "states" in order.run("schema", "machine").json["properties"]
    assert order.run("schema", "scenarios").json["title"] == "liteproc scenarios"


def test_init_overwrites_nothing(space):
    mine = space.write("processes/handlers.py", "mine")
    assert space.run("init", "--json").json["kept"] == ["processes/handlers.py"]
    assert mine.read_text() == "mine"


def test_init_offers_every_example():
    assert FIRST_STEPS.keys() == {folder.name for folder in (ROOT / "processes").iterdir() if folder.is_dir()}


@pytest.mark.parametrize("example", FIRST_STEPS)
def test_what_init_advises_works(space, example):
    for command in map(shlex.split, space.run("init", example, "--json").json["next"]):
        if command[0] == "liteproc":
            result = space.run(*command[1:])
            assert result.code in (0, 3), result.err


def test_every_command_is_in_the_help_and_the_manual(space):
    assert space.run("--version").out == f"liteproc {liteproc.__version__}\n"
    listing, manual = space.run("--help").out, (ROOT / "docs/commands.md").read_text()
    for name in (name for _, names in COMMANDS.values() for name in names):
        assert f"\n  {name} " in listing
        assert f"| `{name}" in manual


def test_the_manuals_python_runs_and_names_real_arguments(order):
    manual = (ROOT / "docs/python.md").read_text()
    script = order.write("script.py", re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1])
    subprocess.run([sys.executable, script], cwd=order.folder, env=order.env, check=True)
    methods = manual.partition("## Methods")[2].partition("## Errors")[0]
    for name, arguments in re.findall(r"`(\w+)\((.*?)\)`", methods):
        real = getattr(liteproc.Runner, name).__code__.co_varnames
        assert set(re.findall(r"\w+", arguments)) <= set(real), name
