"""Small records and mail for the tests of stores."""

from liteproc.events import Completed, Mail, Signalled, Started
from liteproc.stores.contract import Record


def started(at=1, process="order", **fields):
    return Started(at, process, 1, "d1", {"n": 1}, "input", "nonce", "2030-01-01", **fields)


def begin(run, status="running", **fields):
    return Record(run, 1, started(), status, **fields)


def step(run, seq, status="running", **fields):
    return Record(run, seq, Completed(seq, seq, {"step": seq}), status, **fields)


def letter(id, to):
    return Mail(id, to, "order", Signalled(1, "Ping", {"id": id}))


def put(store, *records, process="order"):
    """Own one run for as long as it takes to add these records durably."""
    run = records[0].run
    assert run in store.claim([run])
    for record in records:
        store.commit(process, record)
    store.sync()
    store.release([run])
