import asyncio
import json
import logging
import random
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote, quote_plus

import pytest

from liteproc.events import Completed
from liteproc.expressions import Template
from liteproc.graph import Secret
from liteproc.task import Task
from liteproc.work.secrets import Mask
from liteproc.work.task_log import MAX_ENTRY, Lines

SECRET = 'p@ss "wörd"/1\nline two'

everywhere = pytest.mark.parametrize(
    ("kind", "timeout_ms"), [("def", None), ("async def", None), ("def", 60_000), ("async def", 60_000)]
)


@everywhere
def test_a_handler_sees_its_task_and_changes_nothing(bench, kind, timeout_ms):
    body = """
        task.variables["rows"].append(2)
        task.local["rows"].append(3)
        task.progress({"done": (1,)})
        print("said", end=" ")
        print("this")
        task.log.info("logged")
        return {"seen": [task.name, task.run_id, task.attempt, task.idempotency_key], **task.local}
    """
    variables, local = {"rows": [1]}, {"rows": Template("{{ rows }}")}
    done = bench.run(bench.handler(body, kind), variables, local=local, timeout_ms=timeout_ms)
    assert (done.at, done.output) == (42, {"seen": ["t", "r1", 1, f"{bench.nonce}-1"], "rows": [1, 3]})
    assert variables == {"rows": [1]}
    assert bench.progress == [{"done": [1]}]
    assert sorted(bench.log().splitlines()) == ["logged", "said this"]


@pytest.mark.parametrize(
    ("source", "stored"),
    [
        ("10**400", 10**400),
        ("(1.5, ('é', None))", [1.5, ["é", None]]),
        ("datetime.date(2031, 3, 9)", "2031-03-09"),
        ("decimal.Decimal('1.10')", "1.10"),
        ("uuid.UUID(int=0)", "00000000-0000-0000-0000-000000000000"),
        ("pathlib.Path('/a')", "/a"),
        ("enum.StrEnum('E', 'a').a", "a"),
        ("enum.IntEnum('E', 'a').a", 1),
        ("task.variables", {}),
    ],
    ids=lambda value: str(value)[:20],
)
def test_results_become_plain_json(bench, source, stored):
    value = bench.run(bench.handler(f"return {{'x': {source}}}")).output["x"]
    assert value == stored and type(value) is type(stored)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("float('nan')", "nan"),
        ("{1}", "set"),
        ("b''", "bytes"),
        ("{1: 2}", "keys must be text"),
        ("'\\ud800'", "surrogate"),
        ("10**5000", "digits"),
        ("(loop := [], loop.append(loop))", "contains itself"),
        ("['x' * 2**20] * 10**5", "64 MB"),
    ],
)
def test_other_results_fail_naming_the_field(bench, source, cause):
    failed = bench.run(bench.handler(f"return {{'a': [{{'b': {source}}}]}}"))
    assert failed.failure.message.startswith("a[0].b") and cause in failed.failure.message
    assert not failed.retry


@pytest.mark.parametrize(
    ("body", "message", "code", "retry", "wait_ms"),
    [
        ("raise TaskError('no', 402, retry=False)", "no", 402, False, None),
        ("raise TaskError('busy', 'later', retry_after=1.5)", "busy", "later", True, 1500),
        ("sys.exit(0)", "the handler called sys.exit(0).", None, True, None),
        ("raise ValueError('\\ud800')", "ValueError: \\ud800", None, True, None),
        ("raise asyncio.CancelledError", "CancelledError", None, True, None),
        ("return Reply(status='error')", "unknown", 500, True, None),
        ("return Reply({'message': 'gone'}, 404, 'error')", "gone", 404, True, None),
        ("return 5", "the result must be a dict of variables or None, not int.", None, False, None),
    ],
)
@pytest.mark.parametrize("kind", ["def", "async def"])
def test_failures(bench, kind, body, message, code, retry, wait_ms):
    imports = "from liteproc.errors import TaskError\nfrom liteproc.task import Reply\n"
    failed = bench.run(bench.handler(imports + body, kind))
    assert (failed.failure.message, failed.failure.code) == (message, code)
    assert (failed.retry, failed.retry_after_ms, failed.answered) == (retry, wait_ms, True)


