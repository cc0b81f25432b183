"""The workshop turns a token at a Handler, Command or Http node into an attempt, for the driver to run."""

from collections.abc import Callable, Collection
from contextlib import ExitStack
from functools import cache, cached_property, lru_cache
from typing import TYPE_CHECKING

from liteproc.errors import Error
from liteproc.graph import Command, Graph, Handler, Http
from liteproc.rules.context import Context
from liteproc.stores.contract import LogEntry
from liteproc.task import Task
from liteproc.work.attempt import Attempt, Logbook, Manner, Progress, Refusal, Ticket
from liteproc.work.calls import Call
from liteproc.work.handlers import Function, find_handler
from liteproc.work.secrets import NO_MASK, Mask, database_credentials, read_secrets
from liteproc.work.task_log import hide_from_strays, start_routing, stop_routing

if TYPE_CHECKING:
    from liteproc.work.isolation import Pool
    from liteproc.work.web import Client


class Workshop:
    """`log` and each `progress` are called on any thread, and must not raise."""

    def __init__(self, log: Callable[[str, LogEntry], None], clock: Callable[[], int]) -> None:
        self._logbook = Logbook(log, clock)
        self._closing = ExitStack()
        self._closing.callback(stop_routing, self)
        start_routing(self)

    def check(self, graph: Graph) -> None:
        """Raise unless every handler that a run could need is there."""
        _check(graph)

    def prepare(
        self, context: Context, progress: Progress, task_class: Callable[..., Task] = Task
    ) -> Attempt:
        """Take all that the work needs from the context. A user's fault gives an attempt that fails."""
        graph, run, token = context.graph, context.run, context.token
        node = graph.nodes[token.node]
        ticket = Ticket(
            graph.key, run.id, token.node, token.id, token.attempt, run.start.nonce, node.timeout_ms
        )
        mask = NO_MASK
        secrets: dict[str, str] = {}
        try:
            context.secrets = secrets
            if graph.secrets:
                # An alert must go out even when a missing secret is what it reports.
                secrets |= read_secrets(graph, required=token.role != "alert")
                hide_from_strays(mask := Mask(secrets.values()))
            if type(action := node.action) is not Handler:
                return self._prepare_other(action, context, ticket, mask)
            handler, manner = _resolve(action.name, graph.folder)
            variables = context.variables if token.input is None else token.input
            givens = variables, context.local if node.local else {}, secrets
            if node.timeout_ms is None:
                return Call(ticket, self._logbook, mask, handler, manner, task_class, givens, progress)
            from liteproc.work.isolation import IsolatedCall, Job

            job = Job(ticket, action.name, graph.folder, task_class, givens)
            return IsolatedCall(job, self._logbook, mask, self._pool, progress)
        except Error as error:
            return Refusal(ticket, self._logbook, mask, str(error))
        finally:
            context.secrets = None

    def kill_orphans(self, keys: Collection[str]) -> None:
        """End whatever a dead runner's attempts with these idempotency keys left running."""
        if keys:
            from liteproc.work.families import end_families

            end_families(keys)

    def close(self) -> None:
        self._closing.close()

    def _prepare_other(self, action: object, context: Context, ticket: Ticket, mask: Mask) -> Attempt:
        if isinstance(action, Command):
            from liteproc.work.commands import CommandAttempt

            if inherited := database_credentials():
                mask = Mask([*inherited, *(context.secrets or {}).values()])
            return CommandAttempt(ticket, self._logbook, mask, action, context)
        from liteproc.work.web import HttpAttempt

        assert isinstance(action, Http), "the rules do all other actions"
        return HttpAttempt(ticket, self._logbook, mask, action, context, self._client)

    @cached_property
    def _pool(self) -> Pool:
        from liteproc.work.isolation import Pool

        self._closing.callback((pool := Pool()).close)
        return pool

    @cached_property
    def _client(self) -> Client:
        from liteproc.work.web import Client

        self._closing.callback((client := Client()).close)
        return client


@lru_cache(maxsize=256)
def _check(graph: Graph) -> None:
    for member in graph.family():
        for node in member.nodes.values():
            if isinstance(node.action, Handler):
                find_handler(node.action.name, member.folder)


@cache
def _resolve(name: str, folder: str) -> tuple[Function, Manner]:
    from inspect import iscoroutinefunction

    handler = find_handler(name, folder)
    is_async = iscoroutinefunction(handler) or iscoroutinefunction(type(handler).__call__)
    return handler, "coroutine" if is_async else "function"
