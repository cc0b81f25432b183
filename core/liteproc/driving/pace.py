"""What a runner remembers about its tasks across runs: how often they may start, and how quick they are."""

from collections import defaultdict
from threading import Lock
from time import monotonic

type TaskId = tuple[str, str]  # The process's key and the task's name.

QUICK_S = 0.0002  # Less than it costs to hand work to a thread and back.


class Pace:
    def __init__(self) -> None:
        self._next_start: dict[TaskId, float] = {}
        self._lock = Lock()
        self._streak: dict[TaskId, int] = defaultdict(int)
        self._needed: dict[TaskId, int] = defaultdict(lambda: 16)

    def next_start(self, task: TaskId) -> float:
        return self._next_start.get(task, 0)

    def take_turn(self, task: TaskId, per_second: float) -> bool:
        with self._lock:
            now, earliest, gap = monotonic(), self.next_start(task), 1 / per_second
            if now < earliest:
                return False
            # A sleep always overshoots a little, which would add up at high rates.
            self._next_start[task] = (earliest if now - earliest < min(gap, 0.002) else now) + gap
            return True

    def is_quick(self, task: TaskId) -> bool:
        return self._streak[task] >= self._needed[task]

    def record(self, task: TaskId, seconds: float) -> None:
        if seconds < QUICK_S:
            self._streak[task] += 1
            return
        if self.is_quick(task):
            self._needed[task] *= 4  # It has held others up once, so it is harder to believe again.
        self._streak[task] = 0
