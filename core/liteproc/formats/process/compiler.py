"""Turns a process that fits its schema into a graph. It checks nothing and parses no expression."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from liteproc import graph
from liteproc.errors import EvaluationError, InputError
from liteproc.expressions import Expression, Template, as_text
from liteproc.formats.process.outline import ON_FAILURE, Fields, Outline, Step
from liteproc.graph import Action, Edge, ErrorRoute, ForEach, Graph, Node, Retry, Value
from liteproc.inputs.times import duration_ms, per_second

if TYPE_CHECKING:
    from liteproc.inputs.schemas import Schema
    from liteproc.rules.context import Context

BASH = ("bash", "-euo", "pipefail", "-c")
ELEMENT = "item"

type Resolve = Callable[[str], str]


def graph_of(process: Fields, outline: Outline | None = None) -> Graph:
    outline = outline or Outline(process)
    compiled = Graph(
        key=process["key"],
        version=version_of(process),
        description=process.get("description") or process.get("name", ""),
        start=outline.start,
        nodes={step.name: _node(step, outline.resolve) for step in outline.steps},
        input_schema=_given(_schema, process, "inputSchema"),
        secrets={name: _secret(source) for name, source in process.get("secrets", {}).items()},
        overlap=_given(_overlap, process, "overlap"),
        on_failure=ON_FAILURE if "onFailure" in process else None,
    )
    compiled.max_steps = int(process.get("maxSteps", compiled.max_steps))
    return compiled


def version_of(process: Fields) -> int | str:
    """1, 1.0 and "1" are one version."""
    text = str(process.get("version", 1))
    whole = text.removesuffix(".0")
    return int(whole) if whole.isdecimal() and len(whole) < 19 else text


def expression_of(text: str | bool) -> Expression:
    """Braces around a whole expression are a habit from templates, and would otherwise make a nested list."""
    text = as_text(text).strip()
    if text.startswith("{{") and text.endswith("}}") and "}" not in text[:-2]:
        text = text[2:-2].strip()
    return Expression(text)


def _given[T](make: Callable[[Any], T], fields: Fields, name: str) -> T | None:
    return make(fields[name]) if name in fields else None


def _node(step: Step, resolve: Resolve) -> Node:
    task = step.fields
    gateway = task.get("exclusiveGateway", {})
    return Node(
        name=step.name,
        action=_action(step, resolve),
        edges=() if step.lane is None else _edges(step, resolve),
        gateway=_gateway_name(gateway) if gateway else "",
        description=task.get("description", ""),
        place=step.place,
        owner=step.owner,
        mandatory=tuple(task.get("mandatoryVariables", ())),
        local={name: Template(value) for name, value in step.local.items()},
        input=_given(_value, task, "input"),
        outputs=tuple(task.get("outputs", ())),
        retries=_retries(task),
        timeout_ms=_given(duration_ms, task, "timeout"),
        on_error=_routes(task.get("onError", []), resolve),
        compensation=step.compensation,
        ask_on_crash=task.get("onCrash") == "ask",
        for_each=_given(_for_each, task, "forEach"),
        rate_per_second=_given(per_second, task, "rateLimit"),
    )


def _gateway_name(gateway: Fields) -> str:
    return gateway.get("name") or as_text(gateway.get("expression", "cases"))


def _edges(step: Step, resolve: Resolve) -> tuple[Edge, ...]:
    match gateway := step.fields.get("exclusiveGateway", {}):
        case {"cases": cases}:
            edges = [
                Edge(resolve(case["next"]), expression_of(case["when"]), label=as_text(case["when"]))
                for case in cases
            ]
            if "default" in gateway:
                edges.append(Edge(resolve(gateway["default"]), label="default"))
            return tuple(edges)
        case {"expression": text, "onTrue": yes, "onFalse": no}:
            return Edge(resolve(yes), expression_of(text), label="true"), Edge(resolve(no), label="false")
    return (Edge(resolve(step.fields.get("nextTask", step.sequel))),)


def _action(step: Step, resolve: Resolve) -> Action | None:
    match task := step.fields:
        case {"handler": name}:
            return graph.Handler(name)
        case {"command": argv}:
            return _command([as_text(argument) for argument in argv], task)
        case {"shell": script}:
            return _command([*BASH, script.replace("{{", "{{ '{{' }}")], task)
        case {"http": http}:
            parts = (_given(Template, http, part) for part in ("method", "headers", "query", "json"))
            method, headers, query, json = parts
            return graph.Http(Template(http["url"]), method, headers, query, json, *_output(task))
        case {"set": values}:
            return graph.Assign(Template(values))
        case {"parallel": _}:
            return graph.Parallel(step.branches)
        case {"call": process}:
            return graph.Call(process, _output(task)[0])
        case {"userTask": user}:
            prompt, assignee = _given(Template, user, "prompt"), _given(Template, user, "assignee")
            return graph.UserTask(prompt, assignee, _given(_schema, user, "form"), *_deadline(user, resolve))
        case {"waitFor": wait}:
            name = as_text(wait["signal"]) if Template(wait["signal"]).constant else None
            return graph.WaitFor(_text(wait["signal"]), *_deadline(wait, resolve), name=name)
        case {"sleep": duration}:
            return graph.Sleep(_duration(duration))
    return None


def _command(argv: list[str], task: Fields) -> graph.Command:
    env, cwd, stdin = (_given(Template, task, part) for part in ("env", "cwd", "stdin"))
    return graph.Command(Template(argv), env, cwd, stdin, *_output(task))


def _output(task: Fields) -> tuple[str | None, bool]:
    """The name to keep the output under, and whether to merge it instead."""
    output = task.get("output")
    return (None, True) if isinstance(output, dict) else (output, False)


def _deadline(wait: Fields, resolve: Resolve) -> tuple[Value | None, str | None]:
    return _given(_duration, wait, "deadline"), _given(resolve, wait, "onTimeout")


def _retries(task: Fields) -> tuple[Retry, ...]:
    if retry := task.get("retry"):
        policy = Retry(
            attempts=int(retry["attempts"]),
            delay_ms=duration_ms(retry.get("delay", 0)),
            backoff=retry.get("backoff", 1),
            max_delay_ms=_given(duration_ms, retry, "maxDelay"),
            jitter=0.5 if retry.get("jitter") is True else float(retry.get("jitter", 0)),
            on=_codes(retry.get("on", [])),
        )
        return (policy,)
    return (Retry(int(task["noOfRetries"]) + 1),) if task.get("noOfRetries") else ()


def _routes(routes: str | list[Fields], resolve: Resolve) -> tuple[ErrorRoute, ...]:
    if isinstance(routes, str):
        return (ErrorRoute(resolve(routes)),)
    return tuple(ErrorRoute(resolve(route["next"]), _codes(route.get("code", []))) for route in routes)


def _codes(codes: Any) -> frozenset[str]:
    return frozenset(map(as_text, codes if isinstance(codes, list) else [codes]))


def _for_each(loop: Fields) -> ForEach:
    items = expression_of(loop["in"]).evaluate
    return ForEach(items, loop.get("as", ELEMENT), int(loop.get("concurrency", 1)), loop.get("collect"))


def _secret(source: Fields) -> graph.Secret:
    return graph.Secret(source.get("env"), source.get("file"))


def _overlap(overlap: Fields) -> graph.Overlap:
    return graph.Overlap(_text(overlap.get("key", "")), overlap.get("policy") == "wait")


def _schema(source: Any) -> Schema:
    from liteproc.inputs.schemas import Schema

    return Schema(source)


def _value(source: Any) -> Value:
    return Template(source).render


def _text(source: str) -> Value:
    template = Template(source)

    def text(context: Context) -> str:
        if (value := template.render(context)) is None:
            raise EvaluationError(f"{source} is null, where text is needed.")
        return as_text(value)

    return text


def _duration(source: str | float) -> Value:
    template = Template(source)

    def milliseconds(context: Context) -> int:
        try:
            return duration_ms(template.render(context))
        except InputError as error:
            raise EvaluationError(f"in {source}: {error}.") from None

    return milliseconds
