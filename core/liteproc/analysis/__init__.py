"""What can be told about a graph without running it. Nothing here recurses along a path, however long."""

from collections.abc import Iterable

from msgspec import Struct

from liteproc.errors import Place, suggest

MAX_COMPARISONS = 50_000


class Finding(Struct, frozen=True):
    """A fault that does not know its file yet."""

    place: Place
    message: str
    warning: bool = False


class Suggester:
    """Suggests names until that gets costly, as it does for thousands of faults among thousands of names."""

    def __init__(self, known: Iterable[str]) -> None:
        self._known = list(known)
        self._hints: dict[str, str] = {}

    def hint(self, name: str) -> str:
        if name not in self._hints and len(self._hints) * len(self._known) < MAX_COMPARISONS:
            self._hints[name] = suggest(name, self._known)
        return self._hints.get(name, "")

    def closest(self, name: str) -> str:
        """The name that the hint quotes, or nothing."""
        return self.hint(name).partition('"')[2].rpartition('"')[0]
