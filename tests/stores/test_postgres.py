"""What is particular to PostgreSQL: the schema, leases, outages and the password."""

import signal
import subprocess
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor

import pytest

from liteproc.errors import InputError, JournalDamaged, RunOwned, StoreError
from liteproc.events import Publication
from liteproc.stores.contract import LogEntry, Query, Record
from postgres_server import PASSWORD
from postgres_world import World, eventually
from sample_records import begin, letter, put, started, step


@pytest.fixture
def world(postgres_url):
    with World(postgres_url) as world:
        yield world


def test_many_may_be_first(world):
    with ThreadPoolExecutor(6) as pool:
        stores = list(pool.map(lambda _: world.open(), range(6)))
    assert [store.count(Query()) for store in stores] == [0] * 6
    assert world.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'") == []


def test_a_newer_schema_is_refused(world):
    world.sql("UPDATE version SET number = 2")
    with pytest.raises(StoreError, match=r"format 2.*Upgrade"):
        world.open()


def test_a_missing_extra_is_named():
    code = "import sys; sys.modules['psycopg'] = None; import liteproc.stores.postgres"
    error = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert "InputError" in error
    assert "liteproc[postgres]" in error


def test_reading_does_not_load_the_queue(world):
    world.store.sync()
    code = "import sys, liteproc.stores.postgres as p; p.PostgresStore(sys.argv[1]).pending()\n"
    code += "sys.exit('procrastinate' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code, world.url]).returncode == 0


@pytest.mark.parametrize(
    ("url", "kind"),
    [
        ("postgresql://tester:hunter2@{server}/postgres", StoreError),
        ("postgresql://tester@{server}/postgres?password=hunter2", StoreError),
        ("postgresql://tester:a%40hunter2@{server}/postgres", StoreError),
        ("postgresql://tester:a@hunter2@{server}/postgres", InputError),
        ("postgresql://tester:hunter2/a@{server}/postgres", InputError),
        ("postgresql://tester:hunter2%zz@{server}/postgres", InputError),
        ("postgresql://tester:hunter2 a@{server}/postgres", InputError),
        ("postgresql://tester:hunter2@[{server}/postgres", InputError),
        ("postgresql://tester:hunter2@{server}/postgres?nonsense=1", InputError),
        ("postgresql://{server}/postgres?password=a&hunter2", InputError),
        ("postgresql://{server}/postgres&password=hunter2", InputError),
        ("postgresql://{server}?password=hunter2@{server}", InputError),
        ("postgresql:/tester:hunter2@{server}/postgres", InputError),
    ],
)
def test_no_error_shows_the_password(postgres_server, url, kind):
    from liteproc.stores.postgres import PostgresStore

    url = url.format(server=f"127.0.0.1:{postgres_server.port}")
    with pytest.raises(kind) as caught:
        PostgresStore(url)
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))


def test_the_location_shows_no_password(world):
    assert world.store.location == world.url.replace(f":{PASSWORD}", "")
    assert PASSWORD not in repr(vars(world.store))


def test_awkward_text_is_kept_and_found(world):
    store, noise = world.store, "".join(chr(0x10000 + n * 7919 % 50000) for n in range(3000))
    texts = ["", "\x00", "\x010000", "a\\b'%", noise + "a", noise + "b"]
    for text in texts:
        start = started(key=text, batch=text)
        sent, published = (letter(text, text),), (Publication(text, text),)
        put(store, Record(text, 1, start, "waiting", tags=((text, text),), sent=sent, published=published))
    for text in texts:
        [head] = store.find(Query(key=text, batch=text, all_tags=((text, text),)))
        assert head.id == head.key == text
        assert store.pending([text]) == [letter(text, text)]
        assert [(each.run, each.data) for each in store.published(text)] == [(text, text)]
    assert [store.count_mail(prefix) for prefix in ("\x00", noise, noise + "a")] == [1, 2, 1]
    assert store.find(Query(id_part="\udcff")) == []


def test_a_commit_out_of_turn_writes_nothing(world):
    store = world.store
    with pytest.raises(RunOwned):
        store.commit("order", begin("a"))
    store.claim(["a"])
    store.commit("order", begin("a"))
    for record in begin("a"), step("a", 3, sent=(letter("m", "b"),)):
        with pytest.raises(RunOwned):
            store.commit("order", record)
    assert store.records("a") == [begin("a")]
    assert store.pending() == world.jobs() == []


def test_a_killed_owner_loses_its_run_at_once_and_keeps_its_commit(world):
    owner = world.start("own", lease_s=3600)
    assert owner.stdout.readline() == "committed\n"
    assert world.store.claim(["a"]) == {}
    owner.kill()
    assert eventually(lambda: world.store.claim(["a"]))["a"].seq == 1


