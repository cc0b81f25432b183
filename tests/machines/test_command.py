"""Entities through the installed command."""

import re
import shlex
from pathlib import Path


def test_signal_says_what_became_of_it_and_show_tells_the_story(site):
    site.add("microwave")
    pressed = site.run("signal", "ButtonPressed", "--to", "microwave/1", "--json")
    assert (pressed.code, pressed.json["status"], pressed.json["task"]) == (0, "waiting", "Cooking")
    ignored = site.run("signal", "DoorClosed", "--to", "microwave/1")
    assert (ignored.code, "ignored" in ignored.err) == (0, True)
    unknown = site.run("signal", "DoorOpen", "--to", "microwave/1")
    assert (unknown.code, 'Did you mean "DoorOpened"?' in unknown.err) == (2, True)
    story = site.run("show", "microwave/1").out
    assert all(part in story for part in ("ButtonPressed", "ignored DoorClosed", "TimerTimesOut"))


def test_tick_fires_a_delayed_signal(site):
    site.add("microwave").advance(-31)
    site.send("microwave/1", "ButtonPressed")
    assert site.run("tick").code == 0
    assert site.standing("microwave/1")[0] == "Cooking Complete"


def test_a_failure_is_exit_1_until_it_is_skipped(probe):
    failed = probe.run("signal", "Do", "--to", "probe/1", "--var", "fragile=true")
    assert (failed.code, "it broke" in failed.err + failed.out) == (1, True)
    assert probe.run("signal", "Do", "--to", "probe/1", "--var", "say=7").code == 1
    skipped = probe.run("resume", "probe/1", "--skip", "--json")
    assert (skipped.code, skipped.json["variables"]["heard"]) == (3, "7")


def test_the_commands_of_the_manual_work(site):
    manual = (Path(__file__).parents[2] / "docs/state-machines.md").read_text()
    site.write("payments.jsonl", re.search("```json\n(.*?)```", manual, re.DOTALL)[1])
    for line in re.findall("^liteproc (.*)", manual, re.MULTILINE):
        result = site.run(*shlex.split(line, comments=True))
        assert result.code == 0, f"{line}: {result.err}"
    query = "list --process account --metric-above 0 --after account/2 --json --variables"
    assert [account["variables"] for account in site.run(*query.split()).lines] == [{"balance": 50}]
