"""A template is a JSON value whose strings may hold {{ expressions }}. Their results are only data."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from msgspec import Struct

from liteproc.errors import EvaluationError, Place
from liteproc.expressions.evaluator import Names
from liteproc.expressions.expression import Expression
from liteproc.expressions.tokens import QUOTED
from liteproc.expressions.values import as_text, clip

MAX_TEXT_LENGTH = 100_000_000

type Quote = Callable[[str], str]


class Text(Struct, frozen=True):
    """A string, cut into literal parts and expressions. With a fault, the parts are those before it."""

    parts: list[str | Expression]
    fault: str | None = None


type Plan = Text | dict[Any, Plan]
"""Where the expressions are: a container's plan has only the keys or indexes that lead to some."""


class Template:
    __slots__ = ("_plan", "source")

    def __init__(self, value: Any) -> None:
        self.source = value
        self._plan: Plan | None = None

    def __repr__(self) -> str:
        return f"Template({self.source!r})"

    @property
    def constant(self) -> bool:
        return not self._planned()

    def check(self) -> list[tuple[Place, str]]:
        """Every fault that can be found without data, with its place in the source."""
        faults = []
        for place, text in _texts(self._planned(), ()):
            for part in text.parts:
                try:
                    if isinstance(part, Expression):
                        part.check()
                except EvaluationError as error:
                    faults.append((place, str(error)))
            if text.fault:
                faults.append((place, text.fault))
        return faults

    def expressions(self) -> list[tuple[Place, Expression]]:
        texts = _texts(self._planned(), ())
        return [(place, part) for place, text in texts for part in text.parts if isinstance(part, Expression)]

    def render(self, names: Names, quote: Quote | None = None) -> Any:
        """Fill in the expressions. One alone in its string keeps its type; others are spelled and quoted."""
        return _render(self.source, self._planned(), names, quote)

    def _planned(self) -> Plan:
        if self._plan is None:
            self._plan = _plan(self.source)
        return self._plan


def _plan(value: Any) -> Plan:
    if isinstance(value, str) and "{{" in value:
        return _cut(value)
    if isinstance(value, dict | list):
        children = value.items() if isinstance(value, dict) else enumerate(value)
        return {key: plan for key, child in children if (plan := _plan(child))}
    return {}


def _cut(source: str) -> Text:
    parts: list[str | Expression] = []
    position = 0
    while (start := source.find("{{", position)) >= 0:
        end = _closing(source, start + 2)
        if end is None:
            advice = "Close its quotes and braces, or write {{ '{{' }} for the braces themselves."
            return Text(parts, f"{clip(source[start:])} has no closing }}}}. {advice}")
        parts += source[position:start], Expression(source[start + 2 : end].strip())
        position = end + 2
    return Text([part for part in (*parts, source[position:]) if part])


def _closing(source: str, start: int) -> int | None:
    """Find the }} that is neither inside quotes nor the end of an inline list or map."""
    depth = 0
    for mark in re.compile(QUOTED + "|[{}]").finditer(source, start):
        if mark[0] == "{":
            depth += 1
        elif mark[0] == "}" and depth:
            depth -= 1
        elif source.startswith("}}", mark.start()):
            return mark.start()
    return None


def _texts(plan: Plan, place: Place) -> Iterator[tuple[Place, Text]]:
    if isinstance(plan, Text):
        yield place, plan
    else:
        for key, child in plan.items():
            yield from _texts(child, (*place, key))


def _render(source: Any, plan: Plan, names: Names, quote: Quote | None) -> Any:
    if isinstance(plan, Text):
        return _fill(plan, names, quote)
    if not plan:
        return source
    rendered = source.copy()
    for key, child in plan.items():
        rendered[key] = _render(source[key], child, names, quote)
    return rendered


def _fill(text: Text, names: Names, quote: Quote | None) -> Any:
    if text.fault:
        raise EvaluationError(text.fault)
    if len(text.parts) == 1 and isinstance(alone := text.parts[0], Expression):
        return alone.evaluate(names)
    pieces = []
    length = 0
    for part in text.parts:
        pieces.append(part if isinstance(part, str) else _spell(part, names, quote))
        length += len(pieces[-1])
        if length > MAX_TEXT_LENGTH:
            raise EvaluationError(f"a template may make at most {MAX_TEXT_LENGTH:,} characters of text.")
    return "".join(pieces)


def _spell(expression: Expression, names: Names, quote: Quote | None) -> str:
    value = expression.evaluate(names)
    if value is None:
        advice = "Give a default with ?:, as in {{ note ?: '' }}."
        raise EvaluationError(f"{clip(expression.text)} is null, which has no place inside text. {advice}")
    try:
        return quote(as_text(value)) if quote else as_text(value)
    except (ValueError, RecursionError) as error:
        raise EvaluationError(f"{clip(expression.text)} cannot be written as text: {error}.") from None
