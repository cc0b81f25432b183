"""The state directory as users meet it: its files, and what comes of damaging them."""

import json
import shutil
import sqlite3
import stat
from contextlib import closing
from threading import Event

import pytest

from liteproc.errors import InputError, JournalDamaged, StoreError
from liteproc.events import Completed, Publication, Recovered, Resumed
from liteproc.stores.contract import LogEntry, Query, Record
from liteproc.stores.files import Disk, FileStore, memory_store, segments
from liteproc.stores.files.memory import MemoryDisk
from sample_records import begin, letter, put, started, step

DONE = {"status": "completed", "final": True, "finished": 9}


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"


def opened(state, disk=None):
    return closing(FileStore(str(state), disk))


def journal(state):
    (path,) = state.glob("*/journal-*.jsonl")
    return path


def drop_index(state):
    for path in state.glob(".index*"):
        path.unlink()


def story(run):
    return [begin(run), step(run, 2), step(run, 3, **DONE)]


def fill(state, *runs):
    with opened(state) as store:
        for run in runs:
            put(store, *story(run))


def test_reading_creates_nothing(state):
    with opened(state) as store:
        assert store.find(Query()) == store.check() == store.prune(["a"]) == list(store.published()) == []
        assert not store.owned(["a"])
    assert not state.exists()


def test_memory_stores_share_nothing():
    with closing(memory_store()) as one, closing(memory_store()) as two:
        put(one, begin("a"))
        assert two.claim(["a"]) == {"a": None}


def test_files_are_private_json_lines_inside_the_directory(state):
    with opened(state) as store:
        store.keep_definition("../d", b"{}")
        for process in "../x", "Order", "order", ".lock":
            put(store, begin(process), *(step(process, seq) for seq in range(2, 5)), process=process)
    assert list(state.parent.iterdir()) == [state]
    assert {stat.S_IMODE(path.stat().st_mode) for path in state.rglob("*") if path.is_file()} == {0o600}
    assert {stat.S_IMODE(path.stat().st_mode) for path in state.glob("**/")} == {0o700}
    journals = list(state.glob("*/journal-*.jsonl"))
    assert len({path.parent.name.lower() for path in journals}) == 4
    lines = [json.loads(line) for line in journals[0].read_bytes().splitlines()]
    assert lines[0]["format"] == 1
    assert {tuple(line)[:2] for line in lines} == {("crc", "run")}


def test_commands_in_turn_share_a_segment_and_leave_no_padding(state):
    for run in "abc":
        with opened(state) as store:
            put(store, begin(run))
            for seq in range(2, 50):
                put(store, step(run, seq))
    assert len([json.loads(line) for line in journal(state).read_bytes().splitlines()]) == 2 + 3 * 49


def test_only_the_next_record_of_an_owned_run_is_taken(state):
    with opened(state) as store:
        with pytest.raises(StoreError, match="own"):
            store.commit("order", begin("a"))
        store.claim(["a"])
        with pytest.raises(StoreError, match="next"):
            store.commit("order", step("a", 2))
        with pytest.raises(InputError, match="Unicode"):
            store.commit("order", begin("a", task="\ud800"))
        put(store, begin("b"))
        assert [head.id for head in store.find(Query())] == ["b"]


def test_huge_numbers_stay_exact(state):
    record = Record("a", 2, Completed(1, 1, {"n": 10**4000}), "waiting", due=10**30, metric=-(10**400))
    with opened(state) as store:
        put(store, begin("a"), record)
        assert store.records("a", 1) == [record]
        assert [head.metric for head in store.find(Query(by_metric=True))] == [-(10**400)]


def test_a_recovery_may_name_another_definition(state):
    event = Recovered(2, Resumed(2, definition="d2", version=2))
    with opened(state) as store:
        put(store, begin("a"), Record("a", 2, event, "running"))
        head = store.heads(["a"])["a"]
    assert (head.definition, head.version) == ("d2", 2)


def test_cursors_rise_whatever_the_clock_and_the_lock_file_say(state, monkeypatch):
    with opened(state) as store:
        put(store, begin("b", published=(Publication("t", 1),)))
    (state / ".lock").write_bytes(b"\xee" * 32)
    monkeypatch.setattr("time.time_ns", lambda: 0)
    with opened(state) as store:
        put(store, begin("a", published=(Publication("t", 2),)))
        assert [each.data for each in store.published() if each.cursor < 2**53] == [1, 2]


def test_a_commit_is_synced_unasked(state):
    class Watched(Disk):
        synced = Event()

        def sync(self, file):
            super().sync(file)
            self.synced.set()

    with opened(state, Watched()) as store:
        put(store, begin("a"))
        store.claim(["a"])
        Watched.synced.clear()
        store.commit("order", step("a", 2))
        assert Watched.synced.wait(10)


