"""Many signals: from a file, from rival processes, and in an entity's long past."""

import random
import time
from collections import deque

import msgspec
import pytest

import liteproc
from command import finish
from liteproc.stores.contract import Query
from sites import Site
from transfers import as_lines, expected_accounts, open_accounts, random_transfers, signal, stored_accounts


def deposits(*amounts):
    return [signal("Deposit", 1, amount=amount) for amount in amounts]


def balance(site):
    return site.standing("account/1")[1]["balance"]


def test_a_file_counts_once_however_it_grows(site):
    file = site.add("bank").write("in.jsonl", as_lines(deposits(1, 1, 10)))
    assert site.runner.signals(file).statuses == {"taken": 3}
    assert site.open().signals(file).statuses == {"repeated": 3}
    file.write_text(as_lines(deposits(100, 1, 1, 10, 1)))
    assert site.runner.signals(file).statuses == {"taken": 2, "repeated": 3}
    assert balance(site) == 113


def test_a_file_that_has_lost_rows_needs_a_new_name(site):
    file = site.add("bank").write("in.jsonl", as_lines(deposits(1, 10)))
    site.runner.signals(file)
    file.write_text(as_lines(deposits(1, 100)))
    with pytest.raises(liteproc.InputError, match="--batch"):
        site.runner.signals(file)
    assert balance(site) == 11
    site.runner.signals(file, name="tuesday")
    assert balance(site) == 112


def test_an_id_counts_once_wherever_it_comes_from(site):
    site.add("bank").runner.signal("Deposit", {"amount": 1}, to="account/1", id="7")
    rows = [deposits(amount)[0] | {"id": number} for amount, number in [(1, 7), (10, "x"), (10, "x")]]
    assert site.runner.signals(rows).statuses == {"taken": 1, "repeated": 2}
    assert balance(site) == 11


def test_bad_lines_are_named_and_the_rest_go_on(site):
    bad = [
        signal("Deposti", 1, amount=1),
        *deposits("much"),
        {"name": "Deposit", "to": "acount/1"},
        {"too": 1},
    ]
    text = as_lines(deposits(1)) + "{oops\n" + as_lines([*bad, signal("Create", 1), *deposits(10)])
    result = site.add("bank").run("signal", "--input", site.write("in.jsonl", text))
    assert (result.code, balance(site)) == (1, 11)
    summary = site.runner.signals(site.folder / "in.jsonl", name="again")
    assert summary.statuses == {"taken": 2, "ignored": 1, "rejected": 5}
    assert [line for line, _ in summary.problems] == [2, 3, 4, 5, 6]
    assert all(f"line {line}: rejected" in result.err for line, _ in summary.problems)


def test_an_entity_takes_a_stream_in_order(probe):
    text = "".join(random.Random(1).choices("abcdef", k=300))
    probe.runner.signals(({"name": "Do", "to": "probe/1", "data": {"say": char}} for char in text), jobs=8)
    assert probe.standing("probe/1")[1]["heard"] == text


def test_two_entities_signal_each_other_from_two_processes(site):
    open_accounts(site.add("bank"), 2)
    ways = [[signal("Transfer", n, amount=n + 1, to=str(1 - n))] * 100 for n in (0, 1)]
    senders = [site.spawn("signal", "--input", site.write(f"{n}.jsonl", as_lines(ways[n]))) for n in (0, 1)]
    assert [finish(sender).code for sender in senders] == [0, 0]
    assert stored_accounts(site) == expected_accounts(2, ways[0] + ways[1])


def test_every_balance_is_right_though_the_senders_are_killed(tmp_path, seed=6):
    chance = random.Random(seed)
    transfers = random_transfers(chance, 100, 10_000)
    with Site(tmp_path).add("bank") as site:
        open_accounts(site, 100)
        files = [site.write(f"{n}.jsonl", as_lines(transfers[n::4])) for n in range(4)]
        senders = [site.spawn("signal", "--input", file, "--quiet") for file in files]
        for records in sorted(chance.sample(range(45_000), 12)):  # A transfer makes five.
            site.wait_until(lambda: count_records(site) > records)  # noqa: B023
            victim = chance.randrange(4)
            senders[victim].kill()
            senders[victim] = site.spawn("signal", "--input", files[victim], "--quiet")
        assert [(result.code, result.err) for result in map(finish, senders)] == [(0, "")] * 4
        site.runner.tick()
        assert stored_accounts(site) == expected_accounts(100, transfers), f"seed {seed}"


def count_records(site):
    time.sleep(0.05)
    return sum(head.seq for head in site.runner.store.find(Query()))


def test_a_snapshot_gives_what_the_whole_history_does(probe):
    chance = random.Random(3)
    probe.advance(0)
    for _ in range(150):
        to, text = f"probe/{chance.randrange(2)}", chance.choice("aé\0")
        values = {"colour": ["red", 1], "price": chance.choice([0.1, 2.0, 10**30]), "x": {"b": None, "a": ()}}
        orders = [
            {"say": text, "set": values},
            {"send": [["Do", {"say": text}, to, chance.choice([0, 2, 50])]]},
            {"cancel": {"to": to}},
        ]
        probe.send(f"probe/{chance.randrange(2)}", "Do", **chance.choice(orders))
        probe.advance(1)
    histories = probe.open().histories
    for entity in probe.runner.list():
        _, quick = histories.read(entity.id)
        [(_, whole, _)] = deque(histories.retell(entity.id), maxlen=1)
        assert quick.snapshot_seq > 0
        assert repr(msgspec.structs.replace(quick, snapshot_seq=0)) == repr(whole)


def test_a_signal_reads_only_the_end_of_a_long_history(site, monkeypatch):
    with site.add("bank").open() as earlier:
        earlier.signals(deposits(*range(1, 301)))
    runner, read = site.open(), []
    records = runner.store.records
    monkeypatch.setattr(runner.store, "records", lambda *args: read.append(records(*args)) or read[-1])
    assert runner.signal("Deposit", {"amount": 1}, to="account/1")[0].run.variables == {"balance": 45_151}
    assert sum(map(len, read)) <= 64
