"""A real PostgreSQL server of the tests' own, on loopback."""

import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import pytest

PASSWORD = "open-sesame"
# Stops the server once its standard input closes, which happens even if the tests are killed.
WATCHDOG = 'read line; "$1" stop -s -m immediate -D "$2/data"; rm -rf "$2"'


def find_programs():
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
    initdb = debian[-1] if debian else shutil.which("initdb")
    if initdb and find_spec("psycopg") and find_spec("procrastinate"):
        return Path(initdb).resolve().parent
    reason = "the `postgres` extra is not installed" if initdb else "PostgreSQL (initdb) is not installed"
    if os.environ.get("LITEPROC_REQUIRE_POSTGRES") == "1":
        pytest.fail(f"{reason}, and LITEPROC_REQUIRE_POSTGRES=1", pytrace=False)
    pytest.skip(reason)


class PostgresServer:
    def __init__(self):
        self.programs = find_programs()
        # Not pytest's folder, which another user could not enter.
        self.folder = Path(tempfile.mkdtemp(prefix="liteproc-postgres-", dir="/tmp"))
        self.options = {"cwd": self.folder, "start_new_session": True, "env": os.environ | {"LC_ALL": "C"}}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
            self.options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.process = None

    def __enter__(self):
        self.watchdog = subprocess.Popen(
            ["sh", "-c", WATCHDOG, "sh", self.programs / "pg_ctl", self.folder],
            stdin=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            **self.options,
        )
        (self.folder / "password").write_text(PASSWORD)
        (self.folder / "password").chmod(0o644)
        arguments = "-D data -U tester -A password --pwfile password -E UTF8 --no-sync"
        subprocess.run(
            [self.programs / "initdb", *arguments.split()],
            check=True,
            stdout=subprocess.DEVNULL,
            **self.options,
        )
        self.start()
        return self

    def __exit__(self, *_):
        self.stop(crash=True)
        self.watchdog.communicate()

    def url(self, database="postgres"):
        return f"postgresql://tester:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def start(self):
        import psycopg

        # The slow WAL writer leaves a crash something to forget.
        arguments = f"-D data -h 127.0.0.1 -p {self.port} -c unix_socket_directories= -c wal_writer_delay=10s"
        with open(self.folder / "log", "a") as log:
            command = [self.programs / "postgres", *arguments.split()]
            self.process = subprocess.Popen(command, stdout=log, stderr=log, **self.options)
        while self.process.poll() is None:
            try:
                return self.execute("SELECT")
            except psycopg.OperationalError:
                time.sleep(0.03)
        raise RuntimeError((self.folder / "log").read_text())

    def stop(self, crash=False):
        self.process.send_signal(signal.SIGQUIT if crash else signal.SIGINT)
        self.process.wait()

    def restart(self, crash=False):
        self.stop(crash)
        self.start()

    def execute(self, sql):
        import psycopg

        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(sql)

    @contextmanager
    def database(self):
        """The URL of a new, empty database."""
        name = f"test_{uuid.uuid4().hex}"
        self.execute(f"CREATE DATABASE {name}")
        yield self.url(name)
        if self.process.poll() is not None:
            self.start()
        self.execute(f"DROP DATABASE {name} WITH (FORCE)")