def test_a_state_directory_that_is_a_file_is_explained(state):
    state.write_text("")
    with opened(state) as store, pytest.raises(StoreError, match=r"Not a directory.*--state-dir"):
        store.claim(["a"])


def everything(store):
    heads = store.find(Query(with_pruned=True))
    return [
        heads,
        [(store.records(head.id), list(store.logs(head.id))) for head in heads],
        store.find(Query(all_tags=(("n", "39"),))),
        store.pending(),
        store.count_mail(""),
        list(store.published()),
        store.check(),
    ]


@pytest.mark.parametrize("harm", ["deleted", "emptied", "garbage", "garbage inside", "behind", "copied"])
def test_the_index_is_only_a_cache(state, harm, monkeypatch):
    monkeypatch.setattr(segments, "FULL_BYTES", 3000)
    fill(state, "a", "b")
    early = {path: path.read_bytes() for path in state.glob(".index*")}
    with opened(state) as one, opened(state) as two:
        put(one, Record("e", 1, started(key="k"), "waiting"))
        for n in range(2, 40):
            store = one if n % 3 else two
            event = Resumed(n, definition=f"d{n}" if n < 30 else None, version=n if n < 30 else None)
            sent, published = (letter(f"m{99 - n}", "x"),), (Publication("t", n),)
            put(
                store, Record("e", n, event, "waiting", tags=(("n", str(n)),), sent=sent, published=published)
            )
            store.log("order", LogEntry("e", n, "t", 1, 1, "text"))
            store.sync()
        two.discard(letter("m90", "x"))
        two.sync()
        one.prune(["a"])
        expected = everything(one)
    index = state / ".index-1.sqlite"
    with closing(sqlite3.connect(index)) as database:
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    content = index.read_bytes()
    match harm:
        case "deleted":
            drop_index(state)
        case "emptied":
            index.write_bytes(b"")
        case "garbage":
            index.write_bytes(b"garbage" * 999)
        case "garbage inside":
            index.write_bytes(content[:8192] + b"x" * (len(content) - 8192))
        case "behind":
            for path, content in early.items():
                path.write_bytes(content)
        case "copied":
            state = shutil.copytree(state, state.with_name("copy"))
    with opened(state) as store:
        assert everything(store) == expected


def test_journals_that_were_put_back_win_over_the_index(state):
    fill(state, "a")
    backup = journal(state).read_bytes()
    with opened(state) as store:
        put(store, step("a", 4))
        store.keep_snapshot("a", b"at 4")
    journal(state).write_bytes(backup)
    with opened(state) as store:
        assert store.claim(["a"])["a"].seq == 3
        assert store.snapshot("a") is None


@pytest.mark.parametrize("tail", [b'{"crc":"1234', bytes(5000), b" " * 5000, b"junk\n\xff\n"])
def test_a_torn_tail_is_dropped(state, tail):
    fill(state, "a")
    with journal(state).open("ab") as file:
        file.write(tail)
    fill(state, "b")
    drop_index(state)
    with opened(state) as store:
        assert (store.records("a"), store.records("b"), store.check()) == (story("a"), story("b"), [])


def wrongs(original, column):
    """The id and what is around it get the most trials."""
    tried = column < 40 or column % 30 == 0 or original == ord("\n")
    return {original ^ 1, ord("\n"), 0xFF} - {original} if tried else ()


@pytest.mark.parametrize("records", [1, 3])
def test_any_damaged_byte_takes_down_its_run_and_no_other(records):
    disk = MemoryDisk()
    with opened("/state", disk) as store:
        put(store, *story("account/6"))
        put(store, *story("account/7")[:records])
    (name,) = disk.names("/state/order")
    content = disk.contents[disk.stat(f"/state/order/{name}")[0]]
    start = content.rindex(b'"run":"account/7"') - 18
    for position in range(start, content.index(b"\n", start) + 1):
        original = content[position]
        for wrong in wrongs(original, position - start):
            print(position - start, wrong)
            content[position] = wrong
            disk.remove_database("/state/.index-1.sqlite")
            with opened("/state", disk) as store:
                heads = store.claim(["account/7"])
                assert f"{name}: offset {start}:" in heads["account/7"].damage
                with pytest.raises(JournalDamaged, match=f"offset {start}"):
                    store.records("account/7")
                assert store.records("account/6") == story("account/6")
                assert store.claim(["account/9"]) == {"account/9": None}
        content[position] = original


def test_damage_under_a_whole_index_is_found_on_reading(state):
    fill(state, "a", "b")
    path = journal(state)
    content = path.read_bytes()
    path.write_bytes(content.replace(b'"step":2', b'"step":7', 1))
    offset = content.rindex(b"\n", 0, content.index(b'"step":2')) + 1
    fill(state, "c")
    with opened(state) as store:
        with pytest.raises(JournalDamaged, match=f"{path.name}: offset {offset}:"):
            store.records("a")
        assert store.check() == [f"{path}: offset {offset}: this line is damaged"]
        assert store.records("b") == story("b")
        assert store.prune(["a"]) == ["a"]
        assert (store.check(), store.heads(["a"])) == ([], {})


