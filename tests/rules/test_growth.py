"""Long loops cost the same for each element, counted in lines of Python run, and leave nothing behind."""

import sys
from itertools import count

import pytest
from msgspec import json

from liteproc import events
from rules_world import start

ACTIONS = {
    "handler": {"handler": "h", "compensate": {"handler": "h"}, "nextTask": "_compensate"},
    "set": {"set": {"twice": "{{ item * 2 }}"}},
    "call": {"call": "child", "input": {"n": "{{ item }}"}},
    "sleep": {"sleep": 1},
    "signal": {"waitFor": {"signal": "go", "deadline": "1d"}},
}


def lines_to_go_through(action, size, concurrency):
    loop = {"name": "a", "forEach": {"in": "rows", "concurrency": concurrency, "collect": "all"}, **action}
    wait, child = {"name": "first", "waitFor": {"signal": "start"}}, [{"name": "b", "set": {"m": 1}}]
    world, lines = start(wait, loop, given={"rows": list(range(size))}, child=child), count()

    def trace(*_):
        next(lines)
        return trace

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        world.signal("start")
        while not world.run.final:
            if world.jobs:
                world.end_job(next(iter(world.jobs)), events.Completed, {})
            elif world.run.timers:
                world.tick(1)
            else:
                world.signal("go")
    finally:
        sys.settrace(before)
    assert len(world.run.variables["all"]) == size
    return next(lines)


@pytest.mark.parametrize("concurrency", [1, 20])
@pytest.mark.parametrize("kind", ACTIONS)
def test_four_times_the_elements_is_four_times_the_work(kind, concurrency):
    small, large = (lines_to_go_through(ACTIONS[kind], size, concurrency) for size in (150, 600))
    assert large < 4.4 * small


def test_a_run_is_no_larger_for_the_steps_behind_it():
    def size_at(limit):
        gateway = {"expression": "true", "onTrue": "a", "onFalse": "_end"}
        world = start({"name": "a", "set": {"n": 1}, "exclusiveGateway": gateway}, maxSteps=limit)
        assert world.run.error.code == "maxSteps"
        return len(json.encode(world.run, enc_hook=list))

    assert size_at(9000) == size_at(1000)
