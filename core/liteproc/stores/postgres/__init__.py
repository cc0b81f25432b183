"""Runs kept in PostgreSQL, for workers on many machines. It needs the `postgres` extra."""

from liteproc.errors import InputError

try:
    from liteproc.stores.postgres.store import PostgresStore
except ImportError as error:
    raise InputError(
        f"PostgreSQL needs packages that are not installed ({error}). Run: pip install 'liteproc[postgres]'"
    ) from error

__all__ = ["PostgresStore"]
