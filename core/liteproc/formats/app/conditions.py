"""Conditions decide which transitions fire, and which signals wake a hook.

A *match* is a list of entries, each comparing `actual` with `expected` by JavaScript's ===.
"""

from collections.abc import Callable, Iterator
from typing import Any

from liteproc.formats.app.parts import Part
from liteproc.formats.app.roots import Roots, constant, job_id
from liteproc.graph import Edge, Value, WaitFor
from liteproc.inputs.values import clip, show
from liteproc.pipes import MISSING, strictly_equal
from liteproc.rules.context import Context
from liteproc.rules.labels import correlation, tag_text

_NOTHING = constant(MISSING)
_CHANGING = {"{@date.now}", "{@math.random}", "{@symbol.date}"}
_FIXED_METADATA = {"jid", "key", "tpc", "app", "vrs", "jc", "ts", "pj", "pa"}


class _Match:
    def __init__(self, roots: Roots, conditions: Part, here: str, expect: Callable[[Part], Value]) -> None:
        self._roots, self._here = roots, here
        self.needs_all = conditions["gate"].text != "or"
        self.entries = entries = conditions["match"].elements()
        self._pairs = [
            (
                roots.operand(each["actual"], here),
                expect(each["expected"]) if "expected" in each else _NOTHING,
            )
            for each in entries
        ]
        comparisons = [f"{_spell(each['actual'])} == {_spell(each['expected'])}" for each in entries]
        self.text = (" and " if self.needs_all else " or ").join(comparisons) or tag_text(self.needs_all)

    def test(self, context: Context) -> bool:
        for actual, expected in self._pairs:
            if strictly_equal(actual(context), expected(context)) is not self.needs_all:
                return not self.needs_all
        return self.needs_all

    def explain(self, context: Context) -> dict[str, Any]:
        """Only references are read: running a pipe again could draw another random number."""
        cells = (cell for entry in self.entries for cell in _cells(entry["actual"]) if cell.steps)
        read = {_spell(cell): self._roots.value(cell, self._here)(context) for cell in cells}
        return {name: value for name, value in read.items() if value is not MISSING}


class _Transition(_Match):
    def __init__(self, roots: Roots, conditions: Part, here: str) -> None:
        super().__init__(roots, conditions, here, lambda expected: constant(expected.value))
        self._code = conditions["code"].text or "200"
        if self.needs_all and not self.entries:
            self.text = f"code == {self._code}"
        elif self._code != "200":
            self.text = f"code == {self._code} and {self.text if self.needs_all else f'({self.text})'}"

    def test(self, context: Context) -> bool:
        return str(context.token.code) == self._code and super().test(context)

    def explain(self, context: Context) -> dict[str, Any]:
        return {"code": context.token.code} | super().explain(context)


class _SameId:
    text = "$self.hook.data.id == $job.metadata.jid"

    def test(self, context: Context) -> bool:
        return "id" in context.signal and tag_text(context.signal["id"]) == job_id(context)

    def explain(self, context: Context) -> dict[str, Any]:
        return {"$job.metadata.jid": job_id(context)}


def transition(roots: Roots, rule: Part, here: str) -> Edge:
    if not rule["conditions"]:
        return Edge(rule["to"].text)
    when = _Transition(roots, rule["conditions"], here)
    label = when.text.replace(f"{here}.output.data.", "").replace(".output.data.", ".")
    return Edge(rule["to"].text, when, label=clip(label.replace(" == true", "")))


def hook(roots: Roots, topic: str, rule: Part, finished: set[str]) -> WaitFor:
    """Compile a hook's rule. `finished` names the activities that are sure to be over before it waits."""
    here = rule["to"].text
    held = roots.activities[here]["hook"]
    payload = (held["schema"] or held).schema()
    if not rule["conditions"]:
        found_by = _correlation([(["id"], job_id)])
        return WaitFor(constant(topic), when=_SameId(), payload=payload, correlation=found_by)
    when = _Match(roots, rule["conditions"], here, lambda expected: roots.operand(expected, here))
    needed = when.entries if when.needs_all or len(when.entries) == 1 else []
    candidates = [
        (path, entry[other])
        for entry in needed
        for side, other in (("actual", "expected"), ("expected", "actual"))
        if (path := _signal_path(entry[side], here))
        and other in entry
        and all(_is_settled(cell, roots, finished) for cell in _cells(entry[other]))
    ]
    # What is read from the job tells jobs apart better than a literal that they all share.
    candidates.sort(key=lambda pair: not any(cell.steps for cell in _cells(pair[1])))
    found_by = _correlation([(path, roots.operand(wanted, here)) for path, wanted in candidates])
    return WaitFor(constant(topic), when=when, payload=payload, correlation=found_by)


def _correlation(candidates: list[tuple[list[str], Value]]) -> Value:
    """Label a waiting job with the first field of the signal whose value it knows."""

    def label(context: Context) -> str:
        for path, wanted in candidates:
            if (value := wanted(context)) is None or isinstance(value, str | int | float):
                return correlation(path, value)
        return ""

    return label


def _signal_path(side: Part, here: str) -> list[str]:
    """The field of the signal that one side of an entry is, if it is one. A length or a letter is none."""
    root, path = side.steps[:3], side.steps[3:]
    is_field = root in (["$self", "hook", "data"], [here, "hook", "data"])
    return path if is_field and not any(step == "length" or step.isdigit() for step in path) else []


def _is_settled(cell: Part, roots: Roots, finished: set[str]) -> bool:
    """Whether a cell keeps its value for as long as a hook waits."""
    match cell.steps:
        case []:
            return cell.text not in _CHANGING
        case ["$job", "metadata", field, *_]:
            return field in _FIXED_METADATA
        case ["$job", "data", field, *_]:
            return finished >= {
                name for name, part in roots.activities.items() if field in part["job"]["maps"]
            }
        case ["$app", *_] | ["app", "settings", *_]:
            return True
    return cell.steps[0] in finished


def _cells(part: Part) -> Iterator[Part]:
    if isinstance(part.value, dict | list):
        for child in (*part.members().values(), *part.elements()):
            yield from _cells(child)
    else:
        yield part


def _spell(part: Part, arguments: str = "") -> str:
    """Spell a value for reading, with a pipe as nested calls: number.lt(a1.output.data.price, 100)."""
    if part.is_function:
        return f"{part.text[2:-1]}({clip(arguments, 400)})"
    if "@pipe" not in part:
        return clip(".".join(part.steps), 400) or show(part.value)
    values, branches = [arguments], list[str]()
    for row in part["@pipe"].elements():
        if cells := row.elements():
            values, branches = [_spell(cells[0], ", ".join(branches or values)), *map(_spell, cells[1:])], []
        else:
            branches.append(_spell(row, ", ".join(values)))
    return branches[-1] if branches else values[0]
