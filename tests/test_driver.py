import json
from concurrent.futures import ThreadPoolExecutor

import pytest

import liteproc


@pytest.fixture
def define(tmp_path):
    def define(*tasks, **process):
        (tmp_path / "p.json").write_text(json.dumps({"key": "p", "serviceTasks": tasks} | process))

    return define


def test_a_timer_in_the_millisecond_of_admission_fires(tmp_path, define):
    define({"name": "nap", "sleep": 0}, overlap={"key": "k", "policy": "wait"})
    with liteproc.Runner(tmp_path, store="memory", clock=lambda: 1_000) as runner:
        assert runner.run("p").status == "completed"


def test_threads_may_share_a_runner(tmp_path, define):
    (tmp_path / "handlers.py").write_text("def double(task):\n    return {'n': 2 * task.variables['n']}\n")
    define({"name": "a", "handler": "double"}, {"name": "b", "handler": "double"})
    with liteproc.Runner(tmp_path, tmp_path / ".state") as runner, ThreadPoolExecutor(8) as pool:
        runs = list(pool.map(lambda n: runner.run("p", {"n": n}), range(200)))
        assert [run.variables["n"] for run in runs] == [4 * n for n in range(200)]
        assert len(list(runner.list(statuses=["completed"], limit=0))) == 200


def test_what_a_caller_does_to_its_data_changes_no_run(tmp_path, define):
    define({"name": "ask", "userTask": {"prompt": "Well?"}})
    given = {"items": [1]}
    with liteproc.Runner(tmp_path, store="memory") as runner:
        run = runner.run("p", given)
        given["items"].append(2)
        run.variables["items"].append(3)
        assert runner.complete(run.id).variables == {"items": [1]}
