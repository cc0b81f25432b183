"""Real processes on one state directory."""

import os
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from random import Random

import pytest

from liteproc.errors import StoreError
from liteproc.stores.contract import Query
from liteproc.stores.files import FileStore, locks
from sample_records import begin, put

PRELUDE = """
import itertools, os, sys
from sample_records import *
from liteproc.events import Publication
from liteproc.stores.files import FileStore
store = FileStore(sys.argv[1])
"""

COUNTER = """
for n in itertools.count():
    for run, head in store.claim([f"counter{n % 3}"]).items():
        seq = head.seq + 1 if head else 1
        published = (Publication("t", seq),)
        record = step(run, seq, published=published) if head else begin(run, published=published)
        store.commit("order", record)
        os.write(1, f"{run} {seq}\\n".encode())
        store.release([run])
    put(store, begin(f"brief{os.getpid()}-{n}", "completed", final=True))
"""


@pytest.fixture
def spawn(tmp_path):
    children = []

    def spawn(code):
        child = subprocess.Popen(
            [sys.executable, "-c", PRELUDE + code, tmp_path],
            env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        children.append(child)
        return child

    yield spawn
    for child in children:
        with child:
            child.kill()


@pytest.fixture
def store(tmp_path):
    with closing(FileStore(str(tmp_path))) as store:
        yield store


def test_of_eight_that_start_at_once_one_owns_the_run(spawn, store):
    code = """
print(flush=True)
input()
print(len(store.claim(["a"])), flush=True)
put(store, begin(str(os.getpid())))
input()
store.close()
"""
    children = [spawn(code) for _ in range(8)]

    def hear_and_answer():
        heard = [child.stdout.readline().strip() for child in children]
        for child in children:
            print(file=child.stdin, flush=True)
        return heard

    hear_and_answer()
    assert sorted(hear_and_answer()) == ["0"] * 7 + ["1"]
    assert [child.wait() for child in children] == [0] * 8
    assert store.count(Query()) == 8


def test_a_killed_owner_leaves_its_commits_and_no_lock(spawn, store):
    put(store, begin("other"))
    child = spawn('store.claim(["a"]); store.commit("order", begin("a")); print(flush=True); input()')
    child.stdout.readline()
    assert (store.owned(["a"]), store.claim(["a"])) == ({"a"}, {})
    child.kill()
    child.wait()
    assert store.owned(["a"]) == set()
    assert store.claim(["a"])["a"].seq == 1


def test_closing_one_store_keeps_anothers_locks(spawn, store, tmp_path):
    store.claim(["a"])
    with closing(FileStore(f"{tmp_path}/.")) as other:
        other.claim(["b", "c", "d"])
    assert spawn('print(*store.claim("abcd"))').stdout.readline() == "b c d\n"


def test_writers_may_be_killed_and_pruned_beside_at_any_time(spawn, store):
    random = Random(1)
    children = [spawn(COUNTER) for _ in range(3)]
    reported, followed, pruned = [], [], []
    for _ in range(8):
        child = children.pop(random.randrange(3))
        reported += [child.stdout.readline() for _ in range(random.randrange(1, 40))]
        pruned += store.prune([head.id for head in store.find(Query(final=True))])
        followed += store.published("t", followed[-1].cursor if followed else None)
        assert child.poll() is None
        child.kill()
        reported += child.stdout
        children.append(spawn(COUNTER))
    for child in children:
        child.kill()
        reported += child.stdout
    followed += store.published("t", followed[-1].cursor)
    stored = [f"{r.run} {r.seq}\n" for n in range(3) for r in store.records(f"counter{n}")]
    assert len(reported) == len(set(reported))
    assert set(reported) <= set(stored)
    assert sorted(f"{each.run} {each.data}\n" for each in followed) == sorted(stored)
    assert pruned
    assert store.heads(pruned) == {}
    assert store.check() == []


def test_prune_gives_up_on_a_writer_that_is_stuck(spawn, store, monkeypatch):
    monkeypatch.setattr(locks, "CLOSING_TIME_S", 0.05)
    put(store, begin("a", "completed", final=True))
    code = """
store._syncing = True  # As if it were stopped: nothing happens unasked.
store.claim(["b"]); store.commit("order", begin("b")); print(flush=True); input()
"""
    spawn(code).stdout.readline()
    with pytest.raises(StoreError, match="try again"):
        store.prune(["a"])
    put(store, begin("c"))
    assert store.count(Query()) == 3
