"""An errand is what a driver is asked to do with one run. An outcome is how the run stood when it let go."""

from collections.abc import Callable, Iterator
from typing import Any, Literal

from msgspec import Struct

from liteproc.errors import Error
from liteproc.events import Mail, Resumed, Started
from liteproc.rules.state import Run
from liteproc.stores.contract import Head

type Fate = Literal["taken", "ignored", "kept", "queued", "repeated"]
"""Of a signal. Kept is for a task that does not wait yet. Queued is behind another owner, or a failure."""


class Errand(Struct, gc=False):
    """With only an id, the run takes its mail, fires its due timers and recovers from a crash."""

    id: str
    creates: Started | None = None  # If the run exists, it must have been started like this.
    resume: Resumed | None = None  # For a run that exists.
    mail: Mail | None = None
    label: Any = None  # For whoever gets the outcome.
    repeated: bool = False  # Set if the run existed, or the mail was known.


class Outcome(Struct, gc=False):
    """All that it says is on disk."""

    id: str
    errand: Errand | None  # None for a run that was driven because another called or signalled it.
    run: Run | None = None
    head: Head | None = None  # In place of a run that was not opened.
    error: Error | None = None
    moved: bool = False
    fate: Fate = "queued"

    @property
    def signal_fate(self) -> Fate:
        return "repeated" if self.errand and self.errand.repeated else self.fate


type Errands = Iterator[Errand | None]
"""None means that there is no errand for now, but that more may come."""

type Report = Callable[[Outcome], None]