def test_a_missing_line_is_damage(state):
    fill(state, "a", "b")
    lines = journal(state).read_bytes().splitlines(keepends=True)
    journal(state).write_bytes(b"".join(lines[:2] + lines[3:]))
    with opened(state) as store:
        assert f"offset {len(lines[0] + lines[1])}: record 2" in store.heads(["a"])["a"].damage
        assert len(store.check()) == 1
        assert store.records("b") == story("b")


def test_a_file_that_is_damaged_throughout_is_not_cut_off(state):
    fill(state, "a", "b")
    converted = journal(state).read_bytes().replace(b"\n", b"\r\n")
    journal(state).write_bytes(converted)
    fill(state, "c")
    assert journal(state).read_bytes().startswith(converted[: converted.rindex(b'{"crc"')])
    with opened(state) as store:
        assert all(head.damage for head in store.claim(["a", "b"]).values())


@pytest.mark.parametrize("indexed", [True, False])
def test_a_newer_format_is_refused_and_left_alone(state, indexed):
    fill(state, "a")
    newer = journal(state).read_bytes().replace(b'"format":1', b'"format":2')
    journal(state).write_bytes(newer)
    if not indexed:
        drop_index(state)
    with opened(state) as store:
        for use in lambda: store.records("a"), lambda: put(store, begin("b")):
            with pytest.raises(StoreError, match=r"format 2.*Upgrade"):
                use()
    assert journal(state).read_bytes() == newer


def test_a_damaged_definition_is_reported_and_stored_again(state):
    with opened(state) as store:
        store.keep_definition("d1", b'{"key": 1}')
        path = state / ".definitions/d1.json"
        path.write_bytes(path.read_bytes().replace(b"1}", b"2}", 1))
        with pytest.raises(JournalDamaged, match=r"d1\.json"):
            store.definition("d1")
        assert len(store.check()) == 1
        store.keep_definition("d1", b'{"key": 1}')
        assert store.definition("d1") == b'{"key": 1}'


def test_prune_frees_space(state):
    def size():
        return sum(path.stat().st_size for path in state.rglob("*") if path.is_file())

    runs = [f"r{n}" for n in range(2000)]
    with opened(state) as store:
        store.claim(runs)
        for record in (record for run in runs for record in story(run)):
            store.commit("order", record)
    before = size()
    with opened(state) as store:
        assert store.prune(runs) == runs
    assert size() < before / 10


@pytest.mark.parametrize(
    "read",
    [
        lambda store: store.claim(["new", "r7"]),
        lambda store: store.records("entity", after=2995),
        lambda store: store.pending(["r7"]),
        lambda store: store.find(Query(limit=5)),
        lambda store: store.find(Query(process="shop", limit=5)),
        lambda store: store.find(Query(process="order", key="k7", with_pruned=True)),
        lambda store: store.find(Query(id_part="r2999")),
        lambda store: store.find(Query(statuses=("failed", "running"), limit=5)),
        lambda store: store.find(Query(due_by=10)),
        lambda store: store.find(Query(all_tags=(("all", ""), ("n", "7")), limit=5)),
        lambda store: store.find(Query(all_tags=(("all", ""), ("n", "7")))),
        lambda store: store.find(Query(any_tags=(("all", ""), ("n", "7")), limit=5)),
        lambda store: store.find(
            Query(by_metric=True, metric_min=(9, True), all_tags=(("all", ""),), limit=5)
        ),
        lambda store: store.find(Query(by_metric=True, after=store.heads(["r2900"])["r2900"], limit=5)),
        lambda store: store.find(Query(after=store.heads(["r70"])["r70"], limit=5)),
    ],
)
def test_common_reads_do_not_go_through_all_runs(crowded, read):
    steps = []

    class Counting(Disk):
        def connect(self, path):
            connection = super().connect(path)
            connection.set_progress_handler(lambda: steps.append(1), 100)
            return connection

    with opened(crowded, Counting()) as store:
        read(store)
    assert len(steps) < 100  # Going through them all takes several times that.


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    state = tmp_path_factory.mktemp("crowded")
    with opened(state) as store:
        for n in range(6000):
            tags = ("all", ""), ("n", str(n))
            store.claim([f"r{n}"])
            store.commit("order", Record(f"r{n}", 1, started(n, key=f"k{n}"), tags=tags, metric=n, **DONE))
            store.release([f"r{n}"])
        put(store, begin("entity"), *(step("entity", seq) for seq in range(2, 3000)))
    return state
