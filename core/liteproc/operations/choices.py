"""Which task a person means, among those of a run and its children. It is never a guess."""

from collections.abc import Callable, Iterator

from liteproc.engine import Engine
from liteproc.errors import InputError, RunOwned
from liteproc.events import Doubt
from liteproc.graph import Graph, UserTask
from liteproc.rules.state import Run, Token

MAX_LISTED = 20

type Choice = tuple[Graph, Run, Token]


def open_question(engine: Engine, run_id: str, task: str | None) -> Choice | None:
    def is_open(graph: Graph, _: Run, token: Token) -> bool:
        return token.phase == "waiting" and isinstance(graph.nodes[token.node].action, UserTask)

    return _only(engine, run_id, task, is_open, "wait for an answer")


def open_doubt(engine: Engine, run_id: str, task: str | None) -> Doubt:
    def is_open(_: Graph, run: Run, token: Token) -> bool:
        return token.began and (token.phase == "doubtful" or not engine.store.owned([run.id]))

    if engine.store.owned([run_id]):
        raise RunOwned.of(run_id)
    if not (choice := _only(engine, run_id, task, is_open, "are in doubt")):
        lack = f'"{task}" is not' if task else "no task is"
        raise InputError(f"{lack} in doubt. See what the run waits for: liteproc show {run_id}")
    _, run, token = choice
    return Doubt(run.id, run.visit_name(token))


def is_named(wanted: str | None, task: str, visit: str) -> bool:
    return wanted is None or wanted.casefold() in (task.casefold(), visit.casefold())


def _only(
    engine: Engine, run_id: str, task: str | None, is_open: Callable[[Graph, Run, Token], bool], state: str
) -> Choice | None:
    found = [
        (graph, run, token)
        for graph, run in _family(engine, run_id)
        for token in run.tokens.values()
        if is_open(graph, run, token) and is_named(task, token.node, run.visit_name(token))
    ]
    if len(found) > 1:
        names = (
            run.visit_name(token) + (f" of run {run.id}" if run.id != run_id else "")
            for _, run, token in found[:MAX_LISTED]
        )
        raise InputError(f"several tasks {state}. Choose one with --task: {', '.join(names)}")
    return found[0] if found else None


def _family(engine: Engine, run_id: str) -> Iterator[tuple[Graph, Run]]:
    ids = [run_id]
    for each in ids:
        graph, run = engine.histories.read(each)
        yield graph, run
        children = [token.child.id for token in run.tokens.values() if token.child]
        ids += [
            child for child, head in engine.store.heads(children).items() if not (head.final or child in ids)
        ]
