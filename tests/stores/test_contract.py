"""What every store does. A second store sees a first one's work once that was synced."""

from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256

import pytest

from liteproc.errors import InputError
from liteproc.events import Caller, Completed, Failure, Publication, Resumed
from liteproc.stores.contract import Head, LogEntry, Query, Record
from sample_records import begin, letter, put, started, step

DONE = {"status": "completed", "final": True, "finished": 9}


def found(store, **conditions):
    return [head.id for head in store.find(Query(**conditions))]


def test_an_empty_store_has_nothing(store):
    assert store.heads(["a"]) == {}
    assert store.find(Query()) == store.records("a") == store.pending() == store.pending(["a"]) == []
    assert list(store.scan("order")) == list(store.logs("a")) == list(store.published()) == []
    assert store.count(Query()) == store.count_mail("") == 0
    assert store.owned(["a"]) == store.known_mail([("m", "a")]) == set()
    assert store.definition("ab12") is store.snapshot("a") is None
    assert store.prune(["a"]) == store.check() == []


def test_definitions_are_kept_by_digest(store, open_store):
    content = '{"key": "é"}\n'.encode()
    digest = sha256(content).hexdigest()
    store.keep_definition(digest, content)
    store.keep_definition(digest, content)
    assert open_store().definition(digest) == content


def test_a_run_has_one_owner(store, open_store):
    other = open_store()
    assert store.claim(["a", "../any text\n"]) == {"a": None, "../any text\n": None}
    assert store.claim(["a"]) == {}
    assert other.claim(["a", "b"]) == {"b": None}
    assert store.owned(["a", "b", "c"]) == other.owned(["a", "b", "c"]) == {"a", "b"}
    store.release(["a"])
    assert other.claim(["a"]) == {"a": None}


def test_releasing_what_another_owns_changes_nothing(store, open_store):
    store.claim(["a"])
    other = open_store()
    other.release(["a"])
    assert other.claim(["a"]) == {}


def test_closing_ends_only_that_stores_ownership(store, open_store):
    other = open_store()
    store.claim(["a"])
    other.claim(["b"])
    other.commit("order", begin("b"))
    other.close()
    assert store.owned(["a", "b"]) == {"a"}
    assert store.claim(["b"])["b"].seq == 1


def test_the_next_owner_sees_every_commit(store, open_store):
    other = open_store()
    assert other.heads(["a"]) == {}
    records = [begin("a"), step("a", 2), step("a", 3)]
    store.claim(["a"])
    for record in records:
        store.commit("order", record)
    store.release(["a"])
    assert other.claim(["a"])["a"].seq == 3
    other.commit("order", step("a", 4))
    other.release(["a"])
    assert store.claim(["a"])["a"].seq == 4
    assert store.records("a") == [*records, step("a", 4)]
    assert store.records("a", after=2) == [step("a", 3), step("a", 4)]
    assert store.records("a", after=4) == []


def test_a_store_reads_its_own_commits_at_once(store):
    store.claim(["a"])
    store.commit("order", begin("a"))
    assert store.heads(["a"])["a"].seq == 1
    store.commit("order", step("a", 2))
    assert store.records("a") == [begin("a"), step("a", 2)]
    store.commit("order", step("a", 3, **DONE))
    assert found(store, final=True) == ["a"]


def test_a_head_is_the_start_and_the_last_record(store, open_store):
    error = Failure("no", 7, ("ValueError",), {"why": [1]})
    start = started(at=5, key="k", batch="rows", caller=Caller("mother", "main", 1, "call"))
    put(
        store,
        Record("a", 1, start, "running", due=3, metric=1),
        Record("a", 2, Resumed(6, definition="d2", version="2.0"), "running"),
        Record("a", 3, Resumed(7), "failed", "pack", 11, True, 7, error, metric=2.5),
    )
    expected = Head(
        "a", "order", "2.0", "k", "d2", "input", "rows", "mother",
        5, 3, "failed", "pack", 11, True, 7, error, 2.5
    )  # fmt: skip
    assert store.heads(["a", "b"]) == open_store().heads(["a"]) == {"a": expected}


