"""Moving to PostgreSQL, and what commands say when it is not there."""

import pytest

from command import Workspace, finish
from postgres_server import PASSWORD
from sites import Site


def test_migrate_brings_waiting_runs_and_timers_and_can_be_repeated(cluster, tmp_path):
    with Site(tmp_path).add("microwave", "loan") as files:
        files.advance(-31)
        files.send("microwave/1", "ButtonPressed")
        files.runner.run("patient", key="p", wait=0)
        files.run("run", "loan", "--vars", "processes/loan/loan.vars.json", "--key", "L")
        before = list(files.runner.list())
        assert files.run("migrate", "--to", cluster.url, "--json").json["runs"] == 3

        cluster.worker()
        cluster.wait_until(lambda: cluster.standing("microwave/1")[0] == "Cooking Complete")
        cluster.wait_until(lambda: cluster.standing("patient/p")[0] == "listen")
        assert cluster.run("complete", "loan/L", "--var", "approved=true").code == 0
        assert list(files.runner.list()) == before

        files.send("microwave/2", "DoorOpened")
        again = files.run("migrate", "--to", cluster.url, "--json")
        assert (again.code, again.json["runs"], again.json["unchanged"]) == (0, 1, 3)
        assert cluster.standing("microwave/1")[0] == "Cooking Complete"


def test_an_unreachable_database_is_exit_74_with_the_cause_and_no_password(cluster, postgres_server):
    wrong = cluster.run("list", "--store", cluster.url.replace(PASSWORD, "guess-sesame"))
    assert (wrong.code, "authentication failed" in wrong.err, "sesame" in wrong.err) == (74, True, False)
    command = cluster.spawn(
        "run", "held", "--var", f"place={cluster.folder}", env={"LITEPROC_PATIENCE": "1s"}
    )
    cluster.wait_until(cluster.holders)
    postgres_server.stop()
    cluster.open_gate()
    for result in finish(command), cluster.run("run", "quick"), cluster.run("worker"):
        assert (result.code, "refused" in result.err) == (74, True), result.err
        assert "sesame" not in result.out + result.err
        assert "Traceback" not in result.err


def test_the_hint_to_resume_holds_no_password(cluster):
    result = cluster.run("run", "held", "--store", cluster.url, env={"LITEPROC_STORE": None})
    assert (result.code, "liteproc resume" in result.out + result.err) == (1, True)
    assert "sesame" not in result.out + result.err


def test_a_command_that_prints_its_environment_stores_no_password(cluster):
    cluster.write("processes/env.json", {"key": "env", "serviceTasks": [{"name": "env", "command": ["env"]}]})
    ran = cluster.run("run", "env", "--key", "k", env={"PGPASSWORD": PASSWORD})
    logs = cluster.run("logs", "env/k").out
    assert "LITEPROC_STORE=" in logs
    assert "sesame" not in logs + ran.err


@pytest.mark.parametrize("lease", ["soon", "0"])
def test_a_bad_lease_is_refused(cluster, lease):
    result = cluster.run("list", env={"LITEPROC_LEASE": lease})
    assert (result.code, "LITEPROC_LEASE" in result.err) == (2, True)


def test_flat_files_import_no_database_package(tmp_path):
    workspace = Workspace(tmp_path)
    workspace.run("init", "bank")
    for command in "signal Deposit --to account/1 --var amount=1", "tick":
        result = workspace.run(*command.split(), env={"PYTHONPROFILEIMPORTTIME": "1"})
        assert (result.code, "msgspec" in result.err) == (0, True)
        assert not any(name in result.err for name in ("psycopg", "procrastinate", "postgres"))
