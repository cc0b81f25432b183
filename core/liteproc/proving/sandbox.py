"""A sandbox is the real engine with its world replaced: a disk in memory, a clock that is set, and mocks.

It does one piece of work at a time, on the caller's thread, so that a scenario always takes the same course.
"""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from functools import cached_property, partial

from msgspec import Struct
from msgspec.structs import astuple, replace

from liteproc.catalog import Catalog
from liteproc.driving.crew import Crew, Done
from liteproc.driving.pace import Pace, TaskId
from liteproc.engine import Engine
from liteproc.errors import EvaluationError, InputError
from liteproc.events import Completed, Failed, Started
from liteproc.expressions import Template
from liteproc.graph import Graph, Handler, Variables
from liteproc.histories import Histories
from liteproc.identity import derived_id
from liteproc.inputs.times import iso
from liteproc.proving.scenarios import Fields, Scenario, TaskName
from liteproc.rules.context import Context
from liteproc.rules.notes import Note
from liteproc.rules.state import Run
from liteproc.stores.contract import Record
from liteproc.stores.files import FileStore
from liteproc.stores.files.memory import MemoryDisk
from liteproc.task import Task
from liteproc.work.attempt import Attempt, Logbook, Manner, Outcome, Progress, Ticket
from liteproc.work.handlers import find_handler
from liteproc.work.secrets import HIDDEN, NO_MASK
from liteproc.work.workshop import Workshop

MAX_COMMITS = 20_000

type Occasion = tuple[TaskName, str | None, str, int]  # With its run's key and input, and its element.
type Places = dict[tuple[Occasion, int], int]  # Which reply of its list the nth result there is.


class Crash(BaseException):
    """The runner has died."""


class Stuck(Exception):
    """The scenario cannot go on."""


class Work(Struct):
    occasion: Occasion
    first: Outcome | None = None  # None if the crash came in the middle of it.
    second: Outcome | None = None  # Of its repeat.


class Theatre(Struct):
    """What all plays of all scenarios share."""

    catalog: Catalog
    definitions: dict[str, bytes]
    scratch: str


def open_theatre(folders: list[str], scratch: str) -> Theatre:
    definitions: dict[str, bytes] = {}
    return Theatre(Catalog(folders, _Store(MemoryDisk(), definitions, lambda _: None)), definitions, scratch)


class World:
    """All that outlives a crash of the runner."""

    def __init__(self, scenario: Scenario, places: Places, crash_at: int | None) -> None:
        """The plays of a scenario share `places`, so that a crash cannot swap the replies of a list."""
        self.scenario = scenario
        self.disk = MemoryDisk()
        self.now = scenario.now_ms
        self.commits = 0
        self.lost: list[Work] = []  # Done, but the crash took the result.
        self.doubted: list[TaskName] = []  # Left by the crash for a person to settle.
        self._crash_at = crash_at
        self._dead = False
        self._places = places
        self._asked = Counter(occasion[0] for occasion, _ in places)
        self._results: Counter[Occasion] = Counter()
        self._unstored: dict[tuple[str, int], Work] = {}  # By run and token.

    def before_commit(self, record: Record) -> None:
        if self.commits == self._crash_at:
            self._crash_at, self._dead, self.lost = None, True, list(self._unstored.values())
        if self._dead:
            raise Crash
        if self.commits >= MAX_COMMITS:
            raise Stuck(f"it has not come to rest after {MAX_COMMITS:,} commits. Does a loop never end?")
        self.commits += 1
        if isinstance(event := record.event, Completed | Failed):
            self._results[self._unstored.pop((record.run, event.token)).occasion] += 1

    def revive(self) -> None:
        self._dead, self._unstored = False, {}

    def watch_recovery(self, run: Run, note: Note) -> None:
        if note.kind == "doubtful":
            self.doubted.append((run.start.process, note.task))

    def do(self, occasion: Occasion, act: Callable[[Attempt], Outcome], attempt: Attempt) -> Outcome:
        earlier = self._repeated(occasion)
        work = self._unstored[attempt.ticket.run, attempt.ticket.token] = Work(occasion)
        outcome = act(attempt)
        if self._dead:  # It came as the handler reported progress, and was taken for a failure of that.
            raise Crash
        work.first = outcome
        if earlier:
            earlier.second = outcome
        return outcome

    def reply(self, occasion: Occasion, replies: list[Fields]) -> Fields:
        asking = occasion, self._results[occasion]
        if asking not in self._places:
            self._places[asking] = self._asked[occasion[0]]
            self._asked[occasion[0]] += 1
        reply = replies[min(self._places[asking], len(replies) - 1)]
        return reply.get("again", reply) if self._repeated(occasion) else reply

    def _repeated(self, occasion: Occasion) -> Work | None:
        return next((work for work in self.lost if work.occasion == occasion and not work.second), None)


