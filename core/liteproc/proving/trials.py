"""A trial plays scenarios, and reports on each of them and on the branches that none took."""

from collections.abc import Iterator, Sequence
from functools import partial
from os.path import realpath
from tempfile import TemporaryDirectory

from msgspec import Struct

from liteproc.graph import Graph, Node
from liteproc.proving import crashes
from liteproc.proving.crashes import Crashes
from liteproc.proving.plays import Play, Route
from liteproc.proving.sandbox import Theatre, open_theatre
from liteproc.proving.scenarios import Scenario, find_files, load


class Verdict(Struct):
    process: str
    scenario: str
    file: str
    ok: bool
    faults: list[str]
    crashes: Crashes | None = None


class Branch(Struct, frozen=True):
    process: str
    task: str
    target: str
    when: str  # Its condition or event, or "on failure".


class Tested(Struct):
    ok: bool
    scenarios: list[Verdict]
    branches: int
    untaken: list[Branch]


def try_scenarios(folders: list[str], names: Sequence[str], crash_everywhere: bool) -> Tested:
    taken: set[Route] = set()
    with TemporaryDirectory(prefix="liteproc-test-") as scratch:
        theatre = open_theatre(folders, realpath(scratch))
        scenarios = load(theatre.catalog, find_files(theatre.catalog, names), theatre.scratch)
        verdicts = [_judge(theatre, scenario, taken, crash_everywhere) for scenario in scenarios]
    graphs = {graph.key: graph for scenario in scenarios for graph in scenario.graph.family()}
    branches = dict(branch for graph in graphs.values() for branch in _branches(graph))
    untaken = [branch for route, branch in branches.items() if route not in taken]
    return Tested(all(verdict.ok for verdict in verdicts), verdicts, len(branches), untaken)


def _judge(theatre: Theatre, scenario: Scenario, taken: set[Route], crash_everywhere: bool) -> Verdict:
    play = partial(Play, theatre, scenario, {})
    ending = (calm := play()).perform()
    taken |= ending.routes
    faults = list(map(str, ending.faults))
    verdict = Verdict(scenario.graph.key, scenario.name, scenario.file, not faults, faults)
    if crash_everywhere and verdict.ok:
        verdict.crashes = crashes.crash_everywhere(play, ending, calm.world)
        verdict.ok = not verdict.crashes.changes
    return verdict


def _branches(graph: Graph) -> Iterator[tuple[Route, Branch]]:
    for node in graph.nodes.values():
        if graph.machine or any(edge.when for edge in node.edges):
            for number, edge in enumerate(node.edges):
                when = edge.when.text if edge.when else edge.label if graph.machine else "otherwise"
                when = "always" if graph.flow == "all" and not edge.when else when
                yield (
                    (graph.key, node.name, number, edge.target),
                    Branch(graph.key, node.name, edge.target, when),
                )
        for target in _failure_targets(node):
            yield (graph.key, node.name, None, target), Branch(graph.key, node.name, target, "on failure")


def _failure_targets(node: Node) -> list[str]:
    on_timeout = None if node.for_each else getattr(node.action, "on_timeout", None)
    return [route.target for route in node.on_error] + ([on_timeout] if on_timeout else [])
