"""A link is one connection that comes back after a brief outage. No message of it holds the password."""

import os
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from liteproc.errors import InputError, StoreError

type Connection = psycopg.Connection[tuple[Any, ...]]
type Rows = list[tuple[Any, ...]]

VERSION = 1
SETTINGS = """
    SET search_path = liteproc;
    SET synchronous_commit = on;
    SET default_transaction_isolation = 'read committed';
    SET jit = off;
"""
# Leases and jobs swell from nothing in a moment, long before a plan made for an empty table would be redone.
BY_INDEX = "SET enable_seqscan = off; SET enable_bitmapscan = off;"
FLUSH = "SELECT setval('flushes', 1)"
# Without these, a server that has vanished keeps us waiting for many minutes.
DEFAULTS: dict[str, Any] = {
    "application_name": "liteproc",
    "connect_timeout": 5,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "tcp_user_timeout": 15_000,
}


class Address:
    """Where a database is. Only `conninfo` holds the password."""

    def __init__(self, url: str) -> None:
        given = _parse(url)
        user, host, port, name = (given.get(part, "") for part in ("user", "host", "port", "dbname"))
        # A stray @, / or ? moves part of the password into one of these, which messages repeat.
        spilt = re.search("[@=]", host + name) or re.search(r"[^\d,]", port)
        if not given or spilt or "password=" in user + given.get("password", ""):
            raise InputError(
                "The PostgreSQL URL is malformed (it is not shown, as it may hold a password). Write "
                "postgresql://user:password@host:port/database, with any @ / ? % or space in a part "
                "percent-encoded."
            )
        self.location = f"postgresql://{user and user + '@'}{host}{port and ':' + port}/{name}"
        self.conninfo = make_conninfo(**DEFAULTS | given)
        self.away_since: float | None = None  # Shared by all links, so that an outage is waited out once.

    def trouble(self, error: BaseException) -> StoreError:
        return StoreError(f"{self.location}: {' '.join(str(error).split())}")


def _parse(url: str) -> dict[str, Any]:
    try:
        return conninfo_to_dict(url) | {"client_encoding": "utf8"}
    except psycopg.Error, UnicodeError:  # Their messages quote the URL.
        return {}


class Link:
    def __init__(
        self, address: Address, patience_s: float, greet: Callable[[Connection], object] | None = None
    ) -> None:
        self.lock = threading.RLock()
        self.patience_s = patience_s
        self._address = address
        self._greet = greet
        self._connection: Connection | None = None

    def do[T](self, work: Callable[[Connection], T], patient: bool = True) -> T:
        """Do it, and again after an outage or a deadlock: so it must be safe to repeat."""
        address, since = self._address, None
        with self.lock:
            while True:
                try:
                    self._connection = self._connection or self._connect()
                    result, address.away_since = work(self._connection), None
                    return result
                except psycopg.Error as error:
                    first, since = since is None, since or address.away_since or time.monotonic()
                    if self._connection and self._connection.closed:
                        self._connection = None
                        if first:  # It may have broken long ago, which says nothing about the server now.
                            continue
                    if not self._connection:
                        address.away_since = since
                    passing = not self._connection or isinstance(error, psycopg.errors.DeadlockDetected)
                    if not (passing and patient) or time.monotonic() >= since + self.patience_s:
                        raise address.trouble(error) from error
                time.sleep(0.1)

    def execute(self, sql: str, *values: Any) -> Rows:
        return self.do(lambda connection: execute(connection, sql, *values))

    def probe(self) -> None:
        """Raise StoreError unless the database answers now."""
        self.do(lambda connection: connection.execute("SELECT"), patient=False)

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        """Several changes as one, durable at its end. An outage in the middle is a StoreError."""
        with self.lock:
            self.execute("SELECT")
            assert self._connection
            try:
                with self._connection.transaction():
                    self._connection.execute(BY_INDEX.replace("SET", "SET LOCAL"))
                    yield self._connection
                    self._connection.execute("SET LOCAL synchronous_commit = on")
            except psycopg.Error as error:
                raise self._address.trouble(error) from error

    def close(self) -> None:
        with self.lock:
            if self._connection:
                self._connection.close()
            self._connection = None

    def _connect(self) -> Connection:
        connection = psycopg.connect(
            self._address.conninfo, autocommit=True, cursor_factory=psycopg.RawCursor
        )
        try:
            connection.execute(SETTINGS)
            if self._greet:
                self._greet(connection)
        except BaseException:
            connection.close()
            raise
        return connection


def execute(connection: Connection, sql: str, *values: Any) -> Rows:
    cursor = connection.execute(sql, values)
    return [] if cursor.rownumber is None else cursor.fetchall()


def prepare_schema(connection: Connection) -> int:
    """Create the tables unless they are there, and return their version."""
    exists = "SELECT FROM pg_tables WHERE schemaname = 'liteproc' AND tablename = 'version'"
    if not execute(connection, exists):
        from procrastinate.schema import SchemaManager

        # Taken outside the transaction, which must begin late enough to see what a rival has created.
        execute(connection, "SELECT pg_advisory_lock(hashtext('liteproc'))")
        if not execute(connection, exists):
            with connection.transaction():
                # An administrator may have made it for a role that could not.
                if not execute(connection, "SELECT FROM pg_namespace WHERE nspname = 'liteproc'"):
                    connection.execute("CREATE SCHEMA liteproc")
                for script in SchemaManager.get_schema(), _script("tables.sql"), _script("functions.sql"):
                    connection.execute(script)
        execute(connection, "SELECT pg_advisory_unlock_all()")
    return int(execute(connection, "SELECT number FROM version")[0][0])


def _script(name: str) -> str:
    with open(os.path.join(os.path.dirname(__file__), name), encoding="utf-8") as file:
        return file.read()
