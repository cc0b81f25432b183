"""The intake claims runs for errands and for mail, and first brings each up to date."""

from collections import deque
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from liteproc.driving import overlaps
from liteproc.driving.errands import Errand, Outcome
from liteproc.driving.held import Held
from liteproc.driving.ledger import Ledger
from liteproc.errors import Error, InputError, JournalDamaged, NotFound, RunOwned
from liteproc.events import (
    Admitted,
    Called,
    Cancelled,
    Failure,
    Mail,
    Recovered,
    Resumed,
    Returned,
    Started,
    Suspended,
)
from liteproc.graph import Command, Graph
from liteproc.identity import random_id
from liteproc.rules.beginnings import new_run, overlap_key
from liteproc.rules.resumption import check_resume, has_effect
from liteproc.rules.state import Run
from liteproc.stores.contract import Head
from liteproc.work.attempt import idempotency_key

if TYPE_CHECKING:
    from liteproc.engine import Engine


class Visit(Struct, gc=False):
    """Everything that one run is wanted for."""

    id: str
    errands: list[Errand]
    callers: list[Held]
    mail: list[Mail] = []
    head: Head | None = None


class Intake:
    def __init__(self, engine: Engine, ledger: Ledger, follows_children: bool) -> None:
        self._engine = engine
        self._store = engine.store
        self._ledger = ledger
        self._follows_children = follows_children
        self.elsewhere: list[Visit] = []  # Children that another process has for now.
        self.suspects: deque[Visit] = (
            deque()
        )  # Claimed, and to be run alone: each may have killed its runner.

    def admit(self, errands: list[Errand], knocks: dict[str, list[Held]]) -> None:
        visits = {run_id: Visit(run_id, [], callers) for run_id, callers in knocks.items()}
        for errand in errands:
            if visit := visits.get(errand.id):
                visit.errands.append(errand)
            else:
                visits[errand.id] = Visit(errand.id, [errand], [])
        held = self._ledger.held
        heads = self._store.claim([run_id for run_id in visits if run_id not in held])
        ours = [run_id for run_id in visits if run_id in heads or run_id in held]
        for mail in self._store.pending(ours):
            visits[mail.to].mail.append(mail)
        self._mark_known_mail(errands)
        unused, busy = [], []
        with self._ledger.gathering():
            for run_id, visit in visits.items():
                if run_id in held:
                    self._join(held[run_id], visit)
                elif run_id not in heads:
                    busy.append(visit)
                else:
                    visit.head = heads[run_id]
                    if not self.open(visit):
                        unused.append(run_id)
        if unused:
            self._store.release(unused)
            self._knock_for_late_mail(unused, visits)
        if busy:
            self._leave_to_owners(busy)

    def _mark_known_mail(self, errands: list[Errand]) -> None:
        if carriers := [(errand, (errand.mail.id, errand.id)) for errand in errands if errand.mail]:
            known = self._store.known_mail([pair for _, pair in carriers])
            for errand, pair in carriers:
                errand.repeated = pair in known
                known.add(pair)

    def _knock_for_late_mail(self, ids: list[str], visits: dict[str, Visit]) -> None:
        for mail in self._store.pending(ids):
            if mail not in visits[mail.to].mail:
                self._ledger.knock(mail.to)

    def open(self, visit: Visit, alone: bool = False) -> bool:
        """Say whether the claim is still needed."""
        try:
            if visit.head is None:
                return self._create(visit)
            return self._reopen(visit, visit.head, alone)
        except (InputError, JournalDamaged, RunOwned) as error:
            self._close(visit, error)
            return False

    def _close(self, visit: Visit, error: Error | None = None) -> None:
        self._ledger.excuse(visit.callers)
        for errand in visit.errands or ((None,) if error else ()):
            self._ledger.outcomes.append(Outcome(visit.id, errand, None, visit.head, error))

    def _create(self, visit: Visit) -> bool:
        start, first = _find_start(visit)
        if not start:
            self._bounce(visit, "no longer exists")
            missing = NotFound(f"no run {visit.id} in {self._store.location}")
            self._close(visit, missing if visit.errands else None)
            return False
        graph = self._engine.catalog.load(start.definition)
        self._engine.workshop.check(graph)
        if graph.overlap and not graph.overlap.waits and first:
            held = self._create_or_skip(graph, start, visit)
        else:
            held = self._begin(graph, visit.id, start, visit.callers)
        if first and first.creates:
            held.errands.append(first)
            visit.errands = [errand for errand in visit.errands if errand is not first]
        if visit.mail or visit.errands:
            self._deliver(held, visit)
        return True

    def _begin(self, graph: Graph, run_id: str, start: Started, callers: list[Held]) -> Held:
        held = self._ledger.hold(graph, new_run(graph, run_id, start), [], callers)
        self._ledger.apply(held, start)
        return held

    def _create_or_skip(self, graph: Graph, start: Started, visit: Visit) -> Held:
        key = overlap_key(graph, start) or ""
        self._ledger.write_gathered()  # The key must be taken in the store before its lock is released.
        with overlaps.holder_of(self._engine, key) as holder:
            if not holder or holder.id in self._ledger.held:  # Rows of one batch take turns.
                held = self._begin(graph, visit.id, start, visit.callers)
                if not holder:
                    self._ledger.apply(held, Admitted(start.at))
                return held
        skipped, record = overlaps.skip(self._engine, key, holder), random_id()
        self._store.claim([record])
        held = self._begin(graph, record, replace(start, key=None, batch=None), [])
        self._ledger.apply(held, Cancelled(start.at, str(skipped)))
        raise skipped

    def _bounce(self, visit: Visit, cause: str) -> None:
        """Clear mail that nobody can take, and tell any caller so."""
        for mail in visit.mail:
            if isinstance(mail.event, Called):
                caller, failure = mail.event.caller, Failure(f"the child run {visit.id} {cause}", 500)
                returned = Returned(self._engine.clock(), caller.token, visit.id, failure=failure)
                self._store.post([Mail(f"{mail.id}.bounced", caller.run, caller.process, returned)])
                self._ledger.knock(caller.run)
            self._store.discard(mail)

    def _reopen(self, visit: Visit, head: Head, alone: bool) -> bool:
        if head.damage:
            raise JournalDamaged(head.damage)
        for caller in visit.callers:
            self._ledger.knock(caller.run.id)  # Another owner of the child may have written to it just now.
        visit.errands = [errand for errand in visit.errands if self._fits(errand, head)]
        if head.pruned:
            self._bounce(visit, "was pruned")
        if head.pruned or not (visit.mail or (not head.final and (visit.errands or visit.callers))):
            self._close(visit)
            return False
        graph, run = self._engine.histories.take(head)
        if run.status == "running" and run.deaths > 0 and not alone:
            self.suspects.append(visit)
            return True
        resume = next((errand.resume for errand in visit.errands if errand.resume), None)
        resume = resume if resume and has_effect(run, resume) else None
        was, graph = graph, self._graph_to_go_on(graph, run, resume, visit)
        held = self._ledger.hold(graph, run, [], visit.callers)
        self._ledger.set_timer(held)
        if run.status == "running":
            self._end_orphans(was, run)
            self._ledger.apply(held, Recovered(self._engine.clock(), resume))
        elif resume:
            self._ledger.apply(held, resume)
        self._deliver(held, visit)
        for token in run.tokens.values():
            if token.phase == "calling" and token.child:
                self._ledger.knock(token.child.id, held)
        return True

    def _graph_to_go_on(self, graph: Graph, run: Run, resume: Resumed | None, visit: Visit) -> Graph:
        """Raise, with nothing changed, if the run cannot go on as asked."""
        if resume:
            graph = self._engine.catalog.load(resume.definition) if resume.definition else graph
            check_resume(graph, run, resume)
        stops = (
            errand.mail and isinstance(errand.mail.event, Cancelled | Suspended) for errand in visit.errands
        )
        if not (run.final or any(stops)):
            self._engine.workshop.check(graph)
        if resume and run.overlap and graph.overlap and not (graph.overlap.waits or run.admitted):
            with overlaps.holder_of(self._engine, run.overlap) as holder:
                if holder and holder.id not in self._ledger.held:
                    raise overlaps.skip(self._engine, run.overlap, holder)
        return graph

    def _end_orphans(self, graph: Graph, run: Run) -> None:
        nodes = (
            (token, graph.nodes[token.node]) for token in run.tokens.values() if token.phase == "working"
        )
        outside = [token for token, node in nodes if isinstance(node.action, Command) or node.timeout_ms]
        self._engine.workshop.kill_orphans([idempotency_key(run.start.nonce, token.id) for token in outside])

    def _fits(self, errand: Errand, other: Head | Started) -> bool:
        """Whether the errand may go to this existing run. If not, it gets its outcome here."""
        error = None
        if start := errand.creates:
            errand.repeated = True
            error = self._engine.key_conflict(errand.id, start, other)
        elif errand.mail and not errand.repeated and isinstance(other, Head) and other.final:
            error = InputError(f"run {errand.id} has ended: it is {other.status}")
        if error:
            self._ledger.outcomes.append(Outcome(errand.id, errand, error=error))
        return not error

    def _join(self, held: Held, visit: Visit) -> None:
        for caller in visit.callers:
            if _descends(caller, held):
                self._ledger.excuse([caller])
            else:
                held.parents.append(caller)
        self._ledger.touched[held] = None
        self._deliver(held, visit)

    def _deliver(self, held: Held, visit: Visit) -> None:
        for mail in visit.mail:
            self._ledger.apply(held, mail.event, mail)
        for errand in visit.errands:
            if errand.creates and not self._fits(errand, held.run.start):
                continue
            held.errands.append(errand)
            if errand.mail and not errand.repeated:
                self._ledger.apply(held, errand.mail.event, errand.mail)

    def _leave_to_owners(self, visits: list[Visit]) -> None:
        heads = self._store.heads([visit.id for visit in visits if visit.errands])
        mail = []
        for visit in visits:
            head = heads.get(visit.id)
            for errand in visit.errands:
                if head and not self._fits(errand, head):
                    continue
                error = None if errand.mail or (head and head.final) else RunOwned.of(visit.id)
                self._ledger.outcomes.append(Outcome(visit.id, errand, None, head, error))
                if errand.mail and not errand.repeated:
                    mail.append(errand.mail)
            if visit.callers and self._follows_children:
                self.elsewhere.append(visit)
            else:
                self._ledger.excuse(visit.callers)
        if mail:
            self._store.post(mail)
            for each in mail:
                self._ledger.knock(each.to)  # The owner may have left before it could see this.

    def look_up(self) -> None:
        """Take the mail that has come for held runs, and try again for children that were elsewhere."""
        held = self._ledger.held
        for mail in self._store.pending(list(held)) if held else ():
            self._ledger.apply(held[mail.to], mail.event, mail)
        while self.elsewhere:
            visit = self.elsewhere.pop()
            self._ledger.knocks.setdefault(visit.id, []).extend(visit.callers)

    def turn_away(self) -> None:
        """Let go of the suspects, unopened."""
        self._store.release([visit.id for visit in self.suspects])
        while self.suspects:
            self._close(self.suspects.pop())


def _find_start(visit: Visit) -> tuple[Started | None, Errand | None]:
    """What would create the run, and the errand that brings it, if one does."""
    for mail in visit.mail:
        if mail.creates:
            return mail.creates, None
    for errand in visit.errands:
        if start := errand.mail.creates if errand.mail else errand.creates:
            return start, errand
    return None, None


def _descends(held: Held, ancestor: Held) -> bool:
    return held is ancestor or any(_descends(parent, ancestor) for parent in held.parents)
