import random
import shutil
import signal
import subprocess
from collections import Counter
from pathlib import Path

import pytest

import liteproc
from command import finish

EXAMPLES = Path(__file__).parents[2] / "processes"
KEYED = "--key-field", "id"


def numbered(count, **values):
    return [{"id": number} | values for number in range(count)]


@pytest.mark.parametrize("options", [KEYED, ()])
def test_a_grown_file_runs_only_its_new_rows(shop, options):
    shop.rows(*numbered(5))
    assert shop.batch(*options).code == 0
    shop.rows(*reversed(numbered(8)))
    again = shop.batch(*options)
    assert (again.code, sorted(shop.calls("ship"))) == (0, list("01234567"))
    assert "8 rows" in again.out
    assert "5 of them done before" in again.out


def test_equal_rows_both_run_and_neither_repeats(shop):
    shop.rows({"id": 1}, {"id": 1})
    shop.batch()
    shop.batch()
    assert shop.calls("pay") == ["1", "1"]
    shop.rows({"id": 1}, {"id": 1}, {"id": 1})
    shop.batch()
    assert shop.calls("pay") == ["1", "1", "1"]


@pytest.mark.parametrize("pruned", [False, True])
def test_a_replaced_file_needs_a_new_name(shop, pruned):
    shop.rows({"id": 1}, {"id": 2})
    shop.batch()
    if pruned:
        shop.run("prune", "--older-than", "0s")
    shop.rows({"id": 1}, {"id": 3})
    refused = shop.batch()
    assert (refused.code, len(shop.calls("pay"))) == (2, 2)
    assert "--batch NAME" in refused.err
    assert shop.batch("--batch", "tuesday").code == 0
    assert shop.calls("pay") == ["1", "2", "1", "3"]


def test_standard_input_is_new_unless_it_is_named(shop):
    for options in (), (), ("--batch", "a"), ("--batch", "a"):
        assert shop.run("batch", "sale", "--input", "-", *options, input='{"id": 1}\n').code == 0
    assert len(shop.calls("pay")) == 3


def test_runs_go_on_while_the_pipe_is_silent(shop):
    with shop.start("batch", "sale", "--input", "-", stdin=subprocess.PIPE) as process:
        process.stdin.write('{"id": 1}\n')
        process.stdin.flush()
        shop.wait_until(lambda: shop.calls("ship"))
        assert finish(process, '{"id": 2}\n').code == 0
    assert shop.calls("ship") == ["1", "2"]


def test_bad_rows_are_rejected_by_line_and_the_totals_add_up(shop):
    shop.define(inputSchema={"properties": {"amount": {"type": "number"}}})
    rows = [
        '{"id": 1}',
        '{"id": 2',
        "",
        '{"name": "no key"}',
        '{"id": 1, "amount": 5}',
        '{"id": 3, "amount": "five"}',
        '{"id": 4, "declined": true}',
        '{"id": 1}',
        '{"id": 5}',
    ]
    shop.write("rows.jsonl", "\n".join(rows))
    result = shop.batch(*KEYED)
    assert result.code == 1
    for line, cause in (2, "rejected"), (4, "key field"), (5, "other input"), (6, "amount"), (7, "declined"):
        assert any(f"line {line}:" in text and cause in text for text in result.err.splitlines()), line
    for total in "8 rows", "3 completed", "1 failed", "4 rejected":
        assert total in result.out
    assert shop.calls("ship") == ["1", "5"]


def test_a_repeat_resumes_failed_rows_and_json_lists_every_run(shop):
    shop.rows({"id": 1}, {"id": 2, "declined": True})
    assert shop.batch(*KEYED).code == 1
    shop.write("mended", "")
    runs = shop.batch(*KEYED, "--json").lines
    assert sorted((run["key"], run["status"], run["variables"]["paid"]) for run in runs) == [
        ("1", "completed", True),
        ("2", "completed", True),
    ]
    assert shop.calls("pay") == ["1", "2", "2"]


def test_a_waiting_row_is_exit_3_and_is_not_repeated(shop):
    shop.define({"exclusiveGateway": {"expression": "id == 1", "onTrue": "ship", "onFalse": "pendingQueue"}})
    shop.rows({"id": 1}, {"id": 2})
    assert [shop.batch(*KEYED).code for _ in range(2)] == [3, 3]
    assert shop.calls("pay") == ["1", "2"]


@pytest.mark.parametrize(("jobs", "most"), [(1, 5), (8, 12)])
def test_an_outage_does_not_burn_the_queue(shop, jobs, most):
    shop.define({"retry": {"attempts": 2, "delay": "10ms"}})
    shop.rows(*numbered(600), *({"id": number, "declined": True} for number in range(600, 2000)))
    stopped = shop.batch(*KEYED, "--stop-after-failures", 5, "--jobs", jobs)
    assert stopped.code == 1
    assert 605 <= len(set(shop.calls("pay"))) <= 600 + most
    shop.write("mended", "")
    assert shop.batch(*KEYED, "--stop-after-failures", 5).code == 0
    assert sorted(map(int, shop.calls("ship"))) == list(range(2000))


