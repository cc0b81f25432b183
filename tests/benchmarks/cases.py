"""Each case times some work with default settings, and yields its figures."""

import json
import shutil
import subprocess
import time
from itertools import count

from harness import CLEAN, Figure, order, python, size_of

COUNT = {"name": "count", "handler": "count"}
UNTIL_DONE = {"exclusiveGateway": {"expression": "n == steps", "onTrue": "_end", "onFalse": "count"}}


def orders(bench, size):
    return bench.write(f"orders-{size}.jsonl", map(order, range(size)))


def batch_of(bench, state, rows, *options):
    return bench.liteproc(state, "batch", "orderProcess", "--input", rows, "--key-field", "orderId", *options)


def batch(bench):
    size, rows = 20_000, orders(bench, 20_000)
    ours, graph, burr, pypyr = bench.race(
        lambda: batch_of(bench, bench.fresh(), rows),
        lambda: bench.liteproc(bench.fresh(), "batch", "order.placed", "--input", rows),
        lambda: bench.peer("burr", "burr_order.py", bench.fresh(), size),
        lambda: bench.peer("pypyr", "pypyr_order.py", bench.fresh(), size),
    )

    def rates(other):
        return f"{size / ours.seconds:,.0f} against {size / other.seconds:,.0f} runs/s"

    work = "`batch` of 20,000 orders"
    yield Figure(work, burr.seconds / ours.seconds, "× Burr's speed", at_least=5, detail=rates(burr))
    yield Figure(work, pypyr.seconds / ours.seconds, "× pypyr's, which stores nothing", detail=rates(pypyr))
    if syncs := bench.syncs(batch_of(bench, bench.fresh(), rows)):
        yield Figure(work, syncs / size, "syncs per run", at_most=0.25)
    bench.time(batch_of(bench, state := bench.fresh(), rows))
    yield Figure(work, size_of(state) / size, "bytes per run", at_most=2400)
    speed, detail = ours.seconds / graph.seconds, f"{size / graph.seconds:,.0f} runs/s"
    yield Figure("The same as a four-worker graph app", speed, "× that speed", at_least=0.5, detail=detail)
    many = orders(bench, 10 * size)
    large = bench.time(batch_of(bench, bench.fresh(), many))
    yield Figure("`batch` of 200,000", large.seconds / ours.seconds, "× the time of 20,000", at_most=12)
    yield Figure("`batch` of 200,000", large.megabytes, "MB", at_most=150)


def steps(bench):
    size = 50_000
    bench.define("loop", COUNT | UNTIL_DONE)
    given = bench.write("loop.json", [order(0) | {"n": 0, "steps": size}])
    deposits = ({"name": "Deposit", "to": f"account/{n % 100}", "data": {"amount": n}} for n in range(size))
    rows = bench.write("deposits.jsonl", deposits)
    loop, signals, burr = bench.race(
        lambda: bench.liteproc(bench.fresh(), "run", "loop", "--vars", given),
        lambda: bench.liteproc(bench.fresh(), "signal", "--input", rows),
        lambda: bench.peer("burr", "burr_loop.py", bench.fresh(), size),
    )
    for work, ours, target in (
        ("One run of 50,000 steps", loop, 1.5),
        ("50,000 signals to 100 entities", signals, 3),
    ):
        detail = f"{size / ours.seconds:,.0f} against {size / burr.seconds:,.0f} a second"
        yield Figure(work, burr.seconds / ours.seconds, "× Burr's steps/s", at_least=target, detail=detail)


def against(work, ours, other, unit, at_most):
    detail = f"{ours.seconds * 1000:,.0f} against {other.seconds * 1000:,.0f} ms"
    return Figure(work, ours.seconds / other.seconds, unit, at_most=at_most, detail=detail)


