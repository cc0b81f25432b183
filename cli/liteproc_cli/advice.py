"""Advice is what a stopped run waits for, with the exact command that would move it on."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import liteproc
from liteproc.operations.clues import is_entity, wanted_names
from liteproc.views import RunInfo, Wait
from liteproc_cli.output import Channel, local_time, spelt
from liteproc_cli.session import Session

MAX_ADVICE = 8

type Advice = tuple[str, list[str]]
"""A reason, and the words of the command for it."""


def print_advice(session: Session, channel: Channel, run: RunInfo) -> None:
    for reason, words in () if channel.muted else islice(_advice(session, run), MAX_ADVICE):
        channel.line("", *reason.splitlines(), t"  {session.command(*words):command}")


def _advice(session: Session, run: RunInfo) -> Iterator[Advice]:
    if run.final or run.status == "running":
        return
    waits = [] if run.status in ("suspended", "interrupted") else run.waits
    if run.status == "failed":
        waits = [wait for wait in waits if wait.kind in ("variables", "child", "doubt")]
    for wait in waits:
        yield from _advice_on(session, run, wait)
    if not waits and run.status != "waiting":
        yield "To try again:" if run.status == "failed" else "To go on:", ["resume", run.id]
        if run.status == "failed" and is_entity(session.runner, run.id):
            yield "To set its signal aside:", ["resume", run.id, "--skip"]
    # A child's definition is its caller's copy, which never equals one that is found by name.
    if run.status == "failed" and not run.parent and _was_edited(session, run):
        yield (
            "The run keeps its definition from before your edit. To adopt the new one:",
            ["resume", run.id, "--latest"],
        )


def _was_edited(session: Session, run: RunInfo) -> bool:
    return session.runner.catalog.was_edited(session.runner.locate(run.id).definition)


def _advice_on(session: Session, run: RunInfo, wait: Wait) -> Iterator[Advice]:
    task, details, due = wait.task, wait.details, wait.due and local_time(wait.due)
    until = f", until {due}" if due else ""
    blanks = [
        word for name in wanted_names(session.runner, run.id, wait) for word in ("--var", f"{name}=VALUE")
    ]
    match wait.kind:
        case "answer":
            whose = f" from {details['assignee']}" if details.get("assignee") else ""
            reason = f"{task} waits for an answer{whose}{until}:\n{details.get('prompt') or ''}"
            # With --task, pasting it twice cannot answer the next question too.
            yield reason, ["complete", run.id, "--task", task, *blanks]
        case "signal":
            yield f"{task} waits for a signal{until}:", ["signal", details["signal"], "--to", run.id, *blanks]
        case "variables":
            yield "To go on, give what is missing:", ["resume", run.id, *blanks]
        case "pending":
            yield f"{task} sent it to pendingQueue. To correct it:", ["resume", run.id, *blanks]
        case "doubt":
            settle = "resume", run.id, "--task", task
            yield f"{task} began, but left no result. If it had no effect:", [*settle, "--redo"]
            yield "If it did its work:", [*settle, "--done"]
        case "sleep" | "backoff":
            yield f"{task} goes on at {due}. From then, unless a worker is running:", ["tick"]
        case "delayed":
            yield f"{details['signal']} is due at {due}. From then, unless a worker is running:", ["tick"]
        case "overlap":
            yield f"Another run holds {spelt(details['key'])}. Once it has ended:", ["resume", run.id]
        case "child":
            with suppress(liteproc.NotFound):
                child = session.runner.get(details["run"])
                for reason, words in _advice(session, child):
                    yield f"In {child.process}, called by {task}: {reason}", words
