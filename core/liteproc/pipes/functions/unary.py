"""Operators with one operand."""

from liteproc.pipes.functions import Table
from liteproc.pipes.values import to_int32, to_number, truthy

FUNCTIONS: Table = {
    "not": lambda value: not truthy(value),
    "positive": to_number,
    "negative": lambda value: -to_number(value),
    "bitwise_not": lambda value: ~to_int32(value),
}
