"""An attempt's family is every process that it started, at any remove. This ends families.

No process id is ever stored, so none can go stale. A member is known by the idempotency key in its
environment, by its session, or by its parent.
"""

import os
import signal
import time
from collections.abc import Collection
from contextlib import suppress

import psutil

from liteproc.work.children import KEY_VARIABLE, SESSION_VARIABLE

GRACE_S = 2


def end_families(keys: Collection[str], session: int | None = None) -> None:
    """Send SIGTERM, and SIGKILL after the grace. Return only when no member is left."""
    keys, sessions = set(keys), {session} if session else set()
    members = _members(keys, sessions, set())
    _signal(members, sessions, signal.SIGTERM)
    deadline = time.monotonic() + GRACE_S
    while members:
        while any(map(_alive, members)) and time.monotonic() < deadline:
            time.sleep(0.005)
        members = _members(keys, sessions, members)
        if members and time.monotonic() >= deadline:
            _signal(members, sessions, signal.SIGKILL)
            time.sleep(0.01)


def _members(keys: set[str], sessions: set[int], known: set[psutil.Process]) -> set[psutil.Process]:
    """Find the living members, and add the sessions that they lead."""
    everyone, found = _everyone(), set()
    for process, (_, session) in everyone.items():
        environment = _environment(process)
        if environment.get(KEY_VARIABLE) in keys or process in known:
            found.add(process)
            if SESSION_VARIABLE in environment:
                sessions.add(int(environment[SESSION_VARIABLE]))
            elif not psutil.pid_exists(session):  # A session that an outsider leads is not ours to end.
                sessions.add(session)
    while True:
        pids = {process.pid for process in found}
        sessions |= {everyone[process][1] for process in found} & pids
        kin = {each for each, (parent, session) in everyone.items() if parent in pids or session in sessions}
        if kin <= found:
            return found
        found |= kin


def _everyone() -> dict[psutil.Process, tuple[int, int]]:
    """The parent and session of each living process. Attempts never share this process's own session."""
    everyone, own = {}, os.getsid(0)
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            process, session = psutil.Process(pid), os.getsid(pid)
            with process.oneshot():
                if session not in (0, own) and process.status() != psutil.STATUS_ZOMBIE:
                    everyone[process] = process.ppid(), session
    return everyone


def _environment(process: psutil.Process) -> dict[str, str]:
    try:
        return process.environ()
    except psutil.Error, OSError:
        return {}


def _alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def _signal(members: set[psutil.Process], sessions: set[int], number: int) -> None:
    """Signal whole groups where they are ours, which reaches children forked since the search."""
    groups = set()
    for process in members:
        with suppress(psutil.Error, OSError):
            if (group := os.getpgid(process.pid)) not in sessions:
                process.send_signal(number)
            elif group not in groups:
                groups.add(group)
                os.killpg(group, number)
