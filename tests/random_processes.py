"""Valid processes, made up from a seed, that nest every kind of task in every other."""

from itertools import count

from liteproc.graph import COMPENSATE, END, FAIL, PENDING

KINDS = ["handler"] * 6 + ["set", "parallel", "parallel", "call", "call", "userTask", "waitFor", "sleep"]
KEYS = "p", "child", "grandchild"
GIVEN = {"x": 0, "y": 1, "items": [1, 2, 3]}


def random_processes(random):
    """Each may call those after it."""
    return [Author(random, KEYS[depth + 1 :]).process(key) for depth, key in enumerate(KEYS)]


class Author:
    def __init__(self, random, callees):
        self.pick, self.chance = random.choice, lambda share: random.random() < share
        self.callees = callees
        self.numbers = count()

    def process(self, key):
        process = {"key": key, "serviceTasks": self.lane(0), "maxSteps": self.pick([8, 60])}
        if self.chance(0.3):
            process["onFailure"] = self.action(1)
        if self.chance(0.2):
            process["overlap"] = {"key": "k", "policy": "wait"}
        return process

    def lane(self, depth):
        names = [f"t{next(self.numbers)}" for _ in range(self.pick([1, 2] if depth else [1, 2, 3, 4]))]
        targets = [*names, END, END, FAIL, COMPENSATE, PENDING]
        return [
            self.task(name, sequel, targets, depth)
            for name, sequel in zip(names, [*names[1:], END], strict=True)
        ]

    def task(self, name, sequel, targets, depth):
        task = {"name": name, **self.action(depth)}
        if self.chance(0.25):
            when = self.pick(["x == 0", "x < y", "x < y", "flag"])
            task["exclusiveGateway"] = {"expression": when, "onTrue": sequel, "onFalse": self.pick(targets)}
        else:
            task["nextTask"] = sequel
        if self.chance(0.2):
            items = self.pick(["items", "items", "items", "[]", "x"])
            task["forEach"] = {"in": items, "concurrency": self.pick([1, 2, 3]), "collect": "results"}
        elif "deadline" in (wait := task.get("userTask") or task.get("waitFor") or {}) and self.chance(0.6):
            wait["onTimeout"] = self.pick(targets)
        if self.chance(0.25):
            task["onError"] = self.pick(
                [self.pick(targets), [{"code": "timeout", "next": self.pick(targets)}]]
            )
        if self.chance(0.35):
            task["compensate"] = self.action(depth=2)
        if self.chance(0.05):
            task["mandatoryVariables"] = ["flag"]
        if "handler" in task and self.chance(0.1):
            task["outputs"] = ["x"]
        return task

    def action(self, depth):
        kind = self.pick(KINDS)
        deadline = self.pick([{}, {"deadline": 5}])
        match kind:
            case "set":
                return {"set": {self.pick("xy"): self.pick([0, "{{ x + 1 }}", "{{ 1 / x }}"])}}
            case "parallel" if depth < 2:
                action = {"parallel": [self.lane(depth + 1) for _ in range(self.pick([1, 2, 2, 3]))]}
            case "call" if self.callees:
                action = {"call": self.pick(self.callees), **self.pick([{}, {"output": "kept"}])}
            case "userTask":
                action = {"userTask": {"assignee": "ada", **deadline}}
            case "waitFor":
                action = {"waitFor": {"signal": self.pick("ab"), **deadline}}
            case "sleep":
                action = {"sleep": self.pick([0, 3])}
            case _:
                action = {"handler": "h", **({"onCrash": "ask"} if self.chance(0.3) else {})}
        if self.chance(0.3):
            action["retry"] = {"attempts": 2, "delay": self.pick([0, 2]), "jitter": self.pick([0, 0.5])}
        if self.chance(0.25):
            action["timeout"] = self.pick([2, 8])
        return action