def test_later_records_clear_what_they_leave_out(store):
    put(store, begin("a", due=5, task="t", error=Failure("no"), metric=1, tags=(("t", "1"),)))
    before = store.heads(["a"])["a"]
    assert (before.due, before.task, before.metric, before.version) == (5, "t", 1, 1)
    put(store, step("a", 2))
    head = store.heads(["a"])["a"]
    assert (head.due, head.task, head.error, head.metric, head.version) == (None, None, None, None, 1)
    assert found(store, all_tags=(("t", "1"),)) == found(store, due_by=9) == []


def test_values_come_back_exactly(store, open_store):
    output = {"z": 10**40, "a": -(2**63) - 1, "f": [1.0, 0.1, 1e300], "t": 'é\n\x00"\u2028😀', "n": None}
    record = Record("a", 2, Completed(1, 1, output), "running", metric=2**53 + 1)
    put(store, begin("a"), record)
    other = open_store()
    assert repr(other.records("a", after=1)) == repr([record])
    assert other.heads(["a"])["a"].metric == 2**53 + 1


def test_any_text_may_name_a_process_or_a_key(store, open_store):
    names = ["../x", "Order", "order", ".", "é/ü", "%41", "A", "x" * 400, 'it\'s "so"']
    for name in names:
        put(store, Record(f"{name}/1", 1, started(process=name, key=name), "running"), process=name)
    other = open_store()
    for name in names:
        assert found(other, process=name) == found(other, key=name) == [f"{name}/1"]
        assert [record.run for record in other.scan(name)] == [f"{name}/1"]


@pytest.fixture
def stocked(store):
    red, blue, big = ("colour", "red"), ("colour", "blue"), ("size", "big")
    put(store, Record("abc", 1, started(1, key="z"), "running", tags=(red, big), metric=5))
    put(store, Record("abd", 1, started(2, key="y"), "waiting", due=50, tags=(red,), metric=5))
    put(store, Record("xab", 1, started(3, batch="b"), "failed", due=70, tags=(red, blue)))
    put(store, Record("x_%", 1, started(4, "shop", key="y"), metric=-1.5, **DONE), process="shop")
    return store


@pytest.mark.parametrize(
    ("conditions", "expected"),
    [
        ({}, ["x_%", "xab", "abd", "abc"]),
        ({"process": "order", "key": "y"}, ["abd"]),
        ({"id_part": "ab"}, ["abd", "abc"]),
        ({"id_part": "b"}, ["xab", "abd", "abc"]),
        ({"id_part": "_"}, ["x_%"]),
        ({"id_part": "AB"}, []),
        ({"statuses": ("running", "failed")}, ["xab", "abc"]),
        ({"statuses": ("completed", "waiting")}, ["x_%", "abd"]),
        ({"started_since": 3}, ["x_%", "xab"]),
        ({"due_by": 50}, ["abd"]),
        ({"final": True}, ["x_%"]),
        ({"batch": "b"}, ["xab"]),
        ({"all_tags": (("colour", "red"), ("size", "big"))}, ["abc"]),
        ({"any_tags": (("colour", "blue"), ("size", "big"))}, ["xab", "abc"]),
        ({"any_tags": (("colour", "blue"), ("colour", "red"))}, ["xab", "abd", "abc"]),
        ({"by_metric": True}, ["x_%", "abd", "abc"]),
        ({"by_metric": True, "metric_min": (-1.5, False)}, ["abd", "abc"]),
        ({"by_metric": True, "metric_min": (-1.5, True), "metric_max": (5, False)}, ["x_%"]),
        ({"by_metric": True, "metric_max": (5, True), "all_tags": (("size", "big"),)}, ["abc"]),
    ],
)
def test_queries(stocked, conditions, expected):
    assert found(stocked, **conditions) == expected
    assert found(stocked, **conditions, limit=1) == expected[:1]
    assert stocked.count(Query(**conditions)) == len(expected)


