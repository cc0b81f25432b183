"""Each app among the vectors gives its known results through the command."""

import json
from pathlib import Path

import pytest

APPS = sorted((Path(__file__).parents[1] / "vectors" / "apps").iterdir())


@pytest.mark.parametrize("app", APPS, ids=lambda app: app.name)
def test_an_app_runs_unchanged(space, install, app):
    install(app.name)
    assert space.run("validate").code == 0
    for case in json.loads((app / "cases.json").read_text()):
        result = space.run("run", case["topic"], "--vars", "-", "--json", input=json.dumps(case["input"]))
        if case.get("refused"):
            assert (result.code, result.out) == (2, ""), case
            continue
        for signal in case.get("signals", ()):
            assert space.run("show", result.json["id"], "--json").json["status"] == "waiting"
            sent = space.run(
                "signal", signal["topic"], "--vars", "-", "--json", input=json.dumps(signal["data"])
            )
            assert sent.code == 0 or (sent.code == 2 and "no job was waiting" in sent.err)
            result = sent if sent.code == 0 else result
        job = result.json
        assert (job["process"], job["variables"], job["error"]) == (
            case["topic"],
            case["output"],
            case.get("error"),
        )
        assert (result.code, job["status"]) == ((1, "failed") if "error" in case else (0, "completed"))
