"""Real processes that are killed, race each other, and have their syncs counted."""

import random
import time
from collections import Counter

import pytest

from command import finish

TASKS = 40
HANDLERS = """
import os, time

def work(task):
    with open("done.log", "a") as log:
        log.write(task.name + "\\n")
    time.sleep(task.variables.get("pause", 0))
    return {"trail": task.variables.get("trail", []) + [task.name]}

def gate(task):
    work(task)
    while not os.path.exists("go"):
        time.sleep(0.01)
"""
COUNT_SYNCS = """
import atexit, fcntl, os, sys

syncs = []

def counting(module, name, counts=lambda *_: True):
    real = getattr(module, name)
    setattr(module, name, lambda *args: (syncs.extend([1] * counts(*args)), real(*args))[1])

for name in {"fsync", "fdatasync"} & vars(os).keys():
    counting(os, name)
counting(fcntl, "fcntl", lambda fd, command, *_: command == getattr(fcntl, "F_FULLFSYNC", None))
atexit.register(lambda: print(len(syncs), file=sys.stderr))
"""


def chain(length):
    return [{"name": f"t{number}", "handler": "work"} for number in range(length)]


def begun(space):
    log = space.folder / "done.log"
    return log.read_text().split() if log.exists() else []


@pytest.mark.parametrize("seed", [1, 2])
def test_a_run_that_is_killed_at_random_repeats_no_finished_task(space, define, seed):
    define(*chain(TASKS), handlers=HANDLERS)
    command, chance = ("run", "p", "--key", "k", "--var", "pause=0.003", "--json"), random.Random(seed)
    in_flight = Counter()
    for target in sorted(chance.sample(range(1, TASKS), 5)):
        process, seen = space.start(*command), len(begun(space))
        while len(begun(space)) < max(target, seen + 2) and process.poll() is None:
            time.sleep(0.001)
        time.sleep(chance.random() * 0.004)
        process.kill()
        finish(process)
        in_flight[begun(space)[-1]] += 1
    result, names = space.run(*command), [task["name"] for task in chain(TASKS)]
    assert (result.code, result.json["variables"]["trail"]) == (0, names)
    assert Counter(begun(space)) - Counter(names) <= in_flight


@pytest.mark.parametrize("command", [("resume", "p/k", "--var", "ready=true"), ("run", "p", "--key", "k")])
def test_of_eight_at_once_one_does_the_work(space, define, command):
    needs = ["ready"] if command[0] == "resume" else []
    define({"name": "gate", "handler": "gate", "mandatoryVariables": needs}, handlers=HANDLERS)
    if needs:
        assert space.run("run", "p", "--key", "k").code == 1
    racers = [space.start(*command) for _ in range(8)]
    try:
        space.wait_until(lambda: sum(racer.poll() is not None for racer in racers) >= 7)
    finally:
        space.write("go", "")
    assert sorted(finish(racer).code for racer in racers) == [0] + [75] * 7
    assert begun(space) == ["gate"]


def test_a_run_syncs_once_a_task_and_a_few_times_more(space, define):
    site = space.write("site/sitecustomize.py", COUNT_SYNCS).parent

    def syncs(length):
        define(*chain(length), handlers=HANDLERS)
        assert space.run("run", "p").code == 0  # A definition is stored on its first run.
        return int(space.run("run", "p", "--quiet", env={"PYTHONPATH": site}).err)

    few, many = syncs(4), syncs(24)
    assert 4 <= few <= 4 + 4
    assert 24 <= many <= 24 + 4
