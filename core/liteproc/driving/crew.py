"""The crew runs attempts off the driver's thread: each plain one on a thread, all coroutines on one loop.

Its threads are daemons, unlike those of concurrent.futures, so that a hung handler cannot hold up an exit.
"""

from collections.abc import Callable
from queue import SimpleQueue
from threading import Lock, Thread
from typing import TYPE_CHECKING

from liteproc.work.attempt import Attempt, Outcome

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop, Task

type Done = Callable[[Outcome | BaseException], None]
type Hand = SimpleQueue[tuple[Attempt, Done] | None]


class Crew:
    def __init__(self) -> None:
        self._idle: list[Hand] = []
        self._loop: AbstractEventLoop | None = None
        self._tasks: set[Task[None]] = set()
        self._lock = Lock()

    def start(self, attempt: Attempt, done: Done) -> Hand | None:
        """Return the thread that took it, which takes nothing else until it is freed."""
        if attempt.manner == "coroutine":
            loop = self._loop or self._start_loop()
            loop.call_soon_threadsafe(self._spawn, loop, attempt, done)
            return None
        try:
            hand = self._idle.pop()
        except IndexError:
            hand = SimpleQueue()
            Thread(target=_serve, args=(hand,), name="liteproc task", daemon=True).start()
        hand.put((attempt, done))
        return hand

    def free(self, hand: Hand) -> None:
        self._idle.append(hand)

    def close(self) -> None:
        while self._idle:
            self._idle.pop().put(None)
        if loop := self._loop:
            self._loop = None
            loop.call_soon_threadsafe(loop.stop)

    def _start_loop(self) -> AbstractEventLoop:
        import asyncio

        def serve(loop: AbstractEventLoop) -> None:
            with asyncio.Runner(loop_factory=lambda: loop):  # Which cancels what is left, and closes it.
                loop.run_forever()

        with self._lock:
            if not self._loop:
                self._loop = asyncio.new_event_loop()
                Thread(target=serve, args=(self._loop,), name="liteproc loop", daemon=True).start()
            return self._loop

    def _spawn(self, loop: AbstractEventLoop, attempt: Attempt, done: Done) -> None:
        task = loop.create_task(_await(attempt, done))
        self._tasks.add(task)  # The loop itself holds tasks only weakly.
        task.add_done_callback(self._tasks.discard)


def _serve(hand: Hand) -> None:
    while work := hand.get():
        attempt, done = work
        try:
            done(attempt.run())
        except BaseException as error:
            done(error)


async def _await(attempt: Attempt, done: Done) -> None:
    try:
        done(await attempt.run_async())
    except BaseException as error:
        done(error)
