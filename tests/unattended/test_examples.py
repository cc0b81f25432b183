"""The backup, loan, onboarding and hotel examples do what they say."""

import gzip
import json
import subprocess
import sys
import time
from datetime import date

import pytest

from command import finish

MINUTE_MS = 60_000
HOUR_MS = 60 * MINUTE_MS


def test_the_examples_are_copied_by_init_and_have_no_faults(site):
    for example in "backup", "loan", "onboarding", "hotel":
        site.expect(0, "init", example)
        assert (site.processes / example / f"{example}.yaml").exists()
    assert not list((site.processes / "backup").rglob("*.py"))
    site.expect(0, "validate", "--strict")


def nightly(database="shop"):
    return "run", "backup", "--var", f"database={database}", "--key", "{{ database }}-{{ $today }}", "--quiet"


def test_a_backup_is_silent_in_a_bare_environment_and_is_made_once_a_day(site):
    folder = site.install("backup")
    kept = "HOME", "LITEPROC_STATE_DIR", "PYTHONPYCACHEPREFIX"
    bare = {name: None for name in site.env if name not in kept} | {"PATH": "/usr/bin:/bin"}
    first = site.expect(0, *nightly(), env=bare)
    [copy] = (folder / "archive").iterdir()
    assert gzip.decompress(copy.read_bytes()) == (folder / "databases/shop.sql").read_bytes()
    copy.unlink()
    again = site.expect(0, *nightly(), env=bare)
    assert first.out + first.err + again.out + again.err == "" and not copy.exists()
    assert not list((folder / "spool").iterdir()) and not (folder / "alerts.log").exists()
    assert [run.key for run in site.runs()] == [f"shop-{date.today()}"]


def test_yesterdays_backup_does_not_count_for_today(site):
    folder = site.install("backup")
    with site.runner(clock=lambda: int(time.time() * 1000) - 25 * HOUR_MS) as yesterday:
        yesterday.run("backup", {"database": "shop"}, key="{{ database }}-{{ $today }}")
    site.expect(0, *nightly())
    assert len(list((folder / "archive").iterdir())) == 2


def test_a_failed_backup_alerts_and_is_resumed_from_another_folder_without_a_second_dump(site):
    folder = site.install("backup")
    failed = site.expect(1, *nightly(), "--var", "destination=/dev/null/disk")
    [run] = site.runs()
    assert run.task == "copy" and "liteproc resume" in failed.err and "mkdir" in failed.err
    assert f"liteproc resume {run.id}" in (folder / "alerts.log").read_text()
    (folder / "databases/shop.sql").unlink()
    site.expect(0, "resume", run.id, "--var", "destination=second disk", cwd=site.home)
    assert len(list((folder / "second disk").iterdir())) == 1


def test_backups_overlap_only_for_different_databases(site):
    folder = site.install("backup")
    (folder / "dump.sh").write_text('cd ..; [ "$1" = crm ] || sh hold.sh; echo "$1"')
    slow = site.start(*nightly())
    site.held()
    assert "skipped" in site.expect(75, "run", "backup", "--var", "database=shop").err
    site.expect(0, *nightly("crm"))
    site.open_gate()
    assert finish(slow).code == 0 and len(site.marks("held")) == 1


def test_a_hung_dump_is_stopped_and_its_alert_does_not_give_the_password_away(site):
    folder = site.install("backup")
    (folder / "dump.sh").write_text('echo "trying $PGPASSWORD" >&2; cd ..; sh hold.sh')
    definition = folder / "backup.yaml"
    definition.write_text(definition.read_text().replace("timeout: 2h", "timeout: 500ms"))
    run = site.expect(1, *nightly()[:-1], "--json").json
    assert run["error"]["code"] == "timeout" and not site.living()
    assert "timed out" in (folder / "alerts.log").read_text()
    assert "trying ***" in site.expect(0, "logs", run["id"]).out


REQUEST = "run", "loan", "--vars", "processes/loan/loan.vars.json", "--key", "k"
APPROVE = "complete", "loan/k", "--var", "approved=true"


def request_loan_ago(site, ago_ms):
    given = json.loads((site.install("loan") / "loan.vars.json").read_text())
    with site.runner(clock=lambda: int(time.time() * 1000) - ago_ms) as past:
        assert past.run("loan", given, key="k").task == "approval"


def loan_log(site):
    with site.runner() as runner:
        return [entry.text.split()[0] for entry in runner.logs("loan/k")]


@pytest.mark.parametrize(
    ("change", "code", "outcome"),
    [
        ("amount=5000", 0, "paid"),
        ("income=9000", 0, "declined"),
        ("applicant=Augustus Melmotte", 0, "declined"),
        ("amount=1", 1, None),
    ],
)
def test_the_loans_gateway_takes_the_first_true_case(site, change, code, outcome):
    site.install("loan")
    assert site.expect(code, *REQUEST, "--var", change, "--json").json["variables"].get("outcome") == outcome


