"""Parallel branches and child runs."""

from command import finish

RUN = "run", "job", "--key", "k"


def test_branches_of_every_kind_overlap_and_keep_their_logs_apart(site):
    handlers = """
    def talk(task):
        print(task.name, end="")
        hold(task)
        print(" ends")

    async def chat(task):
        import asyncio
        print(task.name, end="")
        await asyncio.to_thread(hold, task)
        print(" ends")
    """
    definition = """
    serviceTasks:
      - name: all
        parallel:
          - {name: one, handler: talk}
          - {name: two, handler: talk}
          - {name: isolated, handler: talk, timeout: 1h}
          - {name: coroutine, handler: chat}
          - {name: script, shell: printf script; sh hold.sh; echo " ends"}
          - {name: descend, call: child}
    """
    site.define(definition, handlers)
    site.define("serviceTasks: [{name: inner, handler: hold}]", key="child")
    runner = site.start(*RUN)
    site.held(6)
    site.open_gate()
    assert finish(runner).code == 0
    with site.runner() as reader:
        logs = sorted((entry.task, entry.text) for entry in reader.logs("job/k"))
    assert logs == [(name, f"{name} ends\n") for name in ("coroutine", "isolated", "one", "script", "two")]
    assert site.expect(0, "logs", "job/k", "--task", "two").out == "two ends\n"


def test_only_the_failed_branch_is_repeated_and_a_dispute_waits_for_a_value(site):
    site.define("""
    serviceTasks:
      - name: all
        parallel:
          - [{name: steady, handler: mark}, {name: left, set: {side: left, same: 1}}]
          - [{name: shaky, shell: test ! -e gate}, {name: right, set: {side: right, same: 1}}]
    """)
    assert site.expect(1, *RUN, "--json").json["task"] == "shaky"
    site.open_gate()
    assert "--var side=" in site.expect(1, "resume", "job/k").err
    run = site.expect(0, "resume", "job/k", "--var", "side=both", "--json").json
    assert run["variables"] == {"side": "both", "same": 1} and site.marks() == ["steady"]


def test_resuming_a_parent_goes_on_inside_its_failed_child(site):
    child = """
    serviceTasks:
      - {name: a, handler: mark}
      - {name: b, mandatoryVariables: [n], set: {m: "{{ n + 1 }}"}}
    """
    site.define(child, key="child")
    site.define("serviceTasks: [{name: ask, call: child, input: {}, output: answer}]")
    site.expect(1, *RUN)
    run = site.expect(0, "resume", "job/k", "--var", "n=1", "--json").json
    assert run["variables"]["answer"] == {"m": 2} and site.marks() == ["a"]


def test_cancel_reaches_into_a_child_and_undoes_it_before_the_parent(site):
    child = """
    serviceTasks:
      - {name: inner, handler: mark, compensate: {handler: mark}}
      - {name: hang, shell: sh hold.sh}
    """
    site.define(child, key="child")
    site.define(
        "serviceTasks: [{name: outer, handler: mark, compensate: {handler: mark}}, {name: c, call: child}]"
    )
    runner = site.start(*RUN)
    site.held()
    site.expect(0, "cancel", "job/k")
    assert finish(runner).code == 4 and not site.living()
    assert site.marks() == ["outer", "inner", "inner.compensate", "outer.compensate"]