def start(bench):
    given, state, burr_state = bench.write("order.json", [order(0)]), bench.fresh(), bench.fresh()
    script, burr, command, first, empty = bench.race(
        lambda: [python("liteproc"), bench.workloads / "one_order.py", state],
        lambda: bench.peer("burr", "burr_order.py", burr_state, 1),
        lambda: bench.liteproc(state, "run", "orderProcess", "--vars", given),
        lambda: bench.liteproc(bench.fresh(), "run", "orderProcess", "--vars", given),
        lambda: [python("liteproc"), bench.workloads / "empty_command.py"],
        short=True,
    )
    yield against("One order from a script", script, burr, "× Burr's time", 0.8)
    yield against("One `liteproc run`", command, empty, "× an empty typer command", 1.2)
    yield against("The first run of a new definition", first, empty, "× an empty typer command", None)


def flat(bench):
    given, one, many = bench.write("order.json", [order(0)]), bench.fresh(), bench.fresh()
    bench.time(batch_of(bench, one, orders(bench, 1)))
    bench.time(batch_of(bench, many, orders(bench, 100_000)))
    crowded = bench.folder / "crowded"
    definition = json.loads((bench.workloads / "order.json").read_text())
    for number in range(200):
        (crowded / str(number)).mkdir(parents=True)
        shutil.copy(bench.workloads / "handlers.py", crowded / str(number))
        key = f"order{number or 'Process'}"
        (crowded / f"{number}/order.json").write_text(json.dumps(definition | {"key": key}))
    bench.time(
        bench.liteproc(
            beside := bench.fresh(), "run", "orderProcess", "--vars", given, "--key", "order-0", path=crowded
        )
    )
    keys = count()
    commands = {
        "run --key": lambda: ["run", "orderProcess", "--vars", given, "--key", next(keys)],
        "show": lambda: ["show", "orderProcess/order-0"],
        "list": lambda: ["list"],
        "tick": lambda: ["tick"],
    }
    for name, arguments in commands.items():
        small, full, wide = bench.race(
            lambda arguments=arguments: bench.liteproc(one, *arguments()),
            lambda arguments=arguments: bench.liteproc(many, *arguments()),
            lambda arguments=arguments: bench.liteproc(beside, *arguments(), path=crowded),
            short=True,
        )
        yield against(f"`{name}` with 100,000 stored runs", full, small, "× its time with few", 1.3)
        yield against(f"`{name}` with 200 definitions", wide, small, "× its time with few", 1.3)


def old_entity(bench):
    state, keys = bench.fresh(), count()
    rows = bench.write(
        "history.jsonl", [{"name": "Deposit", "to": "account/old", "data": {"amount": 1}}] * 100_000
    )
    bench.time(bench.liteproc(state, "signal", "--input", rows))
    old, new = bench.race(
        lambda: bench.liteproc(state, "signal", "Deposit", "--var", "amount=1", "--to", "account/old"),
        lambda: bench.liteproc(
            state, "signal", "Deposit", "--var", "amount=1", "--to", f"account/{next(keys)}"
        ),
        short=True,
    )
    yield against("A signal to an entity with 100,000 past ones", old, new, "× one to a new entity", 1.3)


def large_variable(bench):
    bench.define("loop", COUNT | UNTIL_DONE)
    bulk = {"rows": [{"id": n, "text": "x" * 76} for n in range(100_000)]}
    files = [
        bench.write(f"beside-{len(extra)}-{size}.json", [extra | {"n": 0, "steps": size}])
        for extra in (bulk, {})
        for size in (10_001, 1)
    ]
    heavy, heavy_start, light, light_start = bench.race(
        *(
            lambda file=file: bench.liteproc(bench.fresh(), "run", "loop", "--vars", file, "--quiet")
            for file in files
        )
    )
    cost = (heavy.seconds - heavy_start.seconds) / (light.seconds - light_start.seconds)
    work = "Steps beside an untouched 10 MB variable"
    yield Figure(work, cost, "× their cost without it", at_most=2, detail="10,001 steps less one")
    bench.time(
        bench.liteproc(state := bench.fresh(), "run", "loop", "--vars", files[0], "--var", "steps=1000")
    )
    yield Figure(
        work,
        size_of(state) / files[0].stat().st_size,
        "× its size on disk",
        at_most=1.1,
        detail="1,000 steps",
    )


