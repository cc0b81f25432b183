"""Salvaging makes a process fit its schema by taking out what does not, so that the rest can be checked.

Everything that stays keeps its place. Stand-ins fill the gaps, and nothing is ever run with them.
"""

import marshal
from functools import reduce
from operator import getitem
from typing import Any

from liteproc.errors import Place, spell_place
from liteproc.formats.process.fields import SCHEMA
from liteproc.formats.process.outline import Fields
from liteproc.graph import END
from liteproc.inputs.schemas import Schema

_FORMAT = Schema(SCHEMA)
_TASK_LISTS = "serviceTasks", "parallel"
_STAND_INS: dict[str, Fields] = {
    "cases": {"when": True, "next": END},
    "onError": {"next": END},
    "http": {"url": "?"},
    "waitFor": {"signal": "?"},
    "retry": {"attempts": 1},
    "forEach": {"in": "null"},
    "output": {"json": True},
}


def salvage(process: Any) -> tuple[Fields | None, list[tuple[Place, str]]]:
    """Return a copy that fits, or None if no tasks are left, with the original's mismatches."""
    mismatches = left = _FORMAT.mismatches(process)
    if not isinstance(process, dict):
        return None, mismatches
    process = marshal.loads(marshal.dumps(process, 2))  # Version 2 keeps no aliases.
    while left:
        for place in sorted({place for place, _ in left}, key=len, reverse=True):
            _mend(process, place)
        if "serviceTasks" not in process:
            return None, mismatches
        left = _FORMAT.mismatches(process)
    return process, mismatches


def _mend(process: Any, place: Place) -> None:
    if not place:
        process.setdefault("key", "?")
        return
    parent = reduce(getitem, place[:-1], process)
    value, stand_in = parent[place[-1]], _stand_in(place)
    if isinstance(value, dict) and isinstance(stand_in, dict) and stand_in.keys() - value.keys():
        parent[place[-1]] = stand_in | value
    elif isinstance(parent, list):
        parent[int(place[-1])] = stand_in
    else:
        del parent[place[-1]]


def _stand_in(place: Place) -> Fields | str:
    field = next(step for step in reversed(place) if isinstance(step, str))
    if field in _TASK_LISTS:
        return {"name": spell_place(place)}
    return dict(_STAND_INS[field]) if field in _STAND_INS else "?"