class Sandbox(Engine):
    def __init__(self, theatre: Theatre, world: World) -> None:
        store = _Store(world.disk, theatre.definitions, world.before_commit)
        super().__init__(theatre.catalog.folders, store=store, clock=lambda: world.now)
        self.catalog = theatre.catalog
        self.histories = Histories(store, theatre.catalog)
        self._world = world

    @cached_property
    def workshop(self) -> Workshop:
        return _MockWorkshop(self._world)

    @cached_property
    def crew(self) -> Crew:
        return _OneHand()

    @cached_property
    def pace(self) -> Pace:
        return _Unpaced()

    def new_start(
        self, graph: Graph, given: Variables, key: str | None = None, batch: str | None = None
    ) -> Started:
        start = super().new_start(graph, given, key, batch)
        nonce = derived_id(self._world.scenario.name, graph.key, key)
        return replace(start, nonce=nonce, today=iso(start.at)[:10])


class _Store(FileStore):
    def __init__(
        self, disk: MemoryDisk, definitions: dict[str, bytes], guard: Callable[[Record], None]
    ) -> None:
        super().__init__("/sandbox", disk)
        self._definitions = definitions
        self._before_commit = guard

    def keep_definition(self, digest: str, content: bytes) -> None:
        self._definitions[digest] = content

    def definition(self, digest: str) -> bytes | None:
        return self._definitions.get(digest)

    def commit_all(self, process: str, records: Sequence[Record]) -> None:
        for record in records:  # One at a time, since a crash may tear a write between any two.
            self._before_commit(record)
            super().commit_all(process, [record])


class _Unpaced(Pace):
    def take_turn(self, task: TaskId, per_second: float) -> bool:
        return True


class _OneHand(Crew):
    def start(self, attempt: Attempt, done: Done) -> None:
        done(attempt.run())


class _Inline(Attempt):
    manner: Manner = "function"

    def __init__(self, ticket: Ticket, logbook: Logbook, work: Callable[[Attempt], Outcome]) -> None:
        super().__init__(ticket, logbook, NO_MASK)
        self._work = work

    def work(self) -> Outcome:
        return self._work(self)


class _MockWorkshop(Workshop):
    def __init__(self, world: World) -> None:
        super().__init__(lambda *_: None, lambda: world.now)
        self._world = world

    def check(self, graph: Graph) -> None:
        """A handler is only wanted once its task really runs."""

    def kill_orphans(self, keys: Collection[str]) -> None:
        """A crash here leaves none."""

    def prepare(
        self, context: Context, progress: Progress, task_class: Callable[..., Task] = Task
    ) -> Attempt:
        world, graph, token, start = self._world, context.graph, context.token, context.run.start
        task = graph.key, token.node
        occasion = task, start.key, start.digest, token.index
        ticket = Ticket(graph.key, context.run.id, token.node, token.id, token.attempt, "", None)
        if replies := world.scenario.mocks.get(task):
            play = partial(_mock, context, world.reply(occasion, replies))
            return _Inline(ticket, self._logbook, partial(world.do, occasion, play))
        _check_real(world.scenario, graph, token.node)
        real = super().prepare(context, progress, task_class)
        return _Inline(ticket, self._logbook, partial(world.do, occasion, lambda _: real.run()))


def _check_real(scenario: Scenario, graph: Graph, task: str) -> None:
    name = task if graph.key == scenario.graph.key else f"{graph.key}/{task}"
    if scenario.real is not None and (graph.key, task) not in scenario.real:
        raise Stuck(f'it came to "{name}", which has no mock. Add one under mocks, or name it under real')
    if isinstance(action := graph.nodes[task].action, Handler):
        try:
            find_handler(action.name, graph.folder)
        except InputError as error:
            raise Stuck(f'"{name}" cannot really run: {error}') from None


def _mock(context: Context, reply: Fields, attempt: Attempt) -> Completed | Failed:
    try:
        _render_request(context)
    except EvaluationError as error:
        return attempt.failed(str(error), retry=False)
    if "fails" not in reply:
        return attempt.completed(reply.get("returns"), reply.get("code", 200))
    code = reply.get("code")
    kinds = ("TimeoutError",) if code == "timeout" else ()
    return attempt.failed(
        reply["fails"], code, kinds=kinds, retry=reply.get("retry", True), answered=not kinds
    )


def _render_request(context: Context) -> None:
    """A mock must not hide a template that has no value for this data."""
    action = context.graph.nodes[context.token.node].action
    context.secrets = dict.fromkeys(context.graph.secrets, HIDDEN)
    context.local  # noqa: B018
    for field in astuple(action) if action else ():
        if isinstance(field, Template):
            field.render(context)
