"""Signals, answers, suspend, cancel and resume reach a run, whoever is running it."""

import signal

import pytest

from command import finish

RUN = "run", "job", "--key", "k"

TRIP = """
serviceTasks:
  - {name: flight, handler: mark, compensate: {handler: mark}}
  - {name: hotel, handler: mark, compensate: {shell: echo $LITEPROC_TASK >> marks}}
  - {name: car, %s, compensate: {handler: mark}}
  - {name: last, handler: mark}
"""
UNDONE = ["hotel.compensate", "flight.compensate"]


def test_cancel_stops_another_processs_command_and_compensates_in_reverse(site):
    site.define(TRIP % "command: [sh, hold.sh]")
    runner = site.start(*RUN)
    site.held()
    site.expect(75, "resume", "job/k")
    site.expect(0, "cancel", "job/k")
    assert finish(runner).code == 4 and not site.living()
    site.expect(0, "cancel", "job/k")
    site.expect(4, *RUN)
    assert site.marks() == ["flight", "hotel", *UNDONE]


def test_cancel_waits_for_a_handler_and_undoes_it_too(site):
    site.define(TRIP % "handler: hold")
    runner = site.start(*RUN)
    site.held()
    site.expect(0, "cancel", "job/k")
    site.open_gate()
    assert finish(runner).code == 4
    assert site.marks() == ["flight", "hotel", "car.compensate", *UNDONE]


def test_a_cancel_outlives_the_runner_that_never_read_it(site):
    site.define(TRIP % "handler: hold")
    runner = site.start(*RUN)
    site.held()
    site.expect(0, "cancel", "job/k")
    runner.kill()
    runner.wait()
    site.expect(0, "tick")
    assert site.get().status == "cancelled" and site.marks() == ["flight", "hotel", *UNDONE]


def test_a_failure_undoes_nothing_and_a_crash_while_undoing_repeats_only_that_step(site):
    site.define("""
    serviceTasks:
      - {name: flight, handler: mark, compensate: {command: [sh, hold.sh]}}
      - {name: hotel, handler: mark, compensate: {handler: mark}}
      - {name: car, command: ["false"]}
    """)
    site.expect(1, *RUN)
    assert "compensation" in site.expect(2, "resume", "job/k", "--from", "flight").err
    assert site.marks() == ["flight", "hotel"]
    canceller = site.start("cancel", "job/k")
    site.held()
    canceller.kill()
    canceller.wait()
    site.open_gate()
    site.expect(4, "resume", "job/k")
    assert site.marks() == ["flight", "hotel", "hotel.compensate"] and len(site.marks("held")) == 2


@pytest.mark.parametrize("action", ["command: [sh, hold.sh]", "handler: hold"])
def test_suspend_lets_another_processs_task_finish_and_starts_no_more(site, action):
    site.define(TRIP % action)
    runner = site.start(*RUN)
    site.held()
    site.expect(0, "suspend", "job/k")
    site.open_gate()
    assert finish(runner).code == 3
    site.expect(0, "tick")
    site.expect(3, *RUN)
    assert site.get().status == "suspended" and "last" not in site.marks()
    site.expect(0, "resume", "job/k")
    assert site.marks() == ["flight", "hotel", "last"] and len(site.marks("held")) == 1


def test_a_signal_that_comes_early_to_a_busy_run_is_kept_once(site):
    site.define("""
    serviceTasks:
      - {name: busy, handler: hold}
      - {name: first, waitFor: {signal: paid}}
      - {name: second, waitFor: {signal: paid}}
    """)
    runner = site.start(*RUN)
    site.held()
    for _ in range(2):
        site.expect(0, "signal", "paid", "--to", "job/k", "--var", "sum=5", "--id", "payment-1")
    site.open_gate()
    assert finish(runner).code == 3
    assert (site.get().task, site.get().variables) == ("second", {"sum": 5})


def test_signal_exits_by_what_became_of_the_receiver(site):
    site.define(
        "serviceTasks: [{name: wait, waitFor: {signal: go}}, {name: check, command: ['{{ verdict }}']}]"
    )
    site.expect(3, *RUN)
    site.expect(2, "signal", "go", "--to", "job/nobody")
    site.expect(1, "signal", "go", "--to", "job/k", "--var", 'verdict="false"')
    site.expect(0, "resume", "job/k", "--var", 'verdict="true"')
    site.expect(2, "signal", "go", "--to", "job/k")