@pytest.mark.parametrize("kind", ["def", "async def"])
def test_jobs_overlap_that_many_handlers_and_no_more(shop, kind):
    module, wait = ("asyncio", "await ") if kind == "async def" else ("threading", "")
    shop.write(  # It sleeps, since a handler that takes no time is not worth a thread.
        "processes/meeting.py",
        f"import time, {module}\nroom, inside = {module}.Barrier(7), set()\n"
        f"{kind} meet(task):\n    time.sleep(0.001)\n    inside.add(task.run_id)\n"
        f"    {wait}room.wait()\n    seen = len(inside)\n    {wait}room.wait()\n"
        "    inside.remove(task.run_id)\n    return {'seen': seen}\n",
    )
    shop.define({"handler": "meeting:meet"})
    shop.rows(*numbered(70))
    assert [run["variables"]["seen"] for run in shop.batch("--jobs", 7, "--json").lines] == [7] * 70


def test_a_run_in_backoff_holds_no_slot(shop):
    shop.define({"retry": {"attempts": 2, "delay": "10m"}})
    shop.rows(*numbered(300, declined=True), {"id": 300})
    with shop.start("batch", "sale", "--input", "rows.jsonl") as process:
        shop.wait_until(lambda: shop.calls("ship") == ["300"])
        process.terminate()
        assert finish(process).code == 143


@pytest.mark.parametrize("options", [KEYED, ("--jobs", 4)])
def test_kills_repeat_only_the_tasks_in_flight(shop, options):
    chance, kills, size = random.Random(4), 5, 3000
    shop.rows(*numbered(size))
    for _ in range(kills):
        enough = len(shop.calls("pay")) + chance.randrange(1, 400)
        with shop.start("batch", "sale", "--input", "rows.jsonl", *options) as process:
            shop.wait_until(lambda enough=enough: len(shop.calls("pay")) >= min(enough, size))
            process.kill()
    assert shop.batch(*options).code == 0
    calls = Counter((shop.folder / "processes/calls").read_text().splitlines())
    assert len(calls) == 2 * size  # So a repeat had the same idempotency key.
    assert calls.total() - len(calls) <= kills * (1 if options == KEYED else 4)


def test_ctrl_c_suspends_and_the_same_command_goes_on(shop):
    shop.define({"rateLimit": "200/s"})
    shop.rows(*numbered(2000))
    with shop.start("batch", "sale", "--input", "rows.jsonl") as process:
        shop.wait_until(lambda: shop.calls("ship"))
        process.send_signal(signal.SIGINT)
        assert finish(process).code == 130
    assert not shop.run("list", "--status", "interrupted", "--json").lines
    shop.define()
    assert shop.batch().code == 0
    assert len(set(shop.calls("ship"))) == 2000


def test_batches_side_by_side_run_each_row_once(shop):
    shop.rows(*numbered(2000))
    processes = [shop.start("batch", "sale", "--input", "rows.jsonl", "--quiet") for _ in range(3)]
    assert {finish(process).code for process in processes} <= {0, 75}
    assert sorted(map(int, shop.calls("ship"))) == list(range(2000))


def test_a_detached_batch_goes_on_in_the_background(shop):
    shop.rows(*numbered(50))
    assert shop.batch("--detach").code == 0
    shop.wait_until(lambda: len(shop.run("list", "--status", "completed", "--json").lines) == 50)
    assert len(shop.calls("ship")) == 50


@pytest.mark.parametrize("policy", ["skip", "wait"])
def test_rows_with_one_overlap_key_take_turns(shop, policy):
    shop.define(overlap={"key": "all", "policy": policy})
    shop.rows(*numbered(30))
    assert shop.batch("--jobs", 4).code == 0
    calls = [line.split()[:2] for line in (shop.folder / "processes/calls").read_text().splitlines()]
    assert [task for task, _ in calls] == ["pay", "ship"] * 30


def test_a_spreadsheets_export_gives_what_a_clean_file_does(shop):
    shutil.copytree(EXAMPLES / "hotel", shop.folder / "processes/hotel")
    clean = "bookingId,guest,hotel,checkIn,nights\n00123,Zoë,Mill,2031-03-09,2\n"
    export = (
        "\ufeffBookings for March;;;;\r\n;;;;\r\n"
        + clean.replace(",", ";").replace("\n", "\r\n")
        + ";;;;\r\n"
    )
    runs = []
    for name, text in ("clean.csv", clean), ("export.csv", export):
        runs += shop.run("batch", "hotel", "--input", shop.write(name, text), "--json").lines
    assert runs[0]["variables"] == runs[1]["variables"]
    assert (runs[0]["variables"]["bookingId"], runs[0]["variables"]["nights"]) == ("00123", 2)


def test_the_api_takes_any_iterable_of_dicts(shop):
    seen = []
    with liteproc.Runner(shop.folder / "processes", store="memory") as runner:
        rows = iter([{"id": 1}, {"id": 2, "bad": {3}}, {"id": 3, "declined": True}])
        summary = runner.batch("sale", rows, key_field="id", on_row=lambda row: seen.append(row.run))
    assert summary.statuses == {"completed": 1, "rejected": 1, "failed": 1}
    assert sorted(line for line, _ in summary.problems) == [2, 3]
    assert sorted(run.status for run in seen if run) == ["completed", "failed"]
