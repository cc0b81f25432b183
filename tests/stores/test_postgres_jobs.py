"""Every run that needs a look gets one, and no job is left behind."""

import random
import signal
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor

import pytest

from liteproc.errors import StoreError
from liteproc.stores.contract import Query
from postgres_world import World, eventually, look
from sample_records import begin, letter, put, step

FAR = 2**62


@pytest.fixture
def world(postgres_url):
    with World(postgres_url) as world:
        yield world


def status(world, run):
    return world.store.heads([run])[run].status


def test_a_run_has_only_the_job_that_it_needs(world):
    store = world.store
    put(store, begin("done"), step("done", 2, "completed"))
    assert world.jobs() == []
    put(store, begin("a"))
    assert world.jobs() == [("a", True)]
    store.claim(["a"])
    for seq in range(2, 9):
        store.commit("order", step("a", seq, "waiting", due=FAR + seq, sent=(letter(f"m{seq}", "b"),)))
        assert world.jobs() == [("a", False), ("b", True)]
    store.commit("order", step("a", 9, "completed"))
    assert look(store, "b")
    assert world.jobs() == []


def test_detached_runs_mail_and_timers_are_handed_out(world):
    store, odd = world.store, "\x00" + "long" * 200
    world.hand_out(lambda run: look(store, run))
    due = int(time.time() * 1000) + 500
    put(store, begin("timer", "waiting", due=due))
    put(store, begin("distant", "waiting", due=FAR))
    put(store, begin("detached"))
    store.post([letter("m", odd)])
    eventually(lambda: world.jobs() == [("distant", False)])
    assert [status(world, run) for run in ("timer", "detached", odd)] == ["completed", "completed", "waiting"]
    assert store.pending() == []


def test_a_job_that_is_put_off_comes_again_but_not_at_once(world):
    store, times = world.store, []

    def reluctant(run):
        times.append(time.monotonic())
        store.release(store.claim([run]))
        if len(times) == 2:
            raise RuntimeError("a fault in the engine")
        return len(times) > 2 and look(store, run)

    put(store, begin("a"))
    world.hand_out(reluctant)
    eventually(lambda: world.jobs() == [])
    assert status(world, "a") == "completed"
    assert len(times) == 3
    assert times[2] - times[0] > 0.9


def test_mail_that_comes_during_a_look_gets_another(world):
    store, late = world.store, [letter("late", "a")]

    def look_too_soon(run):
        done = look(store, run)
        store.post(late)
        return done

    store.post([letter("first", "a")])
    world.hand_out(look_too_soon)
    eventually(lambda: world.jobs() == [])
    assert [record.consumed for record in store.records("a")] == [None, "first", "late"]


def test_the_run_of_a_killed_command_goes_to_a_worker(world):
    owner = world.start("own")
    assert owner.stdout.readline() == "committed\n"
    world.hand_out(lambda run: look(world.store, run))
    owner.kill()
    eventually(lambda: status(world, "a") == "completed")


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP])
def test_the_job_of_a_silent_worker_is_rescued(world, blow):
    put(world.store, begin("a"))
    worker = world.start("hang")
    assert worker.stdout.readline() == "busy\n"
    worker.send_signal(blow)
    world.hand_out(lambda run: look(world.store, run))
    eventually(lambda: world.jobs() == [])
    assert status(world, "a") == "completed"


def test_a_paused_worker_wakes_and_works_again(world):
    worker = world.start("work")
    eventually(lambda: world.sql("SELECT FROM procrastinate_workers"))
    worker.send_signal(signal.SIGSTOP)
    world.sql("SELECT procrastinate_prune_stalled_workers_v1(0)")
    put(world.store, begin("a"))
    worker.send_signal(signal.SIGCONT)
    eventually(lambda: status(world, "a") == "completed")


def test_all_mail_counts_once_through_kills_pauses_and_a_crash(world, postgres_server):
    chance, chains, hops = random.Random(8), 8, 60
    store = world.store
    store.post([letter(f"c{chain}/{hops - 1}", f"r{chain % 5}") for chain in range(chains)])
    workers = [world.start("work") for _ in range(3)]
    for turn, blow in enumerate(["kill", "pause", "crash", "kill", "pause"], 1):
        eventually(lambda turn=turn: store.count_mail("c") > turn * 70)
        victim = chance.choice(workers)
        if blow == "kill":
            victim.kill()
            workers[workers.index(victim)] = world.start("work")
        elif blow == "pause":
            victim.send_signal(signal.SIGSTOP)
            time.sleep(1.4)
            victim.send_signal(signal.SIGCONT)
        else:
            postgres_server.restart(crash=True)
    eventually(lambda: not store.pending() and not world.jobs())
    consumed = [record.consumed for record in store.scan("order") if record.consumed]
    assert sorted(consumed) == sorted(f"c{chain}/{hop}" for chain in range(chains) for hop in range(hops))
    assert store.count(Query()) == 5
    for worker in workers:
        assert worker.poll() is None
        worker.kill()
        assert worker.stderr.read() == ""


def test_handing_out_ends_with_the_cause_of_a_long_outage(world, postgres_server):
    store, stop = world.open(lease_s=1, patience_s=0.2), threading.Event()
    with ThreadPoolExecutor() as pool:
        serving = pool.submit(store.hand_out, lambda run: Future(), 1, stop)
        eventually(lambda: world.sql("SELECT FROM procrastinate_workers"))
        postgres_server.stop()
        error = serving.exception(30)
    assert isinstance(error, StoreError)
    assert "refused" in str(error)


def test_stopping_gives_back_the_jobs_in_hand(world):
    put(world.store, begin("a"))
    stop, unresolved = threading.Event(), Future()
    world.store.hand_out(lambda run: stop.set() or unresolved, 1, stop)
    unresolved.set_result(False)
    assert world.sql("SELECT run FROM waiting_jobs") == [("a",)]
    assert world.sql("SELECT FROM procrastinate_workers") == []
