import os
import signal
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pytest

from liteproc.events import Abandoned
from liteproc.expressions import Template
from liteproc.graph import Command, Secret
from liteproc.work import families
from liteproc.work.workshop import Workshop

DETACH = f'{sys.executable} -c \'import os; os.setsid(); os.execlp("sleep", "sleep", "60")\''
FAMILY = f"""
    trap '' TERM
    env -i sleep 60 & echo $! >> pids
    ({DETACH} & echo $! >> pids)
    env -i {DETACH} & echo $! >> pids
    echo $$ >> pids; wait
"""
HUNG = """
    with open(pathlib.Path(__file__).with_name("pids"), "w") as file:
        print(os.getpid(), subprocess.Popen(["sleep", "60"], start_new_session=True).pid, file=file)
    re.match("(a+)+$", "a" * 99 + "b")
"""


@pytest.fixture(autouse=True)
def short_grace(monkeypatch):
    monkeypatch.setattr(families, "GRACE_S", 0.2)


def command(*argv, output=None, merges_json=False, **templates):
    templates = {name: Template(value) for name, value in templates.items()}
    return Command(Template(list(argv)), output=output, merges_json=merges_json, **templates)


def shell(script, **options):
    return command("bash", "-c", script, **options)


def test_values_stay_text(bench):
    text = "a b; touch x $(touch x)\n{{ 1 }} ../"
    script = 'printf "%s|" "$1" "$V" "$(cat)" "$PWD" "$LITEPROC_IDEMPOTENCY_KEY" "$LITEPROC_ATTEMPT"'
    action = command("sh", "-c", script, "sh", "{{ v }}", env={"V": "{{ v }}"}, stdin="{{ v }}", output="out")
    out = bench.run(action, {"v": text}).output["out"]
    assert out.split("|") == [text, text, text, str(bench.folder), f"{bench.nonce}-1", "1", ""]
    assert not list(bench.folder.iterdir())


def test_large_input_and_json_output(bench):
    data = {"text": "é" * 500_000, "n": 10**30}
    assert bench.run(command("cat", stdin="{{ d }}", merges_json=True), {"d": data}).output == data
    assert bench.run(command("true", stdin="{{ d }}"), {"d": data}).output == {}


@pytest.mark.parametrize(
    ("action", "message", "code", "retry", "answered"),
    [
        (shell("seq 99 >&2; exit 3"), "code 3: 90\n91", 3, True, True),
        (shell("kill -9 $$"), "killed by signal 9", 137, True, False),
        (command("no-such-program"), "not found on the PATH", 127, True, True),
        (command("true", cwd="absent"), "absent: No such file", None, True, True),
        (command("echo", "{{ absent }}"), "absent", None, False, True),
        (command("echo", "{{ null }}"), "command[1] is null", None, False, True),
        (command("echo", "a\0"), "null byte", None, False, True),
        (command("echo", "[]", merges_json=True), "not a list", None, False, True),
        (command("echo", "{", merges_json=True), "as JSON", None, False, True),
        (command("printf", "\\377", output="x"), "not UTF-8", None, False, True),
        (command("yes", output="x"), "16 MB", None, False, False),
    ],
)
def test_failures(bench, action, message, code, retry, answered):
    failed = bench.run(action)
    assert message in failed.failure.message
    assert (failed.failure.code, failed.retry, failed.answered) == (code, retry, answered)


def test_output_streams_in_bounded_memory(bench):
    sizes = []
    bench.workshop = Workshop(lambda _, entry: sizes.append(len(entry.text)), lambda: 0)
    attempt = bench.prepare(command("head", "-c", "100000000", "/dev/zero"))
    tracemalloc.start()
    attempt.run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sum(sizes) == 100_000_000 and max(sizes) <= 2**16 and peak < 2**21


def test_a_secret_is_masked_across_writes(bench, monkeypatch):
    monkeypatch.setenv("KEY", "open-sesame")
    action = shell(
        'printf open- >&2; echo "$V"; sleep 0.05; echo sesame >&2; false', env={"V": "{{ $secrets.K }}"}
    )
    assert bench.run(action, secrets={"K": Secret(env="KEY")}).failure.message.endswith(": ***")
    assert bench.log() == "***\n***\n"


