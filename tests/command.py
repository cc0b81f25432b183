"""A workspace is a folder in which the installed command runs, with a state and a home of its own."""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

LITEPROC = str(Path(sys.executable).with_name("liteproc"))
BYTECODE = str(Path(tempfile.gettempdir(), f"liteproc-test-bytecode-{os.getuid()}"))
PATIENCE_S = 120


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def lines(self):
        """Standard output, read as a JSON object a line."""
        return [json.loads(line) for line in self.out.split("\n") if line]


class Workspace:
    def __init__(self, tmp_path):
        self.folder = Path(tmp_path, "work")
        self.state = Path(tmp_path, "state")
        self.home = Path(tmp_path, "home")
        for folder in self.folder, self.home:
            folder.mkdir(parents=True, exist_ok=True)
        foreign = "LITEPROC_", "XDG_", "PYTHONDONTWRITEBYTECODE", "FORCE_COLOR", "NO_COLOR"
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(foreign)}
        self.env |= {
            "HOME": str(self.home),
            "LITEPROC_STATE_DIR": str(self.state),
            "PYTHONPYCACHEPREFIX": BYTECODE,
        }

    def write(self, relative_path, text_or_json):
        path = self.folder / relative_path
        path.parent.mkdir(parents=True, exist_ok=True)
        content = (
            text_or_json if isinstance(text_or_json, str | bytes) else json.dumps(text_or_json, indent=1)
        )
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def run(self, *args, input=None, env=None, cwd=None):
        with self.start(*args, env=env, cwd=cwd, stdin=subprocess.PIPE) as process:
            return finish(process, input)

    def start(self, *args, env=None, cwd=None, **options):
        """`env` adds to the workspace's environment; a value of None removes a name."""
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(
            [LITEPROC, *map(str, args)],
            cwd=self.folder / (cwd or ""),
            env={name: str(value) for name, value in (self.env | (env or {})).items() if value is not None},
            encoding="utf-8",
            **pipes | options,
        )

    @staticmethod
    def wait_until(condition):
        """Return the first true value of `condition()`."""
        deadline = time.monotonic() + PATIENCE_S
        while not (value := condition()):
            assert time.monotonic() < deadline, "the condition never came true"
            time.sleep(0.02)
        return value


def finish(process, input=None):
    """Wait for a started command, and return its Result."""
    try:
        out, err = process.communicate(input, timeout=PATIENCE_S)
    finally:
        process.kill()
    return Result(process.returncode, out, err)
