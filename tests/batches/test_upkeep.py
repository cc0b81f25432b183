import time

import liteproc
from command import finish

DAY_MS = 86_400_000


def days_ago(shop, days):
    def clock():
        return time.time_ns() // 1_000_000 - days * DAY_MS

    return liteproc.Runner(shop.folder / "processes", shop.state, clock=clock)


def keys(shop):
    return sorted(run["key"] for run in shop.run("list", "--limit", 0, "--json").lines)


def journal_bytes(shop):
    return sum(path.stat().st_size for path in shop.state.rglob("*.jsonl"))


def test_prune_removes_old_final_runs_and_frees_their_space(shop):
    with days_ago(shop, 40) as runner:
        runner.batch("sale", [{"id": number, "note": "x" * 1000} for number in range(200)])
        runner.run("sale", {"id": 1, "declined": True}, key="failed")
    shop.run("run", "sale", "--var", "id=2", "--key", "new")
    before = journal_bytes(shop)
    assert "200" in shop.run("prune", "--older-than", "30d", "--dry-run").out
    assert journal_bytes(shop) >= before
    assert shop.run("prune", "--older-than", "30d").code == 0
    assert keys(shop) == ["failed", "new"]
    assert journal_bytes(shop) < before / 20
    shop.write("mended", "")
    assert shop.run("resume", "sale/failed").code == 0


def test_a_pruned_key_is_remembered_until_it_is_forgotten(shop):
    def run(number):
        return shop.run("run", "sale", "--key", "k", "--var", f"id={number}", "--json")

    run(1)
    shop.run("prune", "--older-than", "0s")
    assert (run(1).json["status"], run(2).code, shop.calls("pay")) == ("completed", 2, ["1"])
    shop.run("prune", "--older-than", "0s", "--forget-keys")
    assert (run(2).code, shop.calls("pay")) == (0, ["1", "2"])


def test_the_children_of_a_kept_run_stay(shop):
    tasks = [{"name": "sell", "call": "sale"}, {"name": "sign", "userTask": {"prompt": "Sign"}}]
    shop.write("processes/deal.json", {"key": "deal", "serviceTasks": tasks})
    with days_ago(shop, 40) as runner:
        deal = runner.run("deal", {"id": 1})
        assert runner.prune(0) == []
        runner.complete(deal.id)
        assert len(runner.prune(0)) == 2


def test_prune_is_safe_beside_a_batch(shop):
    shop.rows(*({"id": number} for number in range(5000)))
    with shop.start("batch", "sale", "--input", "rows.jsonl", "--key-field", "id") as batch:
        while batch.poll() is None:
            assert shop.run("prune", "--older-than", "0s").code == 0
        assert finish(batch).code == 0
    assert shop.batch("--key-field", "id").code == 0
    assert sorted(map(int, shop.calls("ship"))) == list(range(5000))


def test_stats_count_statuses_errors_and_tasks(shop):
    shop.define({"retry": {"attempts": 2}})
    shop.rows(*({"id": number, "declined": number < 3} for number in range(10)))
    shop.batch()
    stats = shop.run("stats", "sale", "--json").json
    assert (stats["runs"], stats["statuses"]) == (10, {"completed": 7, "failed": 3})
    assert [(error["task"], error["code"], error["runs"]) for error in stats["errors"]] == [("pay", 402, 3)]
    assert [(task["task"], task["completed"], task["failed"]) for task in stats["tasks"]] == [
        ("pay", 7, 6),
        ("ship", 7, 0),
    ]


def test_stats_give_durations(shop):
    shop.write(
        "processes/sale.json",
        {"key": "sale", "serviceTasks": [{"name": "nap", "command": ["sleep", "0.05"]}]},
    )
    shop.run("run", "sale")
    [task] = shop.run("stats", "sale", "--json").json["tasks"]
    assert 50 <= task["median_ms"] == task["max_ms"]
