"""Labels are the tags by which a run is found in the store's index without being opened."""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import json

from liteproc.events import Tag

ASSIGNEE = "$assignee"
OVERLAP = "$overlap"


def tag_text(value: Any) -> str:
    """Spell a value so that equal ones read alike, 1 and 1.0 included."""
    if isinstance(value, str):
        return value
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return json.encode(value, order="sorted").decode()


def correlation(path: Sequence[str | int], value: Any) -> str:
    """Say that a run waits only for signals that hold this value at this path."""
    return f"{'.'.join(map(str, path))}={tag_text(value)}"


def hook_label(topic: str, wanted: str = "") -> Tag:
    return f"$hook {topic}", wanted


def hook_labels(topic: str, data: dict[str, Any]) -> tuple[Tag, ...]:
    """The label of every run that could be waiting for this signal."""
    return hook_label(topic), *(hook_label(topic, wanted) for wanted in _correlations((), data))


def _correlations(path: tuple[str | int, ...], value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for step, part in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _correlations((*path, step), part)
    else:
        yield correlation(path, value)
