"""Operators on the 32 bits of an integer."""

from liteproc.pipes.functions import Table
from liteproc.pipes.values import to_int32, to_uint32, wrap_int32

FUNCTIONS: Table = {
    "and": lambda left, right: to_int32(left) & to_int32(right),
    "or": lambda left, right: to_int32(left) | to_int32(right),
    "xor": lambda left, right: to_int32(left) ^ to_int32(right),
    "leftShift": lambda value, bits: wrap_int32(to_int32(value) << to_uint32(bits) % 32),
    "rightShift": lambda value, bits: to_int32(value) >> to_uint32(bits) % 32,
    "unsignedRightShift": lambda value, bits: to_uint32(value) >> to_uint32(bits) % 32,
}
