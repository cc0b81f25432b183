"""Values that are awkward or impossible to write in a cell."""

from math import inf, nan

from liteproc.pipes.functions import Reading, Table
from liteproc.pipes.values import MISSING, Date

FUNCTIONS: Table = {
    "null": lambda: None,
    "undefined": lambda: MISSING,
    "whitespace": lambda: " ",
    "object": lambda: {},  # noqa: PIE807 (only a Python function has parameters to count)
    "array": lambda: [],  # noqa: PIE807
    "posInfinity": lambda: inf,
    "negInfinity": lambda: -inf,
    "NaN": lambda: nan,
    "date": Reading(lambda context: Date(float(context.now))),
}
