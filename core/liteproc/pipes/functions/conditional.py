"""Choices and comparisons."""

from operator import ge, gt, le, lt

from liteproc.pipes.functions import Table
from liteproc.pipes.values import loosely_equal, ordering, strictly_equal, truthy

FUNCTIONS: Table = {
    "ternary": lambda condition, then, otherwise: then if truthy(condition) else otherwise,
    "equality": loosely_equal,
    "strict_equality": strictly_equal,
    "greater_than": ordering(gt),
    "less_than": ordering(lt),
    "greater_than_or_equal": ordering(ge),
    "less_than_or_equal": ordering(le),
}
