"""What is known of mail: by the index, and by this store's own lines that have not reached it yet."""

from collections.abc import Collection

from msgspec import json

from liteproc.events import Mail
from liteproc.stores.files.journals import Journals

type Pair = tuple[str, str]  # A mail's id and its receiver.

_PENDING = "SELECT stamp, id, receiver, content FROM mail INDEXED BY pending WHERE content IS NOT NULL"


def pending(journals: Journals, to: Collection[str] | None) -> list[Mail]:
    index, changes = journals.index, journals.changes
    wanted = None if to is None else set(to)
    found: list[tuple[int, Mail]] = []
    if index.rows(f"{_PENDING} LIMIT 1"):
        rows = (
            index.rows(_PENDING)
            if wanted is None
            else index.among(_PENDING + " AND receiver IN ({})", wanted)
        )
        for stamp, mail_id, receiver, content in rows:
            letter = changes.letters.get((mail_id, receiver))
            if letter is None or letter.mail:
                found.append((stamp, json.decode(content, type=Mail)))
    receivers = changes.unread if wanted is None else wanted.intersection(changes.unread)
    if own := {(mail_id, to): letter for to in receivers for mail_id, letter in changes.unread[to].items()}:
        indexed = _indexed(journals, own)
        found += [(it.stamp, it.mail) for pair, it in own.items() if it.mail and pair not in indexed]
    if found:
        journals.sync(may_flush=False)
    return [mail for _, mail in sorted(found, key=lambda each: each[0])]


def known(journals: Journals, pairs: Collection[Pair]) -> set[Pair]:
    if own := {pair for pair in pairs if pair in journals.changes.letters}:
        journals.sync(may_flush=False)
    return own | _indexed(journals, pairs)


def _indexed(journals: Journals, pairs: Collection[Pair]) -> set[Pair]:
    sql = "SELECT id, receiver FROM mail WHERE id IN ({})"
    return set(journals.index.among(sql, sorted(mail_id for mail_id, _ in pairs))).intersection(pairs)
