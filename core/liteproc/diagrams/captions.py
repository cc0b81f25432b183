"""Captions are the few short lines under a box's title that say what its node does."""

import textwrap
from collections.abc import Iterator
from unicodedata import category, east_asian_width

from liteproc.expressions import Template
from liteproc.graph import Assign, Call, Command, Graph, Handler, Http, Node, Sleep, UserTask, WaitFor
from liteproc.inputs.times import spell_duration
from liteproc.inputs.values import clip

WIDTH = 44
MAX_LINES = 6


def printable(text: str) -> str:
    """Spell out whatever a terminal would obey or XML would refuse."""
    return clip(text, len(text))


def wrapped(text: str) -> list[str]:
    words = printable(" ".join(text[: 2 * WIDTH * MAX_LINES].split()))
    return textwrap.wrap(words, WIDTH, max_lines=MAX_LINES, placeholder="…", break_on_hyphens=False)


def columns(text: str) -> int:
    """How wide printable text is in a terminal."""
    return sum(0 if category(char) in ("Mn", "Me") else 1 + (east_asian_width(char) in "WF") for char in text)


def captions(node: Node, graph: Graph) -> list[str]:
    lines = [clip(" ".join(line.split()), WIDTH) for line in (_action(node), *_settings(node)) if line]
    if graph.machine:
        lines += [line for paragraph in node.description.splitlines() for line in wrapped(paragraph)]
    return lines if len(lines) <= MAX_LINES else [*lines[:MAX_LINES], "…"]


def gateway_name(node: Node) -> str:
    """Its name, unless that is only a stand-in for what its arrows say already."""
    stand_ins = "cases", *(edge.when.text for edge in node.edges if edge.when)
    return "" if node.gateway in stand_ins else node.gateway


def _action(node: Node) -> str:
    match node.action:
        case Handler(name=name) if name != node.name:
            return f"{name}()"
        case Command(argv=Template(source=["bash", *_, "-c", script])):
            return f"$ {script}"
        case Command(argv=argv):
            return f"$ {' '.join(map(str, argv.source))}"
        case Http(url=url, method=method):
            return f"{method.source if method else 'HTTP'} {url.source}"
        case Assign(values=values):
            return f"sets {', '.join(values.source)}"
        case Call(process=process):
            return f"calls {process}"
        case UserTask(assignee=assignee):
            return f"asks {assignee.source if assignee else 'a person'}"
        case WaitFor():
            return "waits for a signal"
        case Sleep():
            return "sleeps"
        case None if node.gateway != node.name:
            return gateway_name(node)
    return ""


def _settings(node: Node) -> Iterator[str]:
    if node.for_each:
        yield f"for each {node.for_each.name or 'item'}"
    if (attempts := max((retry.attempts for retry in node.retries), default=1)) > 1:
        yield f"up to {attempts} attempts"
    if node.timeout_ms:
        yield f"at most {spell_duration(node.timeout_ms)}"
    if node.ask_on_crash:
        yield "asks after a crash"
