"""How values become rows. A value is kept whole as JSON text, beside the labels by which it is found.

A label stands for a text, one to one. It is the text itself, unless PostgreSQL could not hold or index that.
"""

import re
from collections.abc import Iterable
from hashlib import sha256
from typing import Any

from msgspec import MsgspecError, json
from msgspec.structs import replace

from liteproc.errors import JournalDamaged
from liteproc.events import Called, Mail, Resumed, Started, Tag, adoption
from liteproc.stores.contract import Head, Published, Record

ESCAPE = "\x01"
LABEL_LENGTH = 300  # Two labels of four-byte characters still fit in an index entry.
_AWKWARD = re.compile("[\x00\x01\ud800-\udfff]")


def escape(text: str) -> str:
    return _AWKWARD.sub(lambda match: f"{ESCAPE}{ord(match[0]):04x}", text)


def label(text: str) -> str:
    text = escape(text)
    if len(text) <= LABEL_LENGTH:
        return text
    return f"{text[:LABEL_LENGTH]}{ESCAPE}{sha256(text.encode()).hexdigest()}"


def by_label(texts: Iterable[str]) -> dict[str, str]:
    return {label(text): text for text in texts}


def tag_labels(tags: Iterable[Tag]) -> list[str]:
    return [label(f"{len(name)}:{name}={value}") for name, value in tags]


def write(value: Any) -> str:
    return json.encode(value).decode()


def read[T](kind: type[T], body: str | None, place: str) -> T:
    if body is None:
        raise JournalDamaged(f"{place}: it is missing. Restore it from a backup.")
    try:
        return json.decode(body, type=kind)
    except MsgspecError as error:
        raise JournalDamaged(f"{place}: {error}. Restore it from a backup.") from error


def read_head(run: str, body: str, pruned: bool) -> Head:
    try:
        head = read(Head, body, f"liteproc.runs, id {run}")
    except JournalDamaged as error:
        return Head(run, "", "", None, "", "", None, None, 0, 0, "failed", damage=str(error))
    return replace(head, pruned=True) if pruned else head


def read_record(run: str, seq: int, body: str | None, cursors: list[int] | None) -> Record:
    record = read(Record, body, f"liteproc.records, run {run}, seq {seq}")
    return with_cursors(record, cursors) if cursors else record


def with_cursors(record: Record, cursors: Iterable[int]) -> Record:
    pairs = zip(record.published, cursors, strict=False)
    return replace(record, published=tuple(replace(each, cursor=cursor) for each, cursor in pairs))


def advance(head: Head | None, record: Record) -> Head:
    """The head that this record leaves."""
    match adoption(record.event) or record.event:
        case Started() as start if head is None:
            parent = start.caller.run if start.caller else None
            identity = start.process, start.version, start.key, start.definition, start.digest, start.batch
            head = Head(record.run, *identity, parent, start.at, 0, record.status)
        case Resumed(definition=str(definition), version=version) if head:
            head = replace(head, definition=definition, version=head.version if version is None else version)
    assert head, "the first event is Started"
    return replace(
        head,
        seq=record.seq,
        status=record.status,
        task=record.task,
        due=record.due,
        final=record.final,
        finished=record.finished,
        error=record.error,
        metric=record.metric,
    )


def run_row(head: Head, tags: Iterable[Tag] = ()) -> dict[str, Any]:
    return {
        "id": label(head.id),
        "process": label(head.process),
        "key": head.key and label(head.key),
        "batch": head.batch and label(head.batch),
        "started": head.started,
        "seq": head.seq,
        "status": head.status,
        "due": head.due,
        "final": head.final,
        "pruned": head.pruned,
        "metric": head.metric,
        "tags": tag_labels(tags) or None,
        "head": write(head),
    }


def mail_key(mail_id: str, to: str) -> dict[str, str]:
    return {"receiver": label(to), "id": label(mail_id), "whole_id": escape(mail_id)}


def mail_rows(mail: Iterable[Mail]) -> list[dict[str, str]]:
    return [mail_key(each.id, each.to) | {"body": write(each)} for each in mail]


def change(before: Head | None, after: Head, record: Record) -> dict[str, Any]:
    """What the SQL function `append` takes, besides the record itself."""
    parts: dict[str, Any] = {"run": run_row(after, record.tags)}
    if record.due != (before and before.due):
        parts["retimed"] = True
    if record.consumed is not None:
        parts["consumed"] = mail_key(record.consumed, record.run)
    if record.sent:
        parts["sent"] = mail_rows(record.sent)
        parts["calls"] = any(isinstance(mail.event, Called) for mail in record.sent)
    if record.published:
        at = record.event.at
        parts["published"] = [
            {
                "cursor": each.cursor,
                "topic": label(each.topic),
                "run": label(record.run),
                "at": at,
                "body": write(Published(0, at, each.topic, record.run, each.data)),
            }
            for each in record.published
        ]
    return parts
