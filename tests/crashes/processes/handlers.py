"""Each handler tells the trial of its call, and stamps its result."""

import liteproc
from crash_trials import Trial


def work(task):
    key = task.idempotency_key
    Trial.current.witness(key, task.run_id, task.name, task.attempt, dict(task.variables))
    return {task.name: key}


def flaky(task):
    result = work(task)
    if task.attempt < 3:
        raise liteproc.TaskError("busy", code=503)
    return result


def decline(task):
    work(task)
    raise liteproc.TaskError("declined", code=402)


def report(task):
    task.progress({"share": 0.5})
    return work(task)


def serve(task):
    """Keep a ball's score, and hit it on until it has none to go."""
    ball = task.event.data
    if ball["left"]:
        task.signal("Ball", {"left": ball["left"] - 1, "to": ball["from"], "from": ball["to"]}, to=ball["to"])
    task.signal("Count")
    return work(task) | {"balls": [*task.variables.get("balls", []), ball["left"]]}


def count(task):
    task.signal("Rest", after=60)
    return work(task) | {"count": task.variables.get("count", 0) + 1}
