"""A person settles one task in doubt at a time, and says which."""

import pytest

RUN = "run", "job", "--key", "k", "--var", 'payees=["ann", "bob", "cy"]'
LOOP = "forEach: {in: payees, as: payee, concurrency: 3, collect: paid}"
PAY = "handler: pay, onCrash: ask"
HANDLERS = """
def pay(task):
    hold(task)
    write("marks", task.variables["payee"])
    return {"receipt": "new"}
"""


def crash_in_every_payment(site, tasks):
    site.define(f"serviceTasks: [{{name: pay, {PAY}}}]", key="payment")
    site.define(f"serviceTasks: [{tasks}]", HANDLERS)
    runner = site.start(*RUN)
    site.held(3)
    runner.kill()
    runner.wait()
    site.open_gate()


@pytest.mark.parametrize(
    "tasks", [f"{{name: pay, {LOOP}, {PAY}}}", f"{{name: all, {LOOP}, parallel: [{{name: pay, {PAY}}}]}}"]
)
def test_each_payment_of_a_loop_is_settled_by_itself(site, tasks):
    crash_in_every_payment(site, tasks)
    for way in (["--done"], ["--redo"], ["--done", "--task", "pay"]):
        assert "--task: pay[0], pay[1], pay[2]" in site.expect(2, "resume", "job/k", *way).err
    site.expect(3, "resume", "job/k", "--task", "pay[1]", "--done", "--var", "receipt=R-1")
    assert "is not in doubt" in site.expect(2, "resume", "job/k", "--task", "pay[1]", "--redo").err
    site.expect(3, "resume", "job/k", "--task", "pay[2]", "--redo")
    assert [(wait.task, wait.kind) for wait in site.get().waits] == [("pay[0]", "doubt")]
    run = site.expect(0, "resume", "job/k", "--done", "--var", "receipt=R-0", "--json").json
    assert run["variables"] == {
        "payees": ["ann", "bob", "cy"],
        "paid": [{"receipt": "R-0"}, {"receipt": "R-1"}, {"receipt": "new"}],
    }
    assert site.marks() == ["cy"]


def test_payments_in_children_are_settled_by_themselves(site):
    crash_in_every_payment(site, f"{{name: all, {LOOP}, call: payment}}")
    site.expect(3, "resume", "job/k")
    children = {run.variables["payee"]: run.id for run in site.runs("payment")}
    refusal = site.expect(2, "resume", "job/k", "--done").err
    assert all(f"pay of run {child}" in refusal for child in children.values())
    site.expect(0, "resume", children["ann"], "--done", "--var", "receipt=R-0")
    site.expect(0, "resume", children["bob"], "--redo")
    run = site.expect(0, "resume", "job/k", "--done", "--var", "receipt=R-2", "--json").json
    assert [each["receipt"] for each in run["variables"]["paid"]] == ["R-0", "new", "R-2"]
    assert site.marks() == ["bob"]


def test_a_vouched_result_does_not_change_what_an_earlier_task_undoes(site):
    site.define("""
    serviceTasks:
      - name: reserve
        shell: printf RES-1
        output: reference
        compensate: {command: [sh, -c, 'echo "$0" >> marks', "{{ reference }}"]}
      - {name: pay, shell: sh hold.sh, timeout: 100ms, onCrash: ask, nextTask: _compensate}
    """)
    site.expect(3, *RUN)
    site.expect(1, "resume", "job/k", "--done", "--var", "reference=PAY-9")
    assert site.marks() == ["RES-1"]


def test_questions_in_the_branches_of_a_loop_have_names_of_their_own(site):
    site.define(f"serviceTasks: [{{name: all, {LOOP}, parallel: [{{name: ask, userTask: {{}}}}]}}]")
    site.expect(3, *RUN)
    for code, index in [(3, 2), (3, 2), (3, 0), (0, 1)]:
        site.expect(code, "complete", "job/k", "--task", f"ask[{index}]", "--var", f"n={index}")
    assert site.get().variables["paid"] == [{"n": 0}, {"n": 1}, {"n": 2}]


def test_a_task_is_named_only_to_settle_it(site):
    site.define("serviceTasks: [{name: ask, userTask: {}}]")
    site.expect(3, *RUN)
    assert "add --redo or --done" in site.expect(2, "resume", "job/k", "--task", "ask").err


def test_a_run_that_is_under_way_is_owned_and_not_settled(site):
    site.define(f"serviceTasks: [{{name: pay, {LOOP}, {PAY}}}]", HANDLERS)
    runner = site.start(*RUN)
    site.held(3)
    for way in (["--done"], ["--redo", "--task", "pay[1]"]):
        assert "another live process" in site.expect(75, "resume", "job/k", *way).err
    site.open_gate()
    assert runner.wait() == 0 and sorted(site.marks()) == ["ann", "bob", "cy"]
