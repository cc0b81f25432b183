"""Compiles one graph of an app: each activity becomes a node, and each transition an edge."""

from typing import Any

from liteproc.errors import EvaluationError, InputError
from liteproc.formats.app import conditions
from liteproc.formats.app.parts import App, Part, kind_of, topic_of
from liteproc.formats.app.roots import Roots, constant
from liteproc.graph import Call, ForEach, Graph, Handler, Node, Publishes, Retry, Sleep, Value
from liteproc.inputs.times import MAX_DURATION_MS, duration_ms
from liteproc.inputs.values import show
from liteproc.measures import Recorder, Target, stats_topic
from liteproc.pipes import MISSING
from liteproc.rules.context import Context
from liteproc.rules.labels import tag_text


def compile_graph(app: App, graph: Part) -> Graph | None:
    activities = graph["activities"].members()
    if not activities:
        return None
    trigger = max(activities, key=lambda name: kind_of(activities[name]) == "trigger")
    roots = Roots(app, graph, activities, trigger)
    nodes = _Nodes(roots, graph)
    expire = graph["expire"].number
    return Graph(
        key=roots.topic,
        version=app.version,
        description=_description(graph) or _description(activities[trigger]),
        flow="all",
        start=trigger,
        nodes={name: nodes.compile(name, activity) for name, activity in activities.items()},
        input_schema=graph["input"]["schema"].schema(),
        output_schema=graph["output"]["schema"].schema(),
        run_key=_job_id(roots, activities[trigger]["stats"]["id"]),
        key_space=app.id,
        publishes=(Publishes(constant(topic), roots.result()),) if (topic := graph["publishes"].text) else (),
        keep_ms=None if expire is None or expire < 0 else round(min(expire * 1000, MAX_DURATION_MS)),
    )


class _Nodes:
    def __init__(self, roots: Roots, graph: Part) -> None:
        self._roots = roots
        self._transitions = graph["transitions"]
        self._hooks = {
            rule["to"].text: (topic, rule)
            for topic, rules in graph["hooks"].members().items()
            for rule in rules.elements()[:1]
        }
        self._parents: dict[str, set[str]] = {}
        for source, rules in self._transitions.members().items():
            for rule in rules.elements():
                self._parents.setdefault(rule["to"].text, set()).add(source)

    def compile(self, name: str, activity: Part) -> Node:
        roots = self._roots
        edges = [conditions.transition(roots, rule, name) for rule in self._transitions[name].elements()]
        fields = self._particular(name, activity)
        return Node(
            name=name,
            description=_description(activity),
            place=activity.place,
            edges=tuple(edge for edge in edges if edge.target in roots.activities),
            merge=roots.job_maps(activity["job"]["maps"], name),
            publishes=fields.pop("publishes", ()) + _measures(roots, activity["stats"], name),
            **fields,
        )

    def _particular(self, name: str, activity: Part) -> dict[str, Any]:
        """The fields of a node that depend on the activity's type."""
        roots, topic = self._roots, topic_of(activity).text
        own: dict[str, Any]
        match kind_of(activity):
            case "activity" if name in self._hooks:
                return {"action": conditions.hook(roots, *self._hooks[name], self._finished_before(name))}
            case "activity" if activity["sleep"]:
                return {"action": Sleep(_sleep_ms(roots, activity["sleep"], name))}
            case "worker":
                own = {"action": Handler(topic) if topic else None, "retries": _retries(activity["retry"])}
            case "await":
                own = {"action": Call(topic) if topic else None}
            case "iterate":
                width = int(activity["concurrency"].number or 1)
                loop = ForEach(roots.value(activity["items"], name), concurrency=width, collect="results")
                own = {"action": Call(topic) if topic else None, "for_each": loop}
            case "emit":
                emitted = Publishes(constant(topic), lambda context: context.token.input)
                return _input(roots, activity["input"], name) | {"publishes": (emitted,)}
            case _:
                return {}
        schema = activity["output"]["schema"].schema()
        return own | _input(roots, activity["input"], name) | {"output_schema": schema}

    def _finished_before(self, name: str) -> set[str]:
        """Of several parents only one need have run, so the line of ancestors ends there."""
        finished = {self._roots.trigger}
        while len(parents := self._parents.get(name, set())) == 1 and not parents <= finished:
            (name,) = parents
            finished.add(name)
        return finished


def _description(part: Part) -> str:
    return part["title"].text or part["description"].text


def _input(roots: Roots, part: Part, here: str) -> dict[str, Any]:
    maps = part["maps"]
    if "@pipe" in maps:
        maps.fault("input maps must be an object that names each value to send")
    return {
        "input": roots.value(maps, here) if maps else constant({}),
        "input_schema": part["schema"].schema(),
    }


def _retries(retry: Part) -> tuple[Retry, ...]:
    return tuple(
        Retry(1 + int(count.number or 0), delay_ms=10, backoff=10, max_delay_ms=10_000, on=frozenset({code}))
        for code, policy in retry.members().items()
        for count in policy.elements()[:1]
    )


def _described(value: Any) -> str:
    return "missing" if value is MISSING else show(value)


def _job_id(roots: Roots, part: Part) -> Value | None:
    if not part:
        return None
    value = roots.value(part, roots.trigger)

    def job_id(context: Context) -> str:
        if (found := value(context)) == "" or not isinstance(found, str | int | float):
            raise EvaluationError(f"{part.text or 'its pipe'} is {_described(found)}. Give text or a number")
        return tag_text(found)

    return job_id


def _sleep_ms(roots: Roots, part: Part, here: str) -> Value:
    seconds = roots.value(part, here)
    if part.text and not part.steps and not part.is_function:
        try:
            duration_ms(part.value)
        except InputError as error:
            part.fault(str(error))

    def sleep_ms(context: Context) -> int:
        found = seconds(context)
        try:  # A time that was computed from a moment already past is no time at all.
            return duration_ms(max(found, 0) if type(found) in (int, float) else found)
        except InputError:
            raise EvaluationError(f"sleep is {_described(found)}, and not seconds up to 100 years") from None

    return sleep_ms


def _measures(roots: Roots, stats: Part, here: str) -> tuple[Publishes, ...]:
    targets = tuple(_target(roots, measure, here) for measure in stats["measures"].elements())
    if not targets and not stats["key"]:
        return ()
    key = roots.text(stats["key"], here) if stats["key"] and here != roots.trigger else roots.key
    return (Publishes(constant(stats_topic(roots.topic)), Recorder(key, targets)),)


def _target(roots: Roots, measure: Part, here: str) -> Target:
    target = measure["target"]
    if target.text and not target.steps:
        target.fault(f"a target is a reference, such as {{{here}.output.data.price}}")
    path = target.text[1:-1]
    name = (path.partition(".data.")[2] or path).replace(".", "/")
    return Target(measure["measure"].text, name, roots.value(target, here))
