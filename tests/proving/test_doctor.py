import re
import subprocess
import time

from postgres_server import PASSWORD

ODD = "it's 100% a\\%b $(odd)"


def as_cron(line, space):
    """Cron ends a command at its first bare %, and takes the backslash off the others."""
    command = line.split(maxsplit=5)[5]
    assert not re.search(r"(?<!\\)%|\\\\", command)
    env = {"HOME": str(space.home), "PATH": "/usr/bin:/bin", "SHELL": "/bin/sh", "LOGNAME": "ada"}
    argv = ["/bin/sh", "-c", command.replace("\\%", "%")]
    done = subprocess.run(argv, env=env, cwd=space.home, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def failures(result):
    return {(one["subject"], one["name"]): one["detail"] for one in result.json["checks"] if not one["ok"]}


def test_its_lines_work_as_pasted_and_it_runs_and_creates_nothing(space, define):
    define({"name": "a", "shell": 'echo "$WORD" >> ran', "env": {"WORD": "{{ word }}"}}, folder=ODD)
    space.write(f"{ODD}/p.vars.json", {"word": "hello"})
    state, ran = space.folder / f"state {ODD}", space.folder / ODD / "ran"
    result = space.run("doctor", "p", "--path", ODD, "--state-dir", state)
    assert result.code == 0
    assert not state.exists()
    assert not ran.exists()
    tick, nightly = result.out.splitlines()[-2:]
    assert [as_cron(line, space) for line in (tick, nightly, nightly)] == [(0, "")] * 3
    assert ran.read_text() == "hello\n"
    assert len(space.run("list", "--json", "--state-dir", state).lines) == 1


def test_what_only_a_shell_has_is_found_out(space, define):
    space.write("lib/only_here.py", "def work(task): pass")
    space.write("bin/only-here", "#!/bin/sh\n").chmod(0o755)
    space.write("processes/password", "in a file")
    secrets = {"TOKEN": {"env": "TOKEN"}, "PASSWORD": {"file": "password"}}
    define({"name": "a", "handler": "only_here:work"}, secrets=secrets)
    define({"name": "a", "command": ["only-here"]}, {"name": "b", "command": ["{{ 'true' }}"]}, key="q")
    path = f"{space.folder / 'bin'}:{space.env['PATH']}"
    env = {"TOKEN": "s3cret", "PYTHONPATH": space.folder / "lib", "PATH": path}
    result = space.run("doctor", "p", "q", "--json", env=env)
    assert result.code == 1
    assert failures(result).keys() == {
        ("handler", "only_here:work"),
        ("secret", "TOKEN"),
        ("program", "only-here"),
    }
    assert "s3cret" not in result.out
    assert "in a file" not in result.out.replace("Keep it in a file", "")
    assert as_cron(result.json["crontab"][2], space) == (0, "")


def test_broken_and_missing_definitions_and_an_unusable_state_fail(space, define):
    assert ("definition", "any") in failures(space.run("doctor", "--json"))
    define({"name": "a", "handler": "h", "nextTask": "nowhere"})
    result = space.run("doctor", "--json", "--state-dir", space.write("file", "") / "state")
    assert {subject for subject, _ in failures(result)} >= {"definition", "state"}
    assert space.run("doctor", "typo").code == 2


def test_a_module_that_kills_the_probe_is_reported(space, define):
    space.write("processes/handlers.py", "import os\nos._exit(7)")
    define({"name": "a", "handler": "h"})
    result = space.run("doctor", "--quiet")
    assert (result.code, result.out) == (1, "")
    assert "exits with 7" in result.err


def test_overdue_timers_and_interrupted_runs_fail_until_the_tick_line_has_run(space, define, runner):
    define({"name": "nap", "sleep": "1h"})
    runner.clock.now = int(time.time() - 3 * 3600) * 1000
    late = runner.run("p")
    space.write("processes/handlers.py", "import os\ndef die(task):\n    if os.getenv('DIE'): os._exit(1)")
    define({"name": "a", "handler": "die"}, key="q")
    space.run("run", "q", env={"DIE": 1})
    result = space.run("doctor", "--json")
    assert re.match(
        rf"timers are overdue, by up to 2h.*{late.id}.*runs are interrupted", failures(result)["tick", ""]
    )
    assert as_cron(result.json["crontab"][0], space) == (0, "")
    assert space.run("doctor").code == 0


def test_a_damaged_journal_fails(space, define):
    define({"name": "a", "set": {"word": "intact"}})
    for _ in range(2):
        space.run("run", "p", "--var", "mark=original")
    files = [file for file in space.state.rglob("*.jsonl") if b"original" in file.read_bytes()]
    files[0].write_bytes(files[0].read_bytes().replace(b"original", b"tampered", 1))
    assert files[0].name in failures(space.run("doctor", "--json"))["journal", ""]


def test_the_password_of_a_store_must_be_in_pgpass_and_stays_out_of_the_lines(space, define, postgres_url):
    define({"name": "a", "set": {"n": 1}})
    env = {"LITEPROC_STORE": postgres_url}
    result = space.run("doctor", "p", "--json", env=env)
    assert [subject for subject, _ in failures(result)] == ["state"]
    assert PASSWORD not in result.out + result.err
    (pgpass := space.home / ".pgpass").write_text(f"*:*:*:*:{PASSWORD}")
    pgpass.chmod(0o600)
    assert space.run("doctor", env=env).code == 0
    assert [as_cron(line, space) for line in result.json["crontab"]] == [(0, "")] * 2
    assert len(space.run("list", "--json", env=env).lines) == 1
