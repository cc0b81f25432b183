"""One database, with the stores and processes that a test opens on it. As a program, it is such a process."""

import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import cached_property

from liteproc.errors import RunOwned
from sample_records import begin, letter, step


def eventually(check):
    deadline = time.monotonic() + 30
    while not (result := check()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def open_store(url, **options):
    from liteproc.stores.postgres import PostgresStore

    return PostgresStore(url, **options)


class World(ExitStack):
    def __init__(self, url):
        super().__init__()
        self.url = url

    def open(self, **options):
        return self.enter_context(closing(open_store(self.url, **options)))

    @cached_property
    def store(self):
        return self.open()

    def sql(self, text, *values):
        return self.store.link.execute(text, *values)

    def jobs(self):
        """Each job's run, and whether it is due."""
        return self.sql("SELECT lock, scheduled_at <= now() FROM procrastinate_jobs ORDER BY 1, 2")

    def cut_owners(self):
        self.sql(
            """SELECT pg_terminate_backend(pid, 5000) FROM pg_locks WHERE locktype = 'advisory'
            AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"""
        )

    def start(self, role, lease_s=1):
        command = [sys.executable, __file__, role, self.url, str(lease_s)]
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        process = self.enter_context(subprocess.Popen(command, text=True, **pipes))
        self.callback(process.kill)
        return process

    def hand_out(self, look_at):
        stop, pool = threading.Event(), self.enter_context(ThreadPoolExecutor())
        serving = pool.submit(self.open(lease_s=1).hand_out, lambda run: pool.submit(look_at, run), 2, stop)
        self.callback(serving.result)
        self.callback(stop.set)


def look(store, run, busy=lambda: None):
    """A small engine. Mail with the id `to/n` is passed on to the next run until n is 0."""
    claimed = store.claim([run])
    if run not in claimed:
        return False
    try:
        head = claimed[run]
        if not head:
            store.commit("order", begin(run, "waiting"))
        seq = head.seq if head else 1
        if head and (head.status == "running" or (head.due and head.due <= time.time() * 1000)):
            busy()
            store.commit("order", step(run, seq := seq + 1, "completed"))
        for mail in store.pending([run]):
            busy()
            chain, _, left = mail.id.partition("/")
            sent = (letter(f"{chain}/{int(left) - 1}", f"r{int(left) % 5}"),) if left and int(left) else ()
            store.commit("order", step(run, seq := seq + 1, "waiting", consumed=mail.id, sent=sent))
        store.sync()
    except RunOwned:
        return False
    finally:
        store.release([run])
    return True


def own(store):
    store.claim(["a"])
    store.commit("order", begin("a"))
    print("committed", flush=True)
    input()
    try:
        store.commit("order", step("a", 2, sent=(letter("m", "b"),)))
    except RunOwned:
        print("RunOwned")


def work(store, busy=lambda: time.sleep(0.005)):
    with ThreadPoolExecutor(2) as pool:
        store.hand_out(lambda run: pool.submit(look, store, run, busy), 2, threading.Event())


def hang(store):
    work(store, lambda: (os.write(1, b"busy\n"), input()))


if __name__ == "__main__":
    role, url, lease_s = sys.argv[1:]
    globals()[role](open_store(url, lease_s=float(lease_s)))
