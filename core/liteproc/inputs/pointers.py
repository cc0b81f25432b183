"""A pointer is the part of a $ref after #: the steps from the top of a document to one value."""

from typing import Any


def pointer_steps(pointer: str) -> list[str]:
    """Split "/a~1b/0" into ["a/b", "0"]."""
    if "%" in pointer:
        from urllib.parse import unquote

        pointer = unquote(pointer)
    return [step.replace("~1", "/").replace("~0", "~") for step in pointer.split("/")[1:]]


def key_in(value: Any, step: str | int) -> str | int | None:
    """Return the key or index that step names in value, if value has it."""
    name = str(step)
    if isinstance(value, dict):
        return name if name in value else None
    if isinstance(value, list) and name.isdecimal() and len(name) < 20 and int(name) < len(value):
        return int(name)
    return None


def local_target(root: Any, ref: Any) -> Any | None:
    """Return the part of a schema that "#/a/b" names, or None if that takes more than following keys."""
    if not isinstance(ref, str) or not (ref == "#" or ref.startswith("#/")):
        return None
    target = root
    for step in pointer_steps(ref[1:]):
        if (key := key_in(target, step)) is None:
            return None
        target = target[key]
        if isinstance(target, dict) and "$id" in target:
            return None  # References below an $id start from there, not from the root.
    return target
