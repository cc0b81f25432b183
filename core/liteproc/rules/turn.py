"""A turn is one event being applied to a run. It collects what the runner is to do about it."""

from typing import Any

from msgspec import Struct

from liteproc.events import Event, Mail, Publication, Signalled, Started
from liteproc.graph import Graph, Publishes, Variables
from liteproc.rules.context import Context
from liteproc.rules.notes import Kind, Note
from liteproc.rules.state import Run, Scope, Token, often_changed

_ENDINGS = "completed", "retrying", "failed"


class Asides(Struct, gc=False):
    """What a turn asks for besides work. Most have none, and so make none of these lists."""

    stop: list[int] = []
    sent: list[Mail] = []
    published: list[Publication] = []
    ignored: list[Signalled] = []


@often_changed
class Turn(Struct, gc=False, eq=False):
    graph: Graph
    run: Run
    notes: list[Note] | None
    explains: bool = True  # Whether a route's note has the values that decided it, which is costly.
    about: Token | None = None  # Whose result the event is,
    duration_ms: int = 0  # and how long that work took.
    work: list[Token] = []  # To start, once the turn is on disk.
    rarely: Asides | None = None

    @property
    def asides(self) -> Asides:
        self.rarely = asides = self.rarely or Asides()
        return asides

    def context(self, token: Token | None = None) -> Context:
        return Context(self.graph, self.run, token or Token(0, self.graph.start))

    def enter(self, node: str, scope: int = 0, parent: int | None = None, index: int = 0) -> Token:
        """Begin a new visit."""
        run = self.run
        run.visits = number = run.visits + 1
        run.tokens[number] = token = Token(number, node, scope, parent, index, run.now)
        run.ready.append(number)
        return token

    def enter_apart(
        self, node: str, variables: Variables, parent: int | None = None, index: int = 0
    ) -> Token:
        """Begin a visit with variables of its own."""
        token = self.enter(node, self.run.visits + 1, parent, index)
        self.run.scopes[token.scope] = Scope(variables)
        return token

    def ready(self, token: Token) -> None:
        self.run.timers.pop(token.id, None)
        token.phase = "ready"
        self.run.ready.append(token.id)

    def stop_waiting(self, token: Token) -> None:
        run = self.run
        run.timers.pop(token.id, None)
        run.deadlines.pop(token.id, None)
        run.labels.pop(token.id, None)

    def drop(self, token: Token) -> None:
        """Forget a token and all below it."""
        for child in self.children(token):
            self.drop(child)
        self.stop_waiting(token)
        del self.run.tokens[token.id]
        if token.scope and self.graph.flow != "signal":
            del self.run.scopes[token.scope]

    def children(self, token: Token) -> list[Token]:
        if not (token.fork and token.fork.open):
            return []
        return [other for other in self.run.tokens.values() if other.parent == token.id]

    def send(self, to: str, process: str, event: Event, creates: Started | None = None) -> None:
        number = f"{self.run.start.nonce}.{self.run.seq}.{len(self.asides.sent)}"
        self.asides.sent.append(Mail(number, to, process, event, creates))

    def publish(self, topics: tuple[Publishes, ...], context: Context) -> None:
        self.asides.published += [Publication(each.topic(context), each.data(context)) for each in topics]

    def ignore(self, signal: Signalled, task: str) -> None:
        self.asides.ignored.append(signal)
        if self.notes is not None:
            self.notes.append(Note("ignored", self.run.now, task, signal=signal))

    def note(self, kind: Kind, token: Token, **details: Any) -> None:
        if self.notes is None:
            return
        duration_ms = None
        if kind in _ENDINGS:
            duration_ms = self.duration_ms if token is self.about else self.run.now - token.entered
        element = token.index if token.role == "element" else None
        now, visit = self.run.now, self.run.visit_name(token)
        note = Note(kind, now, token.node, token.id, token.attempt, element, duration_ms, visit, **details)
        self.notes.append(note)
