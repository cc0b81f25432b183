"""The README is true: its files are written, and its commands print what it shows."""

import re
import shlex
from pathlib import Path

import pytest

from command import Workspace

PROJECT = Path(__file__).parent.parent
README = (PROJECT / "README.md").read_text()


def steady(text):
    return " ".join(re.sub(r"\b[\d.]+m?s\b", "", text).split())


def test_its_commands_print_what_it_shows(tmp_path):
    workspace, codes = Workspace(tmp_path), []
    for language, block in re.findall(r"```(\w+)\n(.*?)```", README, re.DOTALL):
        if language != "console":
            workspace.write(block.partition("\n")[0].removeprefix("# "), block)
            continue
        for transcript in block.split("$ liteproc ")[1:]:
            command, *shown = transcript.splitlines()
            result = workspace.run(*shlex.split(command))
            codes.append(result.code)
            for line in shown:
                assert steady(line) in steady(result.err + result.out), command
    assert codes == [0, 1, 0, 0, 3, 0, 0]


@pytest.mark.parametrize(
    "page", [PROJECT / "README.md", *sorted(PROJECT.glob("docs/*.md"))], ids=lambda p: p.name
)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`(?!\])", "", page.read_text(), flags=re.DOTALL)
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
        anchors = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
        assert not anchor or anchor in anchors
