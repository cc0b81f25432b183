"""The examples of all three formats give the same results on flat files and on PostgreSQL."""

import subprocess
import sys

import pytest

from sites import Site


@pytest.fixture
def site(tmp_path, store_url):
    with Site(tmp_path, store_url) as site:
        yield site


def start(site, example, process, *args):
    vars_file = f"processes/{example}/{example}.vars.json"
    return site.add(example).run("run", process, "--vars", vars_file, "--json", *args)


def test_order(site):
    rejected = start(site, "order", "orderProcess", "--var", "orderItems=[]", "--key", "A")
    assert (rejected.code, rejected.json["task"]) == (3, "pendingQueue")
    resumed = site.run("resume", "orderProcess/A", "--var", "orderStatus=CONFIRMED", "--json")
    assert (resumed.code, resumed.json["variables"]["orderStatus"]) == (0, "COMPLETED")


def test_approval(site):
    approved = start(site, "approval", "order.approval.requested")
    assert (approved.code, approved.json["variables"]["approved"]) == (0, True)
    [event] = site.runner.events("order.approval.responded")
    assert event.run == approved.json["id"]
    assert site.runner.measures("order.approval.price.requested", key="lamp")["measures"]


def test_bank(site):
    site.add("bank").send("account/1", "Deposit", amount=70)
    assert (
        site.run("signal", "Transfer", "--to", "account/1", "--var", "amount=25", "--var", "to=2").code == 0
    )
    assert [site.standing(f"account/{n}")[1]["balance"] for n in (1, 2)] == [45, 25]


def test_loan(site):
    asked = start(site, "loan", "loan", "--key", "L")
    assert (asked.code, asked.json["task"]) == (3, "approval")
    assert [run.key for run in site.runner.list(assignee="underwriting")] == ["L"]
    paid = site.run("complete", "loan/L", "--var", "approved=true", "--json")
    assert (paid.code, paid.json["variables"]["outcome"]) == (0, "paid")


def test_onboarding(site):
    script = site.add("onboarding").folder / "processes/onboarding/flaky_server.py"
    server = site.enter_context(
        subprocess.Popen([sys.executable, script, "0"], stdout=subprocess.PIPE, text=True)
    )
    site.callback(server.kill)
    api = f"api={server.stdout.readline().strip()}"
    waiting = site.run(
        "run", "onboarding", "--vars", script.with_name("onboarding.vars.json"), "--var", api, "--json"
    )
    assert (waiting.code, waiting.json["task"]) == (3, "confirmation")
    opened = site.run("signal", "emailConfirmed", "--to", waiting.json["id"], "--json")
    assert (opened.json["status"], opened.json["variables"]["account"]["number"]) == ("completed", 1001)


def test_backup(site):
    assert start(site, "backup", "backup").code == 0
    assert len(list(site.folder.glob("processes/backup/archive/shop-*.sql.gz"))) == 1
