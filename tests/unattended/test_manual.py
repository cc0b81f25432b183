"""The lines in the pages on cron and on the examples work as pasted."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest

from command import BYTECODE, LITEPROC

DOCS = Path(__file__).parents[2] / "docs"


def blocks(language, text):
    return re.findall(f"```{language}\n(.*?)```", text, re.DOTALL)


@pytest.fixture
def unattended(site):
    """Run a command as cron would, in a home that is laid out as the page says."""
    (site.home / ".local/bin").mkdir(parents=True)
    (site.home / ".local/bin/liteproc").symlink_to(LITEPROC)
    (site.home / "jobs").mkdir()
    site.expect(0, "init", "backup", cwd=site.home / "jobs")
    env = {"HOME": str(site.home), "PATH": "/usr/bin:/bin", "PYTHONPYCACHEPREFIX": BYTECODE}

    def run(*argv):
        done = subprocess.run(argv, cwd=site.home, env=env, stdin=subprocess.DEVNULL, capture_output=True)
        assert (done.returncode, done.stdout + done.stderr) == (0, b""), argv

    return run


def keys_at_home(site):
    return sorted(run["key"] for run in site.run("list", "--json", env={"LITEPROC_STATE_DIR": None}).lines)


def test_the_crontab_lines_run_in_silence(site, unattended):
    for line in "".join(blocks("crontab", (DOCS / "cron.md").read_text())).splitlines():
        before_percent = re.split(r"(?<!\\)%", line.split(maxsplit=5)[5])[0]
        unattended("/bin/sh", "-c", before_percent.replace("\\%", "%"))
    assert re.fullmatch(r"shop-[\d-]{10} shop-[\d-]{10}T\d\d", " ".join(keys_at_home(site)))


def test_the_backups_unit_runs(site, unattended):
    command = re.search("ExecStart=(.* run .*)", (DOCS / "cron.md").read_text())[1]
    unattended(*(word.replace("%h", str(site.home)).replace("$$", "$") for word in shlex.split(command)))
    assert re.fullmatch(r"shop-[\d-]{10}", *keys_at_home(site))


# Onboarding's lines need a fixed port, so that example is tested only with a port of its own.
@pytest.mark.parametrize(
    "example", ["order", "backup", "loan", "hotel", "approval", "microwave", "bank", "shop"]
)
def test_an_examples_commands_end_as_the_page_says(site, example):
    (site.processes / "handlers.py").unlink()
    section = (DOCS / "examples.md").read_text().partition(f"\n## {example}\n")[2]
    for line in blocks("sh", section)[0].splitlines():
        said = re.search(r"# Exit (\d+)", line)
        site.expect(int(said[1]) if said else 0, *shlex.split(line, comments=True)[1:])
