"""What keeps a pipe from exhausting memory or time.

A value's *size* is one for each character and ITEM for each entry of a list or object. A part that appears
twice counts twice, as it would in JSON. One evaluation has an *allowance* for all the results it computes.
A function whose result can be far larger than its arguments checks the size before it builds anything.
"""

from typing import Any

from liteproc.errors import EvaluationError

ITEM = 16
MAX_SIZE = 32_000_000
MAX_DEPTH = 200
ALLOWANCE = 4 * MAX_SIZE
TOO_DEEP = f"the value is nested more than {MAX_DEPTH} levels deep"


def check_size(size: float) -> None:
    if size > MAX_SIZE:
        raise EvaluationError(
            f"the value is over the limit of {MAX_SIZE:,} characters or {MAX_SIZE // ITEM:,} items"
        )


def check_items(count: int) -> None:
    check_size(count * ITEM)


def measure(value: Any) -> int:
    """Return the value's size, giving up as soon as it proves too large or too deep."""
    size = 0
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        below: list[Any] = []
        for item in level:
            if isinstance(item, str):
                size += len(item)
            elif isinstance(item, list):
                size += ITEM * len(item)
                check_size(size)
                below += item
            elif isinstance(item, dict):
                size += ITEM * len(item) + sum(map(len, item))
                check_size(size)
                below += item.values()
        if not below:
            check_size(size)
            return size
        level = below
    raise EvaluationError(TOO_DEEP)


class Allowance:
    """What one evaluation may still compute, over all its pipes and rows."""

    left = ALLOWANCE

    def spend(self, result: Any) -> None:
        self.left -= measure(result)
        if self.left < 0:
            raise EvaluationError(
                f"the results add up to over the limit of {ALLOWANCE:,} characters "
                f"or {ALLOWANCE // ITEM:,} items"
            )
