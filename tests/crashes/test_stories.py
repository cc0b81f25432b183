"""A story ends the same way, at whichever write or sync the runner dies, power fails or the disk fills.

LITEPROC_TEST_SEEDS=20 makes a longer search of it.
"""

import os
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from random import Random
from threading import Thread

import pytest

from crash_trials import Trial, WatchedStore
from simulated_disk import FAULTS

PROCESSES = Path(__file__).parent / "processes"
SEEDS = range(int(os.environ.get("LITEPROC_TEST_SEEDS", "1")))
ORDER = {"paid": True, "address": "1 Dock Road"}
STORIES = []


def story(width=1):
    def add(tell):
        STORIES.append(pytest.param(tell, width, id=tell.__name__))
        return tell

    return add


@story()
def an_order(trial):
    assert trial.run("order", ORDER).status == "completed"
    assert trial.order() == ["check", "pack", "ship", "deliver"]


@story()
def an_order_that_needs_corrections(trial):
    assert trial.run("order", {"paid": False}).task == "pendingQueue"
    run = trial.do(lambda runner: runner.resume("order/k", {"paid": True}))
    assert (run.status, run.task) == ("failed", "ship")
    assert trial.do(lambda runner: runner.resume("order/k", {"address": "here"})).status == "completed"
    assert trial.order() == ["check", "pack", "ship", "deliver"]


@story()
def retries_with_backoff(trial):
    trial.run("retries")
    for minute in range(1, 5):
        trial.wait_until(minute)
    attempts = {(deed.task, deed.attempt, deed.minute) for deed in trial.deeds}
    assert attempts == {
        *(("fetch", 1, 0), ("fetch", 2, 1), ("fetch", 3, 3)),
        *(("charge", 1, 3), ("charge", 2, 3), ("apologise", 1, 3)),
    }


@story(width=2)
def branches_and_a_loop(trial):
    assert len(set(map(str, trial.run("fanout").variables["scans"]))) == 4


@story(width=2)
def retries_of_all_branches(trial):
    trial.run("rounds")
    trial.wait_until(1)
    trial.wait_until(2)
    assert trial.runner.get("rounds/k").status == "completed"


@story()
def children(trial):
    assert trial.run("family").status == "completed"
    assert trial.order() == ["identify", "screen", "identify", "screen", "refuse", "excuse"]


@story()
def people_signals_and_time(trial):
    def pay(amount):
        trial.do(lambda runner: runner.signal("paid", {"amount": amount}, to="waits/k", id=amount, wait=0))

    assert trial.run("waits").task == "approve"
    pay(5)
    trial.do(lambda runner: runner.complete("waits/k", {"approved": True}, by="ada", wait=0))
    trial.wait_until(1)
    pay(7)
    trial.wait_until(2)
    trial.wait_until(3)
    run = trial.runner.get("waits/k")
    assert (run.status, run.variables["paid"]) == ("completed", [{"amount": 5}, {"amount": 7}])


@story()
def a_payout(trial):
    assert trial.run("loan").status == "completed"
    assert [deed.task for deed in trial.deeds].count("payout") == 1


@story()
def a_payout_in_a_child(trial):
    assert trial.run("lender").status == "completed"
    assert [deed.task for deed in trial.deeds].count("payout") == 1


@story()
def a_trip_that_is_undone(trial):
    assert trial.run("trip", {"wanted": False}).final
    assert trial.order()[3:] == ["car.compensate", "hotel.compensate", "flight.compensate", "_onFailure"]


@story()
def a_trip_that_is_cancelled(trial):
    trial.run("trip", {"wanted": True})
    assert trial.do(lambda runner: runner.suspend("trip/k")).status == "suspended"
    assert trial.do(lambda runner: runner.cancel("trip/k")).status == "cancelled"
    assert trial.order()[4:] == [f"{name}.compensate" for name in ("fee", "car", "hotel", "flight")]


@story()
def a_failure_with_an_alert(trial):
    assert trial.run_to_failure("alarm").error["code"] == 402
    assert trial.order() == ["dump", "copy", "_onFailure"]


