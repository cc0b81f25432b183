"""Measures are the figures that a graph's activities record, grouped by a key into 5-minute buckets.

A *sample* is what one activity of one job recorded. It is a publication on a hidden topic, so it is committed
with the job, exactly once, and is pruned with it. A *facet* is a target with one of its values: colour:red.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from liteproc.errors import EvaluationError, InputError
from liteproc.events import Started
from liteproc.graph import Graph, Value, Variables
from liteproc.inputs.times import duration_ms, iso, moment_ms
from liteproc.inputs.values import show
from liteproc.pipes.numbers import double
from liteproc.pipes.values import MISSING, is_number, to_plain
from liteproc.rules.beginnings import new_run
from liteproc.rules.context import Context
from liteproc.rules.labels import tag_text
from liteproc.rules.state import Token

if TYPE_CHECKING:
    from liteproc.stores.contract import Published, Store

BUCKET_MS = 300_000
MAX_SEGMENTS = 110_000  # A little over a year.


def _median(numbers: list[float]) -> float:
    from statistics import median

    return median(numbers)


_AGGREGATES: dict[str, Callable[[list[float]], float]] = {
    "sum": sum,
    "avg": lambda numbers: sum(numbers) / len(numbers),
    "min": min,
    "max": max,
    "mdn": _median,
}
KINDS = (*_AGGREGATES, "count", "index")


class Target(Struct, frozen=True):
    kind: str
    name: str
    value: Value


class Recorder(Struct, frozen=True):
    """Computes an activity's sample: a key, and a [kind, target, value] for each measure that has a value."""

    key: Value
    targets: tuple[Target, ...]

    def __call__(self, context: Context) -> dict[str, Any]:
        found = []
        for target in self.targets:
            value = target.value(context)
            if target.kind in _AGGREGATES:
                if is_number(value):
                    found.append([target.kind, target.name, value])
            elif value is not MISSING:
                found.append([target.kind, f"{target.name}:{tag_text(value)}", 1])
        key = self.key(context)
        job = context.run.start.key or context.run.id
        return {"key": None if key is MISSING else key, "job": job, "measures": found}


def stats_topic(topic: str) -> str:
    return f"$stats {topic}"


def bucket_of(ms: int) -> int:
    return ms - ms % BUCKET_MS


def at_start(graph: Graph, run_id: str, start: Started) -> Context:
    """A job as it began. Its key is computed from this, and so is the same whenever it is asked for."""
    run = new_run(graph, run_id, start)
    run.draws = -(2**32)  # Apart from the random numbers that the job itself draws.
    return Context(graph, run, Token(0, graph.start))


def has_measures(graph: Graph) -> bool:
    return bool(_recorders(graph))


def measure(
    store: Store,
    graph: Graph,
    *,
    key: str | None = None,
    data: Variables | None = None,
    range: str | None = None,
    start: str | None = None,
    end: str | None = None,
    sparse: bool = False,
    now_ms: int,
) -> dict[str, Any]:
    """Aggregate the samples of a key, or of all keys, in all and bucket by bucket."""
    key, window = _key(graph, key, data, now_ms), _Window(range, start, end, now_ms)
    if not sparse and len(window.buckets) > MAX_SEGMENTS:
        raise InputError(
            f"{len(window.buckets):,} segments are more than the limit of {MAX_SEGMENTS:,}. "
            "Ask for a year or less, or for sparse stats"
        )
    total, tallies = _Tally(), defaultdict[int, _Tally](_Tally)
    for sample in _samples(store, graph, key, window):
        total.add(sample)
        if not sparse:
            tallies[bucket_of(sample.at)].add(sample)
    answer = {"key": key, "granularity": "5m", "range": window.range, "end": window.end, **total.figures()}
    if not sparse:
        empty = _Tally()
        answer["segments"] = [
            {"time": _time(at), **tallies.get(at, empty).figures()} for at in window.buckets
        ]
    return answer