def test_answers_reach_parallel_tasks_and_a_child_while_another_process_runs_the_run(site):
    site.define("serviceTasks: [{name: finance, userTask: {prompt: Pay?}}]", key="child")
    site.define("""
    serviceTasks:
      - name: all
        parallel:
          - {name: legal, userTask: {prompt: Sign?}}
          - {name: ask, call: child}
          - {name: busy, command: [sh, hold.sh]}
    """)
    runner = site.start(*RUN)
    site.held()
    site.wait_until(lambda: site.runs("child"))
    assert "legal, finance" in site.expect(2, "complete", "job/k", "--var", "signed=true").err
    site.expect(0, "complete", "job/k", "--task", "LEGAL", "--var", "signed=true")
    site.expect(0, "complete", "job/k", "--var", "paid=true")
    site.open_gate()
    assert finish(runner).code == 0 and site.get().variables == {"signed": True, "paid": True}


def test_a_childs_answer_can_be_repeated_after_the_child_has_ended(site):
    site.define("serviceTasks: [{name: finance, userTask: {prompt: Pay?}}]", key="child")
    site.define("serviceTasks: [{name: ask, call: child}]")
    site.expect(3, *RUN)
    site.expect(0, "complete", "job/k", "--var", "paid=true")
    site.expect(0, "complete", "job/k", "--var", "paid=true")
    assert "differently" in site.expect(2, "complete", "job/k", "--var", "paid=false").err


def test_each_element_of_a_loop_keeps_its_own_answer(site):
    site.define("""
    serviceTasks:
      - {name: vote, forEach: {in: "[1, 2]", concurrency: 2, collect: votes}, userTask: {prompt: Well?}}
    """)
    site.expect(3, *RUN)
    for code, element, choice in (3, 0, "a"), (0, 1, "b"), (0, 0, "a"), (2, 0, "b"):
        site.expect(code, "complete", "job/k", "--task", f"vote[{element}]", "--var", f"choice={choice}")
    assert site.get().variables == {"votes": [{"choice": "a"}, {"choice": "b"}]}


def test_of_two_different_answers_at_once_one_stands_and_the_other_is_refused(site):
    site.define("serviceTasks: [{name: ask, userTask: {prompt: Which?}}, {name: act, handler: mark}]")
    site.expect(3, *RUN)
    rivals = [site.start("complete", "job/k", "--var", f"choice={choice}") for choice in range(2)]
    codes = [finish(rival).code for rival in rivals]
    assert sorted(codes) == [0, 2] and site.get().variables == {"choice": codes.index(0)}
    assert site.marks() == ["act"]


def test_from_is_a_new_visit_and_latest_adopts_the_edit(site):
    definition = """
    serviceTasks:
      - {name: zero, shell: echo zero >> marks}
      - {name: one, shell: echo $LITEPROC_IDEMPOTENCY_KEY >> one}
      - {name: two, shell: echo $LITEPROC_IDEMPOTENCY_KEY >> two; exit %d}
    """
    site.define(definition % 9)
    site.expect(1, *RUN)
    site.define(definition % 0)
    site.expect(1, "resume", "job/k")
    assert '"one"' in site.expect(2, "resume", "job/k", "--from", "onne").err
    site.expect(2, "resume", "job/k", "--redo")
    site.expect(1, "resume", "job/k", "--from", "ONE")
    site.expect(0, "resume", "job/k", "--latest")
    one, two = site.marks("one"), site.marks("two")
    assert site.marks() == ["zero"] and len(set(one)) == 2 and two[0] == two[1] != two[2] == two[3]


def test_resume_all_takes_interrupted_runs_unless_told_otherwise(site):
    site.define("serviceTasks: [{name: work, command: [sh, hold.sh], mandatoryVariables: [n]}]")
    site.define("serviceTasks: [{name: work, shell: test ! -e gate}]", key="other")
    site.expect(1, "run", "other", "--key", "k")
    owner, victim = (site.start("run", "job", "--key", n, "--var", f"n={n}") for n in (1, 2))
    site.held(2)
    victim.send_signal(signal.SIGTERM)
    finish(victim)
    site.expect(1, "resume", "--all", "--process", "other", "--status", "failed")
    heir = site.start("resume", "--all")
    site.held(3)
    site.open_gate()
    assert finish(heir).code == finish(owner).code == 0 and len(site.marks("held")) == 3
    assert {run.process: run.status for run in site.runs()} == {"job": "completed", "other": "failed"}
    site.expect(0, "resume", "--all", "--status", "failed")
    assert site.get("other/k").status == "completed"