def test_a_paused_owner_cannot_commit_over_its_successor(world):
    owner = world.start("own")
    assert owner.stdout.readline() == "committed\n"
    owner.send_signal(signal.SIGSTOP)
    eventually(lambda: world.store.claim(["a"]))
    owner.send_signal(signal.SIGCONT)
    assert owner.communicate("go on\n")[0] == "RunOwned\n"
    assert world.store.records("a") == [begin("a")]
    assert world.store.pending() == []
    world.store.commit("order", step("a", 2))


def test_a_lease_is_renewed(world):
    world.open(lease_s=0.8).claim(["a"])
    [(first,)] = world.sql("SELECT expires FROM owners")
    eventually(lambda: world.sql("SELECT now() > $1", first) == [(True,)])
    assert world.store.claim(["a"]) == {}


@pytest.mark.parametrize("crash", [False, True])
def test_an_owner_rides_out_a_restart(world, postgres_server, crash):
    store = world.store
    store.claim(["a"])
    records = [begin("a"), step("a", 2, sent=(letter("m", "b"),)), step("a", 3)]
    entry = LogEntry("a", 1, "pack", 1, 1, "text")
    with store.owner.link.lock:  # Keeps the background flush out.
        store.commit("order", records[0])
        store.commit("order", records[1])
        store.log("order", entry)
        postgres_server.restart(crash)
        assert world.open().claim(["a"]) == {}
    store.commit("order", records[2])
    store.sync()
    assert (store.records("a"), list(store.logs("a"))) == (records, [entry])
    assert store.pending() == [letter("m", "b")]


def test_what_was_read_or_synced_survives_a_crash(world, postgres_server):
    store, reader = world.store, world.open()
    store.claim(["a"])
    with store.owner.link.lock:
        for seq, settle in enumerate([store.sync, lambda: reader.heads(["a"])], 1):
            store.commit("order", step("a", seq) if seq > 1 else begin("a"))
            settle()
            postgres_server.restart(crash=True)
            assert reader.heads(["a"])["a"].seq == seq


def test_a_forgotten_commit_is_never_built_on(world):
    store = world.store
    store.claim(["a"])
    with store.owner.link.lock:
        store.commit("order", begin("a"))
        world.sql("WITH forgotten AS (DELETE FROM records) DELETE FROM runs")
        world.cut_owners()
        successor = world.open()
        assert successor.claim(["a"]) == {"a": None}
    with pytest.raises(RunOwned):
        store.commit("order", step("a", 2))
    with pytest.raises(StoreError, match="last step of a"):
        store.sync()
    assert successor.records("a") == []


def test_commits_count_once_however_often_the_connection_breaks(world):
    store, done = world.store, threading.Event()
    records = [begin("a"), *(step("a", n, published=(Publication("t", n),)) for n in range(2, 1500))]
    store.claim(["a"])

    def cut():
        for _ in range(10):
            done.wait(0.02)
            world.cut_owners()

    with ThreadPoolExecutor() as pool:
        pool.submit(cut)
        try:
            for record in records:
                store.commit("order", record)
        finally:
            done.set()
    store.sync()
    assert [each.data for each in store.published()] == list(range(2, 1500))


def test_a_long_outage_is_an_error_with_its_cause(world, postgres_server):
    store = world.open(patience_s=0.2)
    store.claim(["a"])
    postgres_server.stop()
    for attempt in world.open, lambda: store.commit("order", begin("a")), lambda: store.release(["a"]):
        with pytest.raises(StoreError, match=r"127\.0\.0\.1.*refused"):
            attempt()
    postgres_server.start()
    store.claim(["b"])
    assert world.store.claim(["a", "b"]) == {"a": None}


def test_damage_is_reported_and_spares_other_runs(world):
    store = world.store
    for run in "abc":
        put(store, begin(run), step(run, 2))
    world.sql("UPDATE records SET body = '{' WHERE run = 'a' AND seq = 2")
    world.sql("DELETE FROM records WHERE run = 'b' AND seq = 2")
    for run in "ab":
        with pytest.raises(JournalDamaged, match=f"run {run}, seq 2"):
            store.records(run)
    put(store, begin("d"))
    world.sql("UPDATE runs SET head = '' WHERE id = 'd'")
    assert [head.id for head in store.find(Query()) if head.damage] == ["d"]
    world.sql("DELETE FROM runs WHERE id = 'd'")
    assert len(store.check()) == 2
    assert len(list(store.scan("order"))) == 4
