"""How runs are named. An id that follows from a key lets a lock on the id stand for a lock on the key."""

from _blake2 import blake2b  # hashlib's own, without its 2 ms of loading OpenSSL.
from os import urandom
from typing import Any

from msgspec import json

from liteproc.errors import InputError
from liteproc.graph import Graph

__all__ = ["blake2b", "derived_id", "digest", "keyed_id", "random_id"]

MAX_KEY_LENGTH = 1_000

_sorted_json = json.Encoder(order="sorted").encode


def derived_id(*parts: object) -> str:
    return blake2b(_sorted_json(parts), digest_size=10).hexdigest()


def keyed_id(graph: Graph, key: str) -> str:
    if not 0 < len(key) <= MAX_KEY_LENGTH:
        raise InputError(f"a key has 1 to {MAX_KEY_LENGTH:,} characters, but this one has {len(key):,}")
    return derived_id(graph.key_space or graph.key, key)


def digest(value: Any) -> str:
    """The same for equal data, whatever the order of its keys."""
    return blake2b(_sorted_json(value), digest_size=12).hexdigest()


def random_id() -> str:
    return urandom(10).hex()