def ids(
    store: Store,
    graph: Graph,
    *,
    key: str | None = None,
    data: Variables | None = None,
    facets: Sequence[str] = (),
    range: str | None = None,
    start: str | None = None,
    end: str | None = None,
    sparse: bool = False,
    now_ms: int,
) -> dict[str, Any]:
    """List the jobs under these facets of `index` measures, or under all, in the buckets that have any."""
    key, window = _key(graph, key, data, now_ms), _Window(range, start, end, now_ms)
    listed: dict[int, dict[str, list[str]]] = {}
    counts = Counter(dict.fromkeys(facets, 0))
    for sample in _samples(store, graph, key, window):
        for kind, facet, _ in sample.data["measures"]:
            if kind == "index" and (not facets or facet in counts):
                counts[facet] += 1
                listed.setdefault(bucket_of(sample.at), {}).setdefault(facet, []).append(sample.data["job"])
    names = list(dict.fromkeys(facets)) or sorted(counts)
    answer: dict[str, Any] = {
        "key": key,
        "facets": names,
        "granularity": "5m",
        "range": window.range,
        "start": window.start,
        "counts": [{"facet": facet, "count": counts[facet]} for facet in names],
    }
    if not sparse:
        answer["segments"] = [_ids_segment(_time(at), listed[at].items()) for at in sorted(listed)]
    return answer


def _ids_segment(time: str, listed: Iterable[tuple[str, list[str]]]) -> dict[str, Any]:
    measures = [
        {"type": "ids", "target": facet, "time": time, "count": len(jobs), "ids": jobs}
        for facet, jobs in sorted(listed)
    ]
    return {"time": time, "measures": measures}


class _Window:
    """The buckets that a query covers. It ends now and spans an hour, unless it says otherwise."""

    def __init__(self, span: str | None, start: str | None, end: str | None, now_ms: int) -> None:
        if span and start and end:
            raise InputError("range, start and end were all given. Give two of them")
        span_ms = duration_ms(span or "1h")
        first = moment_ms(start, now_ms) if start else None
        last = first + span_ms if span and first is not None else moment_ms(end or "now", now_ms)
        first = last - span_ms if first is None else first
        if first > last:
            raise InputError(f"the start, {iso(first)}, is after the end, {iso(last)}")
        self.buckets = range(bucket_of(first), bucket_of(last) + BUCKET_MS, BUCKET_MS)
        self.range = span or (f"{(last - first) // 60_000}m" if start else "1h")
        self.start, self.end = start or iso(first), end or iso(last)


class _Tally:
    def __init__(self) -> None:
        self._jobs: set[str] = set()
        self._counts = Counter[str]()
        self._numbers = defaultdict[tuple[str, str], list[float]](list)

    def add(self, sample: Published) -> None:
        self._jobs.add(sample.run)
        for kind, target, value in sample.data["measures"]:
            if kind == "count":
                self._counts[target] += 1
            elif kind in _AGGREGATES:
                self._numbers[target, kind].append(double(value))

    def figures(self) -> dict[str, Any]:
        values = {(facet, "count"): count for facet, count in self._counts.items()}
        for (target, kind), numbers in self._numbers.items():
            values[target, kind] = to_plain(_AGGREGATES[kind](numbers))
        measures = [
            {"target": target, "type": kind, "value": value}
            for (target, kind), value in sorted(values.items())
        ]
        return {"count": len(self._jobs), "measures": measures}


def _recorders(graph: Graph) -> list[Recorder]:
    """Those of the trigger first."""
    nodes = sorted(graph.nodes.values(), key=lambda node: node.name != graph.start)
    return [each.data for node in nodes for each in node.publishes if isinstance(each.data, Recorder)]


def _key(graph: Graph, key: str | None, data: Variables | None, now_ms: int) -> str | None:
    if not (recorders := _recorders(graph)):
        raise InputError(f'{show(graph.key)} records no measures. Give an activity "stats" with "measures"')
    if data is None:
        return key
    if key is not None:
        raise InputError("both a key and sample data were given. Give one of them")
    start = Started(now_ms, graph.key, graph.version, graph.definition, data, digest="", nonce="", today="")
    try:
        found: str = recorders[0].key(at_start(graph, "", start))
    except EvaluationError as error:
        raise InputError(f"the sample data gives no key: {error}") from None
    if not isinstance(found, str):
        raise InputError("the sample data gives no key. Add the fields that stats.key reads, or give the key")
    return found


def _samples(store: Store, graph: Graph, key: str | None, window: _Window) -> Iterator[Published]:
    samples = store.published(stats_topic(graph.key), between=(window.buckets.start, window.buckets.stop - 1))
    return (sample for sample in samples if key is None or sample.data["key"] == key)


def _time(bucket: int) -> str:
    return f"{iso(bucket)[:-8]}Z"
