"""One run at a time per overlap key. The key is held by a tag in the store, so it outlives a crash."""

from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic, sleep
from typing import TYPE_CHECKING

from liteproc.driving.ledger import Ledger
from liteproc.errors import Skipped
from liteproc.events import Admitted, Tag
from liteproc.rules.labels import OVERLAP
from liteproc.stores.contract import Head, Query

if TYPE_CHECKING:
    from liteproc.engine import Engine


@contextmanager
def holder_of(engine: Engine, key: str) -> Iterator[Head | None]:
    """The run that holds the key. No other can take it until the block ends."""
    label: Tag = OVERLAP, key
    lock = [" ".join(label)]
    while not engine.store.claim(lock):
        sleep(0.002)
    try:
        yield next(iter(engine.store.find(Query(all_tags=(label,), limit=1))), None)
    finally:
        engine.store.release(lock)


def skip(engine: Engine, key: str, holder: Head) -> Skipped:
    message = f'skipped, because run {holder.id} holds the overlap key "{key}"'
    if holder.status == "running" and not engine.store.owned([holder.id]):
        message += f". That run was interrupted: liteproc resume {holder.id}"
    return Skipped(message)


def admit_next(engine: Engine, ledger: Ledger) -> None:
    """Let in the first run that waits for each free key, and give up on those that have waited too long."""
    for key, queue in list(ledger.held_back.items()):
        while queue and not (queue[0][0].run.held_back and queue[0][0].run.id in ledger.held):
            queue.popleft()
        if not queue:
            del ledger.held_back[key]
            continue
        with holder_of(engine, key) as holder:
            if not holder:
                ledger.apply(queue.popleft()[0], Admitted(engine.clock()))
        while holder and holder.id not in ledger.held and queue and queue[0][1] <= monotonic():
            ledger.touched[queue.popleft()[0]] = None