def waiting(bench):
    rows, ideal = orders(bench, 2_000), 2_000 * 0.05 / 100
    for kind, handler in ("plain", "wait"), ("async", "waitAsync"):
        bench.define(handler, {"name": "wait", "handler": handler})
        arguments = "batch", handler, "--input", rows, "--jobs", 100
        [ours] = bench.race(lambda arguments=arguments: bench.liteproc(bench.fresh(), *arguments))
        work = f"2,000 rows that wait 50 ms, `--jobs 100`, {kind}"
        yield Figure(work, ours.seconds / ideal, "× the ideal", at_most=1.5, detail=f"{ours.seconds:.2f} s")


def features(bench):
    bench.define("child", {"name": "work", "handler": "nothing"})
    kinds = {
        "handler": ({"handler": "nothing"}, 50_000),
        "async handler": ({"handler": "nothingAsync"}, 20_000),
        "handler with a `timeout`": ({"handler": "nothing", "timeout": "1m"}, 10_000),
        "command": ({"command": ["true"]}, 2_000),
        "child run": ({"call": "child", "input": {}}, 10_000),
    }
    for number, (kind, (action, size)) in enumerate(kinds.items()):
        figures = []
        for width in 1, 16:
            loop = {"in": "items", "as": "item", "concurrency": width}
            bench.define(key := f"each{number}-{width}", {"name": "each", "forEach": loop, **action})
            files = [bench.write(f"items-{n}.json", [{"items": list(range(n))}]) for n in (size, 1)]
            figures += bench.race(
                *(
                    lambda f=f, key=key: bench.liteproc(bench.fresh(), "run", key, "--vars", f, "--quiet")
                    for f in files
                )
            )
        large, small, wide, _ = (timing.seconds for timing in figures)
        detail = f"{(wide - small) / size * 1e6:,.0f} µs at 16 at once; a run of one, {small * 1000:.0f} ms"
        yield Figure(f"`forEach` of {size:,}: {kind}", (large - small) / size * 1e6, "µs each", detail=detail)


def postgres(bench):
    from postgres_server import PostgresServer

    size, rows = 3_000, orders(bench, 3_000)
    with PostgresServer() as server:
        names = count()

        def database():
            server.execute(f"CREATE DATABASE {(name := f'bench{next(names)}')}")
            return server.url(name)

        ours, dbos = bench.race(
            lambda: batch_of(bench, database(), rows),
            lambda: bench.peer("dbos", "dbos_order.py", database(), size),
        )
        detail = f"{size / ours.seconds:,.0f} against {size / dbos.seconds:,.0f} runs/s"
        yield Figure(
            "`batch` of 3,000 on PostgreSQL", dbos.seconds / ours.seconds, "× DBOS's speed", 2, None, detail
        )
        for workers in 1, 2:
            seconds = _worked_off(bench, database(), rows, workers)
            work = f"The same with `--detach` and {workers} worker{'s' * (workers > 1)}"
            yield Figure(
                work, dbos.seconds / seconds, "× DBOS's speed", detail=f"{size / seconds:,.0f} runs/s"
            )


def _worked_off(bench, url, rows, workers):
    """From starting the workers and the batch until the last run has completed."""
    import psycopg

    began, quiet = (
        time.perf_counter(),
        {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "env": CLEAN},
    )
    command = list(map(str, bench.liteproc(url, "worker", "--jobs", 32, "--quiet")))
    processes = [subprocess.Popen(command, **quiet) for _ in range(workers)]
    try:
        bench.time(batch_of(bench, url, rows, "--detach"))
        with psycopg.connect(url, autocommit=True) as connection:
            while connection.execute(
                "SELECT 1 FROM liteproc.runs WHERE status != 'completed' LIMIT 1"
            ).fetchone():
                assert all(process.poll() is None for process in processes), "a worker has ended"
                time.sleep(0.05)
        return time.perf_counter() - began
    finally:
        for process in processes:
            process.terminate()
            process.wait()


CASES = batch, steps, start, flat, old_entity, large_variable, waiting, features, postgres
