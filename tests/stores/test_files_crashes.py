"""Whatever fails, at whichever write or sync, nothing that was synced or read is lost."""

from contextlib import suppress

import pytest

from liteproc.errors import StoreError
from liteproc.events import Publication
from liteproc.stores.contract import LogEntry, Query, Record
from liteproc.stores.files import FileStore, indexing, segments
from sample_records import begin, letter, put, started, step
from simulated_disk import FAULTS, Crash, SimulatedDisk

DONE = {"status": "completed", "final": True, "finished": 9}
RUNS = {
    "a": [begin("a"), step("a", 2, sent=(letter("m", "b"),)), step("a", 3), step("a", 4, "waiting", due=5)],
    "b": [begin("b"), step("b", 2), step("b", 3, consumed="m"), step("b", 4, **DONE)],
    "c": [
        Record("c", 1, started(process="shop", key="k"), "running"),
        step("c", 2),
        step("c", 3),
        step("c", 4, **DONE),
    ],
}


@pytest.fixture(autouse=True)
def small_files(monkeypatch):
    monkeypatch.setattr(segments, "FULL_BYTES", 900)
    monkeypatch.setattr(segments, "PADDED_AFTER_SYNCS", 1)
    monkeypatch.setattr(segments, "PADDING_BYTES", 500)
    monkeypatch.setattr(indexing, "BULK_BYTES", 700)


def open_store(disk):
    return FileStore("/home/state", disk)


def work(disk, committed, acknowledged):
    """Take the runs to their ends from wherever they are, with two stores in turn."""
    for last in 2, 4:
        store = open_store(disk)
        store.keep_definition("d1", b"{}")
        acknowledged["definition"] = 1
        seqs = {run: head.seq if head else 0 for run, head in store.claim(list(RUNS)).items()}
        acknowledged |= seqs
        for seq in range(1, last + 1):
            for run, records in RUNS.items():
                if seqs[run] < seq:
                    store.commit(records[0].event.process, records[seq - 1])
                    committed[run] = seqs[run] = seq
            store.sync()
            acknowledged |= seqs
        store.close()


def assert_has(disk, seqs):
    """Return how far each run has got, which is at least as far as given."""
    store = open_store(disk)
    found = {run: store.records(run) for run in RUNS}
    for run, records in found.items():
        assert records == RUNS[run][: len(records)]
        assert len(records) >= seqs.get(run, 0)
    assert store.pending() == ([letter("m", "b")] if len(found["a"]) >= 2 and len(found["b"]) < 3 else [])
    found["definition"] = [b"{}"] if store.definition("d1") == b"{}" else []
    assert found["definition"] or not seqs.get("definition")
    assert store.check() == []
    store.close()
    return {run: len(records) for run, records in found.items()}


def count_operations(job, disk):
    before = disk.operations
    job(disk)
    return range(before + 1, disk.operations + 1)


@pytest.mark.parametrize("fault", [*FAULTS, "error"])
@pytest.mark.parametrize("seed", range(2))
def test_failing_everywhere_loses_nothing(fault, seed):
    for operation in count_operations(lambda disk: work(disk, {}, {}), SimulatedDisk()):
        print(f"replay with seed {seed} at operation {operation}")
        disk = SimulatedDisk(seed * 1000 + operation)
        disk.fail_at(operation, fault)
        committed, acknowledged = {}, {}
        with suppress(Crash, StoreError):
            work(disk, committed, acknowledged)
        disk.reboot(lose_power=fault == "error")
        if fault in ("kill", "full"):
            acknowledged |= committed
        if seed:  # What a reader has seen is as safe as what was synced.
            acknowledged |= assert_has(disk, acknowledged)
            disk.reboot(lose_power=True)
            assert_has(disk, acknowledged)
        disk.fail_at(disk.operations + 1 + operation % 23, "power")
        with suppress(Crash):
            work(disk, {}, acknowledged)
        disk.reboot()
        assert_has(disk, acknowledged)
        work(disk, {}, acknowledged)
        disk.reboot(lose_power=True)
        assert_has(disk, dict.fromkeys(RUNS, 4))


@pytest.mark.parametrize("fault", ["full", "error"])
def test_a_store_goes_on_after_a_failure(fault):
    disk = SimulatedDisk()
    store = open_store(disk)
    store.claim(["a"])
    store.commit("order", RUNS["a"][0])
    disk.fail_at(disk.operations + 1, fault)
    with pytest.raises(StoreError, match="Free some space" if fault == "full" else "Input/output error"):
        store.commit("order", step("a", 2)) if fault == "full" else store.sync()
    disk.fault = None
    store.commit("order", RUNS["a"][1])
    store.sync()
    disk.reboot(lose_power=True)
    assert_has(disk, {"a": 2})


def stocked(seed):
    disk = SimulatedDisk(seed)
    work(disk, {}, {})
    store = open_store(disk)
    store.post([letter("p", "d")])
    store.claim(["d"])
    store.log("order", LogEntry("d", 1, "t", 1, 1, "secret"))
    store.release(["d"])
    put(store, begin("d", consumed="p"), step("d", 2, published=(Publication("t", 1),), **DONE))
    store.close()
    return disk


@pytest.mark.parametrize("fault", FAULTS)
def test_prune_may_fail_anywhere(fault):
    def prune(disk):
        store = open_store(disk)
        store.prune(["a", "b", "c", "d"])
        store.close()

    for operation in count_operations(prune, stocked(0)):
        print(f"replay at operation {operation}")
        disk = stocked(operation)
        disk.fail_at(operation, fault)
        with suppress(Crash, StoreError):
            prune(disk)
        disk.reboot(lose_power=operation % 2)
        store = open_store(disk)
        assert store.records("a") == RUNS["a"]
        assert store.pending() == store.check() == []
        assert store.heads(["c"])["c"].status == "completed"
        for run in "bc":
            assert store.records(run) in ([], RUNS[run])
        assert bool(store.records("d")) == bool(list(store.logs("d"))) == bool(list(store.published()))
        store.close()

        prune(disk)
        disk.reboot(lose_power=True)
        store = open_store(disk)
        assert {head.id: head.pruned for head in store.find(Query(with_pruned=True))} == {
            "a": False,
            "c": True,
        }
        assert store.pending() == []
        assert not any(b"secret" in content for content in disk.contents.values())
        store.close()


def test_a_seed_gives_the_same_crash():
    def wreck():
        disk = SimulatedDisk(7)
        disk.fail_at(25, "power")
        with pytest.raises(Crash):
            work(disk, {}, {})
        disk.reboot()
        return [bytes(content) for _, content in sorted(disk.contents.items())]

    assert wreck() == wreck()