@pytest.mark.parametrize("by_metric", [False, True])
def test_pages_neither_skip_nor_repeat_among_ties(store, by_metric):
    for n in range(10):
        put(store, Record(f"r{n}", 1, started(n // 4, key=None if n % 2 else "k"), "waiting", metric=n // 5))
    paged = []
    while page := store.find(Query(by_metric=by_metric, limit=3, after=paged[-1] if paged else None)):
        paged += page
    assert paged == store.find(Query(by_metric=by_metric))
    assert len(paged) == 10


def test_logs_come_in_order_whoever_wrote_them(store, open_store):
    entries = [LogEntry("a", n, "pack", 1, 1, f"line {n}\x00\n") for n in range(1, 7)]
    other = open_store()
    for seq, writer in enumerate([store, other, store], 1):
        writer.claim(["a"])
        writer.commit("order", step("a", seq) if seq > 1 else begin("a"))
        for entry in entries[seq * 2 - 2 : seq * 2]:
            writer.log("order", entry)
        writer.sync()
        writer.release(["a"])
    assert list(other.logs("a")) == entries
    assert list(other.logs("a", after_ns=3)) == entries[3:]
    assert sorted(record.seq for record in other.scan("order")) == [1, 2, 3]


def test_mail_is_pending_from_its_commit_until_it_is_consumed(store, open_store):
    other = open_store()
    mail = [letter("m9", "b"), letter("m1", "c"), letter("m5", "b")]
    assert other.pending(["b"]) == []
    put(store, begin("a", sent=tuple(mail[:2])), step("a", 2, sent=(mail[2],)))
    assert other.pending() == mail
    assert other.pending(["b", "x"]) == [mail[0], mail[2]]
    put(other, begin("b", consumed="m9"))
    assert store.pending(["b"]) == other.pending(["b"]) == [mail[2]]
    assert store.known_mail([("m9", "b"), ("m5", "b"), ("m9", "c")]) == {("m9", "b"), ("m5", "b")}


def test_mail_takes_effect_once(store, open_store):
    put(store, begin("a", consumed="direct"))
    store.post([letter("direct", "a"), letter("m", "a"), letter("m", "a"), letter("m", "b")])
    store.post([letter("m", "a")])
    assert store.pending() == [letter("m", "a"), letter("m", "b")]
    store.discard(letter("m", "b"))
    put(store, step("a", 2, consumed="m", sent=(letter("m", "b"),)))
    other = open_store()
    other.post([letter("m", "a"), letter("m", "b")])
    assert other.pending() == []
    assert [other.count_mail(prefix) for prefix in ("", "m", "dir", "%", "M")] == [3, 2, 1, 0, 0]


def test_publications_come_by_cursor(store, open_store):
    other = open_store()
    put(store, begin("a", published=(Publication("t", 1), Publication("$stats", 2))))
    put(other, begin("b"), step("b", 2, published=(Publication("u", {"n": 3}),)))
    put(store, step("a", 2), step("a", 3, published=(Publication("t", None),)))
    seen = list(other.published())
    assert [(p.topic, p.run, p.at, p.data) for p in seen] == [
        ("t", "a", 1, 1),
        ("u", "b", 2, {"n": 3}),
        ("t", "a", 3, None),
    ]
    assert 0 < seen[0].cursor < seen[1].cursor < seen[2].cursor
    assert list(store.published("t", after=seen[0].cursor)) == seen[2:]
    assert list(store.published(between=(2, 3))) == seen[1:]
    assert [p.data for p in store.published("$stats")] == [2]


def test_a_follower_misses_nothing(store, open_store):
    def publish(writer, run):
        for n in range(40):
            put(writer, begin(f"{run}{n}", published=(Publication("t", f"{run}{n}"),)))

    seen = []
    with ThreadPoolExecutor() as pool:
        jobs = [pool.submit(publish, open_store(), run) for run in "ab"]
        finished = False
        while not finished:
            finished = all(job.done() for job in jobs)
            seen += store.published("t", after=seen[-1].cursor if seen else None)
    assert sorted(p.data for p in seen) == sorted(f"{run}{n}" for run in "ab" for n in range(40))


def test_threads_may_share_a_store(store):
    def work(run):
        put(store, begin(run), *(step(run, seq) for seq in range(2, 20)))
        return len(store.records(run))

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, "abcdefgh")) == [19] * 8


def test_the_last_snapshot_is_kept(store, open_store):
    store.claim(["a"])
    store.commit("order", begin("a"))
    store.keep_snapshot("a", b"old")
    store.keep_snapshot("a", b"\x00\xffnew")
    assert store.snapshot("a") == b"\x00\xffnew"
    store.close()
    assert open_store().snapshot("a") == b"\x00\xffnew"


def test_prune_removes_only_final_runs_that_nobody_needs(store, open_store):
    for run in ("gone", "owned", "addressed"):
        put(store, begin(run), step(run, 2, **DONE))
    put(store, begin("unfinished"))
    put(store, begin("sender", sent=(letter("m", "x"),), **DONE))
    store.post([letter("n", "addressed")])
    store.claim(["gone"])
    store.log("order", LogEntry("gone", 1, "t", 1, 1, "text"))
    store.keep_snapshot("gone", b"state")
    store.sync()
    store.release(["gone"])
    store.claim(["owned"])
    other = open_store()
    everything = ["gone", "owned", "addressed", "unfinished", "sender", "unknown"]
    assert other.prune(everything) == ["gone"]
    assert set(store.heads(everything)) == {"owned", "addressed", "unfinished", "sender"}
    assert store.records("gone") == list(store.logs("gone")) == []
    assert store.snapshot("gone") is None
    assert {record.run for record in store.scan("order")} == {"owned", "addressed", "unfinished", "sender"}
    store.commit("order", step("owned", 3, **DONE))
    store.sync()
    assert len(other.records("owned")) == 3
    assert other.pending() == [letter("m", "x"), letter("n", "addressed")]
    assert other.check() == []


def test_a_pruned_key_keeps_its_head_until_it_is_forgotten(store):
    put(store, Record("a", 1, started(key="k"), "running"), step("a", 2, **DONE))
    put(store, Record("b", 1, started(batch="rows"), **DONE))
    assert sorted(store.prune(["a", "b"])) == ["a", "b"]
    assert store.prune(["a"]) == store.records("a") == found(store) == []
    assert found(store, key="k", with_pruned=True) == ["a"]
    head = store.claim(["a"])["a"]
    assert (head.pruned, head.status, head.digest) == (True, "completed", "input")
    store.release(["a"])
    assert store.prune(["a"], forget_keys=True) == ["a"]
    assert list(store.heads(["a", "b"])) == ["b"]
    put(store, begin("a"))
    assert store.records("a") == [begin("a")]
    assert not store.heads(["a"])["a"].pruned


def test_pruning_a_receiver_does_not_bring_its_mail_back(store, open_store):
    put(store, begin("parent", sent=(letter("m", "child"),)))
    put(store, begin("child", consumed="m", **DONE))
    assert store.prune(["child"]) == ["child"]
    assert open_store().pending() == []


def test_a_cursor_before_pruned_publications_is_refused(store):
    for run, topic in ("a", "t"), ("b", "t"), ("c", "u"):
        put(store, begin(run, published=(Publication(topic, run),), **DONE))
    a, b, c = store.published()
    store.prune(["b"])
    assert list(store.published()) == [a, c]
    assert list(store.published(after=b.cursor)) == list(store.published("u", after=a.cursor)) == [c]
    for topic in "t", None:
        with pytest.raises(InputError, match="pruned"):
            list(store.published(topic, after=a.cursor))