def test_a_traceback_shows_only_the_handler(bench):
    assert bench.run(bench.handler("{}['k']")).failure.kinds[:2] == ("KeyError", "LookupError")
    assert bench.log().count('File "') == 1 and "handlers.py" in bench.log()


def test_an_interrupt_passes_through(bench):
    with pytest.raises(KeyboardInterrupt):
        bench.run(bench.handler(f"os.kill(os.getpid(), {signal.SIGINT})\nwhile True: pass"))


def test_a_task_class_adds_to_the_result(bench):
    class Procedure(Task):
        _lookups = ("account/8",)

    context = bench.context(bench.handler("from liteproc.task import Reply\nreturn Reply(code=206)"))
    done = bench.open().prepare(context, print, Procedure).run()
    assert (done.code, done.lookups) == (206, ("account/8",))


def test_logs_of_parallel_tasks_stay_apart(bench):
    handler = bench.handler(
        "for _ in range(50): print(task.variables['n'], 'x'); await asyncio.sleep(0)", "async def"
    )
    attempts = [bench.prepare(handler, {"n": n}, token=n) for n in range(8)]

    async def together():
        await asyncio.gather(*(attempt.run_async() for attempt in attempts[:4]))

    with ThreadPoolExecutor() as pool:
        threaded = [pool.submit(attempt.run) for attempt in attempts[4:]]
        asyncio.run(together())
    assert all(isinstance(each.result(), Completed) for each in threaded)
    assert [bench.log(n) for n in range(8)] == [f"{n} x\n" * 50 for n in range(8)]
    times = [entry.at_ns for entry in bench.entries]
    assert times == sorted(set(times))


def test_routing_covers_older_loggers_and_ends_with_the_workshop(bench, capsys, monkeypatch):
    before = sys.stdout, sys.stderr
    monkeypatch.setattr(logging.getLogger("shop"), "handlers", [logging.StreamHandler()])
    bench.run(bench.handler("logging.getLogger('shop').warning('inside'); sys.stdout.buffer.write(b'raw')"))
    print("outside")
    bench.workshop.close()
    assert bench.log() == "inside\nraw"
    assert capsys.readouterr() == ("outside\n", "")
    assert (sys.stdout, sys.stderr) == before


@everywhere
def test_secrets_appear_nowhere(bench, kind, timeout_ms):
    (bench.folder / "key").write_text(SECRET + "\n")
    body = """
        key = task.secrets["KEY"]
        for letter in key: print(letter, end="", flush=True)
        task.progress({key: key})
        if task.variables: raise KeyError(key)
        return {"safe": 1, "leak": [{"url": "?" + key}]}
    """
    handler, options = (
        bench.handler(body, kind),
        {"secrets": {"KEY": Secret(file="key")}, "timeout_ms": timeout_ms},
    )
    done, failed = bench.run(handler, **options), bench.run(handler, {"fail": True}, **options)
    assert (done.output, done.masked) == ({"safe": 1, "leak": [{"url": "?***"}]}, ("leak",))
    assert failed.failure.message == "KeyError: '***'"
    assert bench.progress == [{"***": "***"}] * 2
    assert "***" in bench.log() and "p@ss" not in bench.log() and "line two" not in bench.log()


def test_a_missing_secret_stops_a_task_but_no_alert(bench):
    handler, secrets = bench.handler("pass"), {"KEY": Secret(env="LITEPROC_TEST_UNSET")}
    failed = bench.run(handler, secrets=secrets)
    assert "LITEPROC_TEST_UNSET is not set" in failed.failure.message and not failed.retry
    assert bench.run(handler, secrets=secrets, role="alert").output == {}


@pytest.mark.parametrize("seed", range(20))
def test_masking_does_not_depend_on_chunks(seed):
    chance, entries = random.Random(seed), []
    forms = [SECRET, quote(SECRET), quote_plus(SECRET), json.dumps(SECRET)[1:-1], "abab"]
    fillers = ["\n", " ", "p@", "." * (MAX_ENTRY - 9)]
    pieces = chance.choices(forms + fillers, k=40)
    lines, text = Lines(Mask([SECRET, "abab"]), entries.append), "".join(pieces)
    while text:
        size = chance.choice([1, 7, 30_000, 200_000])
        lines.write(text[:size])
        text = text[size:]
    lines.end()
    assert "".join(entries) == "".join("***" if piece in forms else piece for piece in pieces)
    assert max(map(len, entries)) <= MAX_ENTRY
