"""The faults that compiling does not meet: in an app's shape, its names and how its activities connect.

What the original engine passes over is only a warning here, so that its apps run unchanged.
"""

from graphlib import CycleError, TopologicalSorter

from liteproc.errors import suggest
from liteproc.formats.app.parts import App, Part, kind_of, topic_of
from liteproc.formats.app.shape import SCHEMA
from liteproc.inputs.schemas import Schema
from liteproc.inputs.values import either, show

_SENDERS = ["worker", "await", "emit", "iterate"]
_ONLY_FOR = {
    "sleep": ["activity"],
    "hook": ["activity"],
    "retry": ["worker"],
    "items": ["iterate"],
    "concurrency": ["iterate"],
}


def check_app(app: App) -> None:
    for place, message in Schema(SCHEMA).mismatches(app.root.value):
        app.report(place, message, warning=message.startswith("unknown field"))
    if not app.graphs:
        app.root["app"].fault('the app has no graphs. List them under "graphs"')
    topics: set[str] = set()
    for graph in app.graphs:
        if (topic := graph["subscribes"].text) and topic in topics:
            graph["subscribes"].fault(f"another graph subscribes to {show(topic)}. Give each its own topic")
        topics.add(topic)
        _check_public(graph["publishes"])
        activities = graph["activities"].members()
        for name, activity in activities.items():
            _check_activity(name, activity, topic)
        _check_hooks(graph["hooks"], activities)
        _check_flow(graph, activities, _check_transitions(graph["transitions"], activities))


def _check_public(topic: Part) -> None:
    if topic.text.startswith("$"):
        topic.fault("topics that start with $ are liteproc's own. Choose another")


def _check_activity(name: str, activity: Part, topic: str) -> None:
    kind = kind_of(activity)
    if (home := activity.app.homes[name]) != topic:
        activity.fault(f"the graph {show(home)} has an activity {show(name)} too. Ids are unique in an app")
    if kind in _SENDERS and not topic_of(activity):
        activity.fault(f'this {kind} needs a "topic"')
    if kind == "iterate" and not activity["items"]:
        activity.fault('this iterate needs "items": a reference or a pipe that gives a list')
    if kind == "emit":
        _check_public(topic_of(activity))
    if kind != "trigger" and activity["stats"]["id"]:
        activity["stats"]["id"].warn("ignored: only a trigger gives the job its id")
    for field, kinds in _ONLY_FOR.items():
        if activity[field] and kind not in kinds:
            activity[field].warn(f"ignored unless the type is {either(kinds)}")


def _is_known(name: str, where: Part, activities: dict[str, Part]) -> bool:
    if name and name not in activities:
        where.fault(f"no activity {show(name)} in this graph.{suggest(name, activities)}")
    return name in activities


def _check_hooks(hooks: Part, activities: dict[str, Part]) -> None:
    hooked: set[str] = set()
    for rules in hooks.members().values():
        for rule in rules.elements()[1:]:
            rule.warn("ignored: only a topic's first rule counts")
        for to in (rule["to"] for rule in rules.elements()[:1]):
            if _is_known(to.text, to, activities) and kind_of(activities[to.text]) != "activity":
                to.fault(f"{show(to.text)} cannot wait for a signal. Hook one whose type is activity")
            elif to.text in hooked:
                to.warn(f"{show(to.text)} is hooked twice, and waits only for the last topic")
            hooked.add(to.text)


def _check_transitions(transitions: Part, activities: dict[str, Part]) -> dict[str, dict[str, Part]]:
    """Return where each activity leads, and by which transition."""
    onward: dict[str, dict[str, Part]] = {name: {} for name in activities}
    for source, rules in transitions.members().items():
        known = _is_known(source, rules, activities)
        for rule in rules.elements():
            if _is_known(rule["to"].text, rule["to"], activities) and known:
                onward[source][rule["to"].text] = rule["to"]
            if rule["code"]:
                rule["code"].warn('ignored beside "to". To test the code, put it under "conditions"')
            for entry in rule["conditions"]["match"].elements():
                if entry["expected"].steps or "@pipe" in entry["expected"]:
                    entry["expected"].warn('in a transition this is a literal. Only "actual" is computed')
    return onward


def _check_flow(graph: Part, activities: dict[str, Part], onward: dict[str, dict[str, Part]]) -> None:
    triggers = [name for name, activity in activities.items() if kind_of(activity) == "trigger"]
    if not triggers and graph["activities"]:
        graph["activities"].fault("the graph has no trigger. Give its first activity the type trigger")
    for name in triggers[1:]:
        activities[name].fault(f"a graph has one trigger, and this one has {show(triggers[0])} already")
    try:
        order = list(TopologicalSorter(onward).static_order())
    except CycleError as error:
        cycle = error.args[1][::-1]
        way = " → ".join(map(show, cycle))
        onward[cycle[-2]][cycle[-1]].fault(
            f"this closes a cycle, {way}. To repeat work, use retry or iterate"
        )
        return
    reached = set(triggers)
    for name in reversed(order):
        if name in reached:
            reached.update(onward[name])
        elif triggers:
            activities[name].warn("never runs: no transition leads here from the trigger")