@story()
def a_command_and_a_request(trial):
    variables = trial.run("outside", {"port": Echo.port}).variables
    assert [variables[name] for name in ("program", "request", "after")] == [
        *dict.fromkeys(deed.key for deed in trial.deeds)
    ]


@story(width=2)
def a_graph_app(trial):
    assert trial.run("buy", {"id": "k"}).status == "waiting"
    trial.do(lambda runner: runner.signal("confirm", {"id": "k", "by": "ada"}, id="1", wait=0))
    trial.wait_until(1)
    run = trial.runner.get("buy/k")
    assert (run.status, sorted(run.variables)) == ("completed", ["by", "left", "quote", "right"])


@story()
def entities_that_signal_each_other(trial):
    ball = {"left": 3, "from": "player/a", "to": "player/b"}
    trial.do(lambda runner: runner.signal("Ball", ball, to="player/a", id="1", wait=0))
    trial.wait_until(0)  # If it was the other player that was interrupted, only a tick gets it going.
    trial.wait_until(1)
    players = [trial.runner.get(f"player/{name}") for name in "ab"]
    scores = [(each.task, each.variables["balls"], each.variables["count"]) for each in players]
    assert scores == [("Resting", [3, 1], 2), ("Resting", [2, 0], 2)]


@story()
def a_stream_of_signals(trial):
    ball = {"left": 0, "from": "", "to": ""}
    rows = [{"name": "Ball", "to": f"player/{name}", "data": ball} for name in "aba"]
    assert trial.do(lambda runner: runner.signals(rows, name="match", wait=0)).rows == 3
    trial.wait_until(0)
    assert [trial.runner.get(f"player/{name}").variables["count"] for name in "ab"] == [2, 1]


@story()
def a_batch_with_keys(trial):
    rows = [{"id": number, **ORDER} for number in range(4)]
    summary = trial.do(lambda runner: runner.batch("order", rows, key_field="id", jobs=3))
    assert summary.statuses == {"completed": 4}


@story()
def a_batch_of_equal_rows(trial):
    summary = trial.do(lambda runner: runner.batch("kyc", [{"amount": 5}] * 3, name="monday", jobs=2))
    assert summary.statuses == {"completed": 3}


class Echo(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(self.headers["Idempotency-Key"].encode())

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module", autouse=True)
def echo_server():
    with HTTPServer(("127.0.0.1", 0), Echo) as server:
        Echo.port = server.server_port
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield
        server.shutdown()


def play(tell, width, seed=0, faults=()):
    trial = Trial(PROCESSES, width, seed, faults)
    try:
        tell(trial)
        return trial.disk.operations, trial.outcome()
    finally:
        trial.close()


def plans(fault, operations, random):
    """A second fault soon after a kill finds whatever the next runner trusted without a sync."""
    for operation in range(1, operations + 1):
        second = [(random.randint(1, 8), "power")] if fault == "kill" and random.random() < 0.5 else []
        yield random.getrandbits(32), [(operation, fault), *second]


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize(("tell", "width"), STORIES)
def test_a_fault_anywhere_changes_nothing(tell, width, fault):
    operations, expected = play(tell, width)
    assert operations > 10
    for round_ in SEEDS:
        for seed, faults in plans(fault, operations, Random(f"{fault} {round_}")):
            try:
                assert play(tell, width, seed, faults)[1] == expected
            except BaseException as error:
                error.add_note(f"Replay it with play(…, seed={seed}, faults={faults})")
                raise


@pytest.mark.parametrize("tell", [an_order, a_payout])
def test_the_trials_catch_a_runner_that_skips_syncs(tell, monkeypatch):
    random, sync = Random(0), WatchedStore.sync
    monkeypatch.setattr(WatchedStore, "sync", lambda store: random.random() < 0.3 and sync(store))
    with pytest.raises(AssertionError):
        for seed, faults in plans("power", 40, Random(0)):
            play(tell, 1, seed, faults)
