"""Flat-file state arrives whole, and a repeat does no harm."""

from contextlib import closing
from hashlib import sha256

import pytest
from msgspec.structs import replace

from liteproc.errors import InputError
from liteproc.events import Publication
from liteproc.stores.contract import LogEntry, Query, Record
from liteproc.stores.files import FileStore
from postgres_world import World, look
from sample_records import begin, letter, put, started, step

DONE = {"status": "completed", "final": True, "finished": 9}
DIGEST = sha256(b"{}").hexdigest()


@pytest.fixture
def world(postgres_url):
    with World(postgres_url) as world:
        yield world


@pytest.fixture
def source(tmp_path):
    with closing(FileStore(str(tmp_path))) as store:
        yield store


@pytest.fixture
def migrate(source, world):
    from liteproc.stores.postgres.migrate import migrate

    return lambda: migrate(source, world.store)


def everything(store):
    heads = store.find(Query(with_pruned=True))
    runs = {head.id: (head, store.records(head.id), list(store.logs(head.id))) for head in heads}
    return runs, store.pending(), list(store.published()), list(store.published("$stats"))


def test_everything_comes_over_once(source, world, migrate):
    source.keep_definition(DIGEST, b"{}")
    sent, published = (letter("taken", "b"), letter("z", "b"), letter("y", "b")), (Publication("t", "\x00"),)
    put(
        source,
        Record("a", 1, replace(started(), definition=DIGEST), "running", sent=sent, published=published),
    )
    put(source, begin("b", "waiting", consumed="taken", published=(Publication("$stats", 1), *published)))
    put(source, begin("timer", "waiting", due=2**50, tags=(("x", "1"),)))
    put(source, Record("old", 1, started(key="k"), **DONE))
    source.prune(["old"])
    source.claim(["a"])
    source.log("order", LogEntry("a", 5, "pack", 1, 1, "text"))
    source.release(["a"])
    before, target = everything(source), world.store

    done = migrate()
    assert (done.runs, done.records, done.logs, done.mail, done.definitions) == (4, 3, 1, 2, 1)
    assert everything(target) == everything(source) == before
    assert target.definition(DIGEST) == b"{}"
    assert target.count(Query(all_tags=(("x", "1"),))) == 1
    assert target.known_mail([("taken", "b")])
    assert world.jobs() == [("a", True), ("b", True), ("timer", False)]
    assert migrate() == type(done)(unchanged=4)
    assert everything(target) == before


def test_a_repeat_brings_what_is_new_and_overwrites_nothing(source, world, migrate):
    target = world.store
    for run in "ahead", "behind", "both":
        put(source, begin(run, "waiting"))
    migrate()
    put(source, step("behind", 2, "waiting"))
    put(source, step("both", 2, "failed"))
    put(target, step("both", 2, "completed"))
    put(target, step("ahead", 2, "completed"))
    done = migrate()
    assert (done.runs, done.records, done.unchanged) == (1, 1, 1)
    assert list(done.passed_over) == ["both"]
    assert "diverged" in done.passed_over["both"]
    assert target.records("behind") == source.records("behind")
    assert target.count(Query(statuses=("completed",))) == 2


def test_what_was_finished_and_pruned_is_not_revived(source, world, migrate):
    target = world.store
    put(source, begin("a", "waiting"))
    source.post([letter("m", "a"), letter("m", "new")])
    migrate()
    assert look(target, "a") and look(target, "new")
    assert migrate().mail == 0
    for run in "a", "new":
        put(target, step(run, 3, **DONE))
    assert len(target.prune(["a", "new"])) == 2
    migrate()
    assert target.find(Query()) == target.pending() == world.jobs() == []


def test_a_live_run_and_its_mail_wait_for_the_next_time(source, world, migrate, tmp_path):
    put(source, begin("live"))
    source.post([letter("m", "live")])
    with closing(FileStore(str(tmp_path))) as owner:
        owner.claim(["live"])
        assert migrate().passed_over == {"live": "it has a live owner in the source"}
        assert world.store.find(Query()) == world.store.pending() == []
    assert migrate().passed_over == {}
    assert everything(world.store) == everything(source)


def test_a_damaged_run_is_passed_over(source, world, migrate, tmp_path):
    put(source, begin("a"), step("a", 2, task="spoil-me"), step("a", 3))
    put(source, begin("b"))
    for path in tmp_path.rglob("*.jsonl"):
        path.write_bytes(path.read_bytes().replace(b"spoil-me", b"spoiled!"))
    assert "damaged" in migrate().passed_over["a"]
    assert list(world.store.heads(["a", "b"])) == ["b"]


def test_a_follower_carries_on_from_its_cursor(source, world, migrate):
    for run in "ab":
        put(source, begin(run, published=(Publication("t", run),), **DONE))
    first, last = source.published()
    source.prune(["b"])
    migrate()
    put(world.store, begin("c", published=(Publication("t", "c"),)))
    assert [each.data for each in world.store.published(after=last.cursor)] == ["c"]
    with pytest.raises(InputError, match="pruned"):
        list(world.store.published(after=first.cursor))