@pytest.mark.parametrize(("status", "survives"), [(0, True), (1, False)])
def test_only_success_leaves_a_background_process(bench, status, survives):
    bench.run(shell(f"sleep 60 & echo $! > pids; exit {status}"))
    assert bool(bench.alive(bench.pids(1))) == survives
    bench.workshop.kill_orphans([f"{bench.nonce}-1"])
    assert not bench.alive(bench.pids(1))


@pytest.mark.parametrize("python", [False, True])
def test_a_timeout_ends_the_whole_family(bench, python):
    failed = bench.run(bench.handler(HUNG) if python else shell(FAMILY), timeout_ms=700)
    assert (failed.failure.code, failed.answered) == ("timeout", False)
    assert not bench.alive(bench.pids(2 if python else 4))


@pytest.mark.parametrize("python", [False, True])
def test_stop_ends_the_whole_family(bench, python):
    attempt = bench.prepare(bench.handler(HUNG) if python else shell(FAMILY), timeout_ms=60_000)
    with ThreadPoolExecutor() as pool:
        outcome = pool.submit(attempt.run)
        pids = bench.pids(2 if python else 4)
        attempt.stop()
    assert outcome.result() == Abandoned(42, 1)
    assert not bench.alive(pids)


def test_stopped_work_never_starts(bench):
    attempt = bench.prepare(command("touch", "x"))
    attempt.stop()
    assert attempt.run() == Abandoned(42, 1) and not (bench.folder / "x").exists()


def test_a_child_is_reused_until_it_dies(bench):
    handler = bench.handler("if task.variables: os._exit(7)\nreturn {'pid': os.getpid()}")
    first, second, died, third = (bench.run(handler, v, timeout_ms=60_000) for v in ({}, {}, {"die": 1}, {}))
    assert first.output == second.output != third.output != {"pid": os.getpid()}
    assert "exited with code 7" in died.failure.message and not died.answered
    bench.workshop.close()
    assert not bench.alive([third.output["pid"]])


def orphan(bench, action, count):
    """Run the action in a runner that is then killed, and return the ids that the action wrote."""
    script = f"""if True:
        import pathlib
        from conftest import Bench
        from liteproc.expressions import Template
        from liteproc.graph import Command, Handler
        bench = Bench(pathlib.Path({str(bench.folder)!r}))
        bench.nonce = {bench.nonce!r}
        bench.run({action!r}, timeout_ms=60_000)
    """
    with subprocess.Popen([sys.executable, "-c", script], cwd=os.path.dirname(__file__)) as runner:
        pids = bench.pids(count)
        runner.send_signal(signal.SIGKILL)
    return pids


@pytest.mark.parametrize(
    ("action", "count"),
    [(shell(FAMILY), 4), (command("env", "-i", "sh", "-c", "sleep 0.3; echo $$ > pids; exec sleep 60"), 1)],
)
def test_orphans_are_found_by_their_key_alone(bench, action, count):
    pids = orphan(bench, action, count)
    bench.open().kill_orphans([f"{bench.nonce}-2"])
    assert len(bench.alive(pids)) == count
    bench.workshop.kill_orphans([f"{bench.nonce}-1"])
    assert not bench.alive(pids)


def test_an_isolated_handler_dies_with_its_runner(bench):
    handler, detached = orphan(bench, bench.handler(HUNG), 2)
    bench.until(lambda: not bench.alive([handler]))
    bench.open().kill_orphans([f"{bench.nonce}-1"])
    assert not bench.alive([detached])


def test_children_see_the_environment_as_it_is_now(bench, monkeypatch):
    handler = bench.handler("return {'out': os.environ.get('MOOD', '')}")
    for mood in "calm", "événement", "":
        monkeypatch.setenv("MOOD", mood) if mood else monkeypatch.delenv("MOOD")
        assert bench.run(shell('echo "$MOOD"', output="out")).output == {"out": mood}
        assert bench.run(handler, timeout_ms=60_000).output == {"out": mood}
