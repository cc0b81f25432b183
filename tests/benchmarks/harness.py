"""Times whole processes against each other. Each contender has an environment of its own, with bytecode."""

import json
import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import median

HERE = Path(__file__).resolve().parent
PROJECT = HERE.parent.parent
ENVIRONMENTS = PROJECT / ".venv-bench"
# Burr imports pydantic when it finds it, so the peers do not even share one.
PACKAGES = {"burr": "apache-burr", "dbos": "dbos", "pypyr": "pypyr", "liteproc": f"{PROJECT}[postgres]"}
CLEAN = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "LITEPROC"))}


@cache
def python(contender):
    folder = ENVIRONMENTS / contender
    if not folder.exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    install = [folder / "bin/python", "-m", "pip", "install", "--quiet", "--upgrade", PACKAGES[contender]]
    subprocess.run(install, check=True, env=CLEAN, capture_output=True)
    return folder / "bin/python"


@dataclass
class Timing:
    seconds: float
    megabytes: float


@dataclass
class Figure:
    work: str
    value: float
    unit: str
    at_least: float | None = None
    at_most: float | None = None
    detail: str = ""

    @property
    def met(self):
        return (self.at_least or 0) <= self.value <= (self.at_most or self.value)

    def __str__(self):
        target = f"≥ {self.at_least:g}" if self.at_least else f"≤ {self.at_most:g}" if self.at_most else ""
        value = f"{self.value:,.0f}" if self.value >= 100 else f"{self.value:.3g}"
        return (
            f"| {self.work} | {value} {self.unit} | {target}{'' if self.met else ' MISSED'} | {self.detail} |"
        )


class Bench:
    def __init__(self, folder, rounds):
        self.folder = folder
        self.rounds = rounds
        self.workloads = shutil.copytree(HERE / "workloads", folder / "workloads")
        self.peers = shutil.copytree(HERE / "peers", folder / "peers")
        self._made = 0

    def fresh(self):
        self._made += 1
        return self.folder / f"state-{self._made - 1}"

    def write(self, name, values):
        """A file of JSON Lines. They are streamed, since a child's peak memory starts from ours."""
        path = self.folder / name
        with path.open("w") as file:
            file.writelines(json.dumps(value) + "\n" for value in values)
        return path

    def define(self, key, *tasks):
        """A process beside the workloads' handlers."""
        (self.workloads / f"{key}.json").write_text(json.dumps({"key": key, "serviceTasks": tasks}))

    def liteproc(self, state, *arguments, path=None):
        store = "--store" if str(state).startswith("postgresql:") else "--state-dir"
        program = python("liteproc").with_name("liteproc")
        return [program, *arguments, store, state, "--path", path or self.workloads]

    def peer(self, name, script, state, size):
        return [python(name), self.peers / script, state, size]

    def time(self, command):
        with open(self.folder / "output", "w+") as output:
            began = time.perf_counter()
            process = subprocess.Popen(map(str, command), stdout=output, stderr=output, env=CLEAN)
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - began
            process.returncode = os.waitstatus_to_exitcode(status)
            if process.returncode:
                output.seek(0)
                raise RuntimeError(f"{command} exited with {process.returncode}:\n{output.read()[-2000:]}")
        return Timing(seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))

    def race(self, *contenders, short=False):
        """The median timing of each, taking turns. A contender is a function that gives a command."""
        rounds = 7 * self.rounds + 1 if short else self.rounds
        timings = [[self._lap(contender) for contender in contenders] for _ in range(rounds)]
        return [
            Timing(median(one.seconds for one in all), max(one.megabytes for one in all))
            for all in zip(*(timings[1:] if short else timings), strict=True)
        ]

    def _lap(self, contender):
        """Any fresh state goes again, so that none is timed on the leavings of another."""
        first = self._made
        timing = self.time(contender())
        for number in range(first, self._made):
            shutil.rmtree(self.folder / f"state-{number}", ignore_errors=True)
        return timing

    def syncs(self, command):
        """How often it waits for the disk, or None without strace."""
        if not shutil.which("strace"):
            return None
        trace = self.folder / "trace"
        self.time(["strace", "--seccomp-bpf", "-f", "-o", trace, "-e", "trace=fsync,fdatasync", *command])
        return trace.read_text().count("sync(")


def size_of(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def order(number):
    return {
        "orderId": f"order-{number}",
        "orderStatus": "NEW",
        "orderItems": [{"id": i, "name": f"item-{i}", "quantity": i, "price": 9.5 * i} for i in (1, 2, 3)],
        "shippingAddress": "1 Dock Road, Leeds",
        "deliveryAddress": "22 High Street, York",
    }
