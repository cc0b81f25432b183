"""A course is where a run has been, told so that it can be compared with that of an edited definition.

Tokens are numbered differently after an edit. A visit is not: it is the nth time at a task, for one element.
"""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from liteproc.rules.notes import Note

type Visit = tuple[str, int | None, int]


class Course:
    def __init__(self, of_entity: bool) -> None:
        self._of_entity = of_entity
        self.visits: dict[tuple[int, str], Visit] = {}  # By token and task: an entity's retry reuses tokens.
        self.tokens: dict[Visit, int] = {}
        self.exits: dict[Visit, list[Note]] = {}  # For each visit that has ended, the routes that it took.
        self.taken: set[tuple[str, int | None, str]] = set()  # Task, edge and target.
        self._states: list[str] = []
        self._draft: list[str] = []
        self._counts: Counter[tuple[str, int | None]] = Counter()

    @property
    def path(self) -> list[str]:
        """The tasks that it has entered, or the states of its whole transitions."""
        if self._of_entity:
            return self._states
        return [task for task, element, _ in self.tokens if element is None]

    def follow(self, notes: Iterable[Note]) -> None:
        for note in notes:
            if note.target:
                self.taken.add((note.task, note.edge, note.target))
            if note.token:
                self._follow_token(note)
            elif note.kind == "committed":
                self._states += self._draft
                self._draft = []
            elif self._of_entity:  # A signal was offered to a state.
                self._draft += [note.target] if note.target else []
                self.exits[self._next_visit(note.task, -1)] = [note]

    def _follow_token(self, note: Note) -> None:
        if not (visit := self.visits.get((note.token, note.task))):
            visit = self.visits[note.token, note.task] = self._next_visit(note.task, note.element)
        self.tokens[visit] = note.token
        if note.kind in ("completed", "routed"):
            self.exits.setdefault(visit, []).extend([note] if note.target else [])
        elif note.kind == "failed":
            self._draft = []

    def _next_visit(self, task: str, element: int | None) -> Visit:
        self._counts[task, element] += 1
        return task, element, self._counts[task, element]


def same(one: Any, other: Any) -> bool:
    """Equal as JSON data: 1 is 1.0, but is not true."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(same(value, other[name]) for name, value in one.items())
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(same, one, other, strict=True))
    return bool(one == other) and isinstance(one, bool) == isinstance(other, bool)


def unlike(one: dict[str, Any], other: dict[str, Any]) -> list[str]:
    """The names that are not the same in both."""
    return [n for n in one | other if not (n in one and n in other and same(one[n], other[n]))]