def test_the_same_answer_twice_is_harmless_and_another_is_refused(site):
    site.install("loan")
    assert "liteproc complete" in site.expect(3, *REQUEST).err
    assert [run["key"] for run in site.expect(0, "list", "--assignee", "underwriting", "--json").lines] == [
        "k"
    ]
    assert "approved" in site.expect(2, "complete", "loan/k", "--var", "approved=perhaps").err
    site.expect(0, *APPROVE, "--by", "Dana")
    site.expect(0, *APPROVE)
    assert "Dana" in site.expect(2, "complete", "loan/k", "--var", "approved=false").err
    assert loan_log(site) == ["reserved", "paid"]


def test_an_answer_at_47_59_wins_though_tick_comes_later(site):
    request_loan_ago(site, 48 * HOUR_MS - MINUTE_MS)
    site.expect(0, *APPROVE)
    with site.runner(clock=lambda: int(time.time() * 1000) + HOUR_MS) as later:
        assert later.tick() == []
    assert site.get("loan/k").variables["outcome"] == "paid"


def test_an_answer_at_47_59_wins_though_it_is_read_after_the_deadline(site):
    request_loan_ago(site, 48 * HOUR_MS - MINUTE_MS)
    with site.runner() as owner:
        owner.store.claim([site.get("loan/k").id])
        site.run(*APPROVE)
    assert site.get("loan/k").task == "approval"
    with site.runner(clock=lambda: int(time.time() * 1000) + HOUR_MS) as later:
        later.tick()
    assert site.get("loan/k").variables["outcome"] == "paid"


def test_an_answer_at_48_01_is_refused_whether_or_not_tick_has_run(site):
    request_loan_ago(site, 48 * HOUR_MS + MINUTE_MS)
    assert "deadline" in site.expect(2, *APPROVE).err
    site.expect(0, "tick")
    assert "deadline" in site.expect(2, *APPROVE).err
    assert site.get("loan/k").variables["outcome"] == "expired" and loan_log(site) == []


def test_funds_are_released_when_the_payout_is_refused(site):
    site.install("loan")
    site.expect(1, *REQUEST, "--var", "amount=5000", "--var", "account=closed")
    site.expect(1, "resume", "loan/k", "--var", "account=1")
    assert loan_log(site) == ["reserved", "released"]


@pytest.mark.parametrize(
    ("decision", "status", "log"),
    [
        (["resume", "--redo"], "completed", ["reserved", "paid"]),
        (["resume", "--done"], "completed", ["reserved"]),
        (["cancel"], "cancelled", ["reserved", "released"]),
    ],
)
def test_a_payout_that_was_cut_off_waits_for_a_person(site, decision, status, log):
    handlers = site.install("loan") / "handlers.py"
    sound = handlers.read_text()
    handlers.write_text(sound + "import os\ndef payOut(task): os.kill(os.getpid(), 9)")
    site.expect(-9, *REQUEST, "--var", "amount=5000")
    handlers.write_text(sound)
    assert "--redo" in site.expect(3, "resume", "loan/k").err
    site.expect(0, *decision, "loan/k")
    assert (site.get("loan/k").status, loan_log(site)) == (status, log)


@pytest.fixture
def onboard(site):
    script = site.install("onboarding") / "flaky_server.py"
    with subprocess.Popen([sys.executable, script, "0"], stdout=subprocess.PIPE, text=True) as server:
        given = "--vars", script.with_name("onboarding.vars.json")
        yield "run", "onboarding", *given, "--var", f"api={server.stdout.readline().strip()}", "--key", "k"
        server.kill()


def test_onboarding_calls_kyc_scans_waits_and_outlasts_the_flaky_server(site, onboard):
    run = site.expect(3, *onboard, "--json").json
    [child] = site.runs("kyc")
    assert (child.parent, child.status, run["variables"]["risk"]) == (run["id"], "completed", "low")
    assert [scan["document"] for scan in run["variables"]["scans"]] == run["variables"]["documents"]
    began = time.monotonic()
    run = site.expect(0, "signal", "emailConfirmed", "--to", "onboarding/k", "--json").json
    assert time.monotonic() - began >= 0.2 + 0.4
    assert run["variables"]["account"] == {"number": 1001, "holder": "Ines Varga"}


def test_onboarding_ends_for_good_when_kyc_finds_a_risk(site, onboard):
    site.expect(1, *onboard, "--var", "customer=Augustus Melmotte")
    assert site.get("onboarding/k").final


def test_the_hotels_queue_is_worked_off_once(site):
    folder = site.install("hotel")
    for name in "bookings.csv", "bookings.jsonl", "bookings.csv":
        site.expect(0, "batch", "hotel", "--input", folder / name, "--key-field", "bookingId")
    messages = {run.key: run.variables["message"] for run in site.runs()}
    assert len(messages) == 10 and [key for key in messages if "sorry" in messages[key]] == ["00379"]
    assert "is booked" in messages["00380"]  # At the third attempt.
