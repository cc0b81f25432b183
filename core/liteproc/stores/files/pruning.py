"""Removing runs, with every other store kept out. A crash may come between any two steps.

First a tombstone makes each run pruned at one stroke. Then its other lines go. Only then may the tombstone go
too, so an id is never free while lines of its last run are left. The next prune finishes what one has begun.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator

from msgspec.structs import replace

from liteproc.stores.contract import Head
from liteproc.stores.files import indexing
from liteproc.stores.files.damage import Damage
from liteproc.stores.files.index import Index, keeps_head
from liteproc.stores.files.journals import Journals
from liteproc.stores.files.lines import BLOCK_BYTES, Line, Note, read_lines, seal
from liteproc.stores.files.locks import RUNS
from liteproc.stores.files.segments import file_name, segment_names


def prune(journals: Journals, ids: Collection[str], forget_keys: bool) -> list[str]:
    journals.follow()
    journals.flush()
    index = journals.index
    unfinished = [run for (run,) in index.rows("SELECT id FROM runs WHERE pruned = 2")]
    pending = index.rows("SELECT id, receiver, sender FROM mail INDEXED BY pending WHERE content IS NOT NULL")
    needed = {run for _, *runs in pending for run in runs}
    heads = index.heads([*ids, *unfinished])

    def is_free(run: str) -> bool:
        return run not in needed and not journals.locks.is_held(RUNS, run)

    # Without its process, which damage may have taken, there is no telling where a run's lines are.
    asked = [heads[run] for run in dict.fromkeys(ids) if run in heads and heads[run].process]
    going = [head for head in asked if head.final and (forget_keys or not head.pruned) and is_free(head.id)]
    leftovers = [heads[run] for run in unfinished]
    if not going and not leftovers:
        return []
    forgotten = {head.id for head in going if forget_keys or not keeps_head(head)}
    forgotten |= {head.id for head in leftovers if not keeps_head(head) and is_free(head.id)}
    processes = sorted({head.process for head in going + leftovers})

    receipts = _receipts(index)
    _bury(journals, [head for head in going if not head.pruned], receipts)
    pruned = {run for (run,) in index.rows("SELECT id FROM runs WHERE pruned")}
    _bequeath(journals, [heads[run] for run in sorted(forgotten)], receipts, pruned)
    with index.transaction():
        index.among("DELETE FROM snapshots WHERE run IN ({})", pruned)
    undelivered = {(mail_id, receiver) for mail_id, receiver, _ in pending}

    def is_remains(line: Line) -> bool:
        if not (note := line.note):
            return Damage("", line.text).named in pruned
        delivered = note.posted and (note.posted.id, note.run) not in undelivered
        return note.run in pruned and bool(note.seq or note.log or delivered)

    def is_forgotten(line: Line) -> bool:
        return bool(line.note and line.note.pruned and line.note.run in forgotten)

    journals.announce_rewrite()
    _sweep(journals, processes, is_remains)
    if forgotten:
        _sweep(journals, processes, is_forgotten)
    with journals.index.transaction():
        indexing.rebuild(journals.disk, journals.root, journals.index)
    journals.index.shrink()
    return [head.id for head in going]


type Receipts = dict[str, dict[str, str | None]]
"""By receiver, the ids of the mail that it consumed, each with its sender."""


def _receipts(index: Index) -> Receipts:
    receipts: Receipts = defaultdict(dict)
    for receiver, mail_id, sender in index.execute(
        "SELECT receiver, mail.id, sender FROM mail JOIN runs ON runs.id = receiver "
        "WHERE content IS NULL AND final"
    ):
        receipts[receiver][mail_id] = sender
    return receipts


def _bury(journals: Journals, heads: list[Head], receipts: Receipts) -> None:
    horizons: dict[str, dict[str, int]] = defaultdict(dict)
    sql = "SELECT run, topic, max(cursor) FROM publications GROUP BY run, topic"
    for run, topic, cursor in journals.index.execute(sql):
        horizons[run][topic] = cursor
    for head in heads:
        left = replace(head, pruned=True, damage=None)
        note = Note(head.id, pruned=left, receipts=tuple(receipts[head.id]), horizons=horizons[head.id])
        journals.append(head.process, [note])
    journals.flush()


def _bequeath(journals: Journals, heads: list[Head], receipts: Receipts, pruned: set[str]) -> None:
    """Write down what must outlast these tombstones."""
    for head in heads:
        # The sender's record stays, and without a receipt its mail would be pending again.
        if owed := [
            mail_id for mail_id, sender in receipts[head.id].items() if sender and sender not in pruned
        ]:
            journals.append(head.process, [Note(head.id, receipts=tuple(owed))])
    if heads and (horizons := dict(journals.index.rows("SELECT * FROM horizons"))):
        journals.append(heads[0].process, [Note("", horizons=horizons)])
    journals.flush()


def _sweep(journals: Journals, processes: list[str], goes: Callable[[Line], bool]) -> None:
    disk, root = journals.disk, journals.root
    for process in processes:
        for name in segment_names(disk, root, file_name(process)):
            path = f"{root}/{name}"
            _, size = disk.stat(path) or (0, 0)
            durable = segment.indexed if (segment := journals.index.segment(name)) else 0
            with disk.opened(path) as file:
                if any(map(goes, read_lines(disk, file, 0, size, durable))):
                    lines = read_lines(disk, file, 0, size, durable)
                    disk.replace(path, _blocks(line for line in lines if not goes(line)))


def _blocks(lines: Iterator[Line]) -> Iterator[bytes]:
    block, size = bytearray(), 0
    for line in lines:
        if not line.is_seal:
            block += line.text
            size += len(line.text)
        if len(block) > BLOCK_BYTES:
            yield bytes(block)
            block.clear()
    yield bytes(block) + seal(size)
