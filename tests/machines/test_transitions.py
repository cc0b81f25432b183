"""What one signal does to an entity: order, timers, failure and secrets."""

import pytest

import liteproc


def say(text, to=None, after=None, **more):
    """An order to the probe to send a signal."""
    return ["Do", {"say": text, **more}, to, after]


def heard(site, key="1"):
    return site.runner.get(f"probe/{key}").variables.get("heard")


def later(site, seconds):
    site.advance(seconds)
    site.runner.tick()


def test_self_signals_run_depth_first_and_before_those_to_others(probe):
    looks_back = say("x", "probe/2", read="probe/1")
    orders = [
        looks_back,
        say("A", send=[say("C"), say("y", "probe/2")]),
        say("B", after=0),
        say("D", after=-1),
    ]
    assert probe.send("probe/1", "Do", send=orders).variables["heard"] == "ACBD"
    assert heard(probe, "2") == "xy"
    assert probe.standing("probe/2")[1]["read"] == ["Done", "ACBD"]


def test_a_subtype_enters_the_state_of_its_supertype_under_its_schema(probe):
    assert probe.send("probe/1", "Urgent").task == "Done"
    with pytest.raises(liteproc.InputError, match="say"):
        probe.send("probe/1", "Urgent", say=1)


def test_the_first_declared_transition_wins(site):
    states = {
        "Idle": {},
        "Wide": {"event": "Any", "from": "Idle"},
        "Narrow": {"event": "One", "from": "Idle"},
    }
    events = {"One": {"extends": "Any"}}
    site.write("processes/m.json", {"key": "m", "initial": "Idle", "events": events, "states": states})
    assert site.send("m/1", "One").task == "Wide"


def test_an_ignored_event_is_recorded_and_changes_nothing(probe):
    before = probe.send("probe/1", "Do", "Close", say="a")
    [delivery] = probe.runner.signal("Do", {"say": "b"}, to="probe/1")
    assert (delivery.fate, delivery.run) == ("ignored", before)
    assert probe.runner.show("probe/1").history[-1].what == "ignored Do at Closed"


def test_an_unknown_event_or_unfit_data_creates_nothing(site):
    site.add("bank")
    with pytest.raises(liteproc.InputError, match='Did you mean "Deposit"'):
        site.send("account/1", "Deposti", amount=1)
    with pytest.raises(liteproc.InputError, match="amount"):
        site.send("account/1", "Deposit", amount=0)
    assert list(site.runner.list()) == []


def test_an_unknown_id_is_offered_create_only_if_that_needs_no_data(site):
    site.add("shop")
    # Change is taken only from Empty, so the Clear that Create signals was not lost.
    assert site.send("basket/1", "Change", listing="a", quantity=1).task == "Changed"
    [delivery] = site.runner.signal("ChangeDetails", {"name": "Cup"}, to="product/1")
    assert (delivery.fate, delivery.run.task, delivery.run.variables) == ("ignored", "_start", {})
    assert site.send("product/1", "Create", name="Mug").variables == {"name": "Mug"}


def test_entities_are_keyed_by_machine_and_id(site):
    site.add("bank", "microwave")
    keys = ["1", "../1", "a/b", "Ünï 1"]
    for amount, key in enumerate(keys, 1):
        site.send(f"account/{key}", "Deposit", amount=amount)
    site.send("microwave/1", "DoorOpened")
    assert [site.standing(f"account/{key}")[1]["balance"] for key in keys] == [1, 2, 3, 4]


def test_an_entity_keeps_its_definition_until_it_is_moved(probe):
    probe.send("probe/1", "Close")
    probe.send("probe/old", "Do")
    file = probe.folder / "processes/probe.yaml"
    file.write_text(file.read_text().replace("[Idle, Done]", "any"))
    runner = probe.open()
    assert runner.signal("Do", to="probe/1")[0].fate == "ignored"
    runner.signal("Do", {"send": [["Close", {}, "probe/new"], say("a", "probe/new")]}, to="probe/old")
    assert heard(probe, "new") == "a"
    runner.resume("probe/1", latest=True)
    assert runner.signal("Do", to="probe/1")[0].run.task == "Done"


def test_entities_outlive_their_definition_file(probe):
    probe.send("probe/1", "Do")
    (probe.folder / "processes/probe.yaml").unlink()
    probe.open().signal("Do", {"send": [say("a", "probe/2")]}, to="probe/1")
    assert heard(probe, "2") == "a"


def test_each_pair_holds_one_delayed_signal(probe):
    probe.advance(0)
    probe.send("probe/1", "Do", send=[["Close", {}, None, 5], say("self", after=30)])
    probe.send("probe/2", "Do", send=[say("old", "probe/1", 10)])
    probe.send("probe/2", "Do", send=[say("new", "probe/1", 20)])
    later(probe, 19.999)
    assert heard(probe) == ""
    later(probe, 60)
    assert heard(probe) == "newself"


def test_leaving_a_state_cancels_nothing_and_cancelling_nothing_is_harmless(probe):
    probe.send("probe/1", "Do", send=[say("a", "probe/2", 10)])
    probe.send("probe/1", "Close")
    assert probe.send("probe/3", "Do", cancel={"to": "probe/2"}).status == "waiting"
    assert probe.send("probe/3", "Do", cancel={"to": "probe/nobody"}).status == "waiting"
    later(probe, 10)
    assert heard(probe, "2") == "a"
    assert sorted(entity.key for entity in probe.runner.list()) == ["1", "2", "3"]


@pytest.mark.parametrize(("seconds", "expected"), [(9, ""), (11, "a")])
def test_a_signal_can_be_cancelled_until_it_is_due(probe, seconds, expected):
    probe.advance(0)
    probe.send("probe/2", "Do")
    probe.send("probe/1", "Do", send=[say("a", "probe/2", 10)])
    probe.advance(seconds)
    probe.send("probe/1", "Do", cancel={"to": "probe/2"})
    later(probe, 60)
    assert heard(probe, "2") == expected


def test_overdue_signals_come_in_order_and_before_a_newer_one(probe):
    for sender, seconds in ("c", 30), ("a", 10), ("b", 20), ("z", 90):
        probe.send(f"probe/{sender}", "Do", send=[say(sender, "probe/1", seconds)])
    probe.advance(60)
    probe.send("probe/c", "Do", send=[say("y", "probe/1", 5)])
    assert probe.send("probe/1", "Do", say="!").variables["heard"] == "abc!"


def test_a_worker_fires_a_delayed_signal(probe):
    probe.spawn("worker")
    probe.send("probe/1", "Do", send=[say("a", "probe/2", 0.3)])
    probe.wait_until(lambda: heard(probe, "2") == "a")


@pytest.fixture
def broken(probe):
    """probe/1 has failed deep in a transition, with another signal behind it."""
    probe.send("probe/1", "Do", say="0", set={"price": 1})
    orders = [say("x", "probe/2"), say("t", after=5), say("B"), say("C", fragile=True)]
    failed = probe.send("probe/1", "Do", say="A", set={"price": 2}, send=orders)
    assert (failed.status, failed.error["message"]) == ("failed", "RuntimeError: it broke")
    assert probe.runner.signal("Do", {"say": "!"}, to="probe/1")[0].fate == "queued"
    return probe


def test_a_failed_transition_leaves_no_trace_and_holds_up_only_its_entity(broken):
    later(broken, 60)
    assert heard(broken) == "0"
    assert [entity.key for entity in broken.runner.list("probe", metric_max=1)] == ["1"]
    assert [entity.key for entity in broken.runner.list()] == ["1"]
    assert broken.send("probe/3", "Do", read="probe/1").variables["read"] == ["Done", "0"]


def test_resume_retries_the_whole_signal_with_the_same_idempotency_key(broken):
    assert broken.runner.resume("probe/1").status == "failed"
    broken.write("processes/mended", "")
    assert broken.open().resume("probe/1").variables["heard"] == "0ABC!"
    assert heard(broken, "2") == "x"
    attempts = [line.split() for line in (broken.folder / "processes/attempts").read_text().splitlines()]
    assert attempts == [[number, attempts[0][1]] for number in "123"]


def test_skip_sets_the_signal_aside(broken):
    entity = broken.runner.resume("probe/1", skip=True)
    assert (entity.status, entity.variables["heard"], entity.due) == ("waiting", "0!", None)
    assert len(list(broken.runner.list())) == 1
    with pytest.raises(liteproc.InputError, match="without --skip"):
        broken.runner.resume("probe/1", skip=True)


@pytest.mark.parametrize(
    ("order", "cause"),
    [
        (["Clsoe", {}], 'Did you mean "Close"'),
        (["Do", {"say": 1}, "probe/2"], "say"),
        (["Do", {}, "prboe/2"], 'Did you mean "probe"'),
        (["Do", {}, "probe"], "machine/id"),
        (["Do", {}, None, "soon"], "soon"),
    ],
)
def test_a_procedure_that_sends_a_bad_signal_fails(probe, order, cause):
    assert cause in probe.send("probe/1", "Do", send=[order]).error["message"]


def test_endless_self_signals_fail(probe):
    entity = probe.send("probe/1", "Do", leak="task.signal('Do', task.event.data)")
    assert (entity.status, entity.error["code"], entity.variables) == ("failed", "maxSteps", {})
    assert probe.runner.resume("probe/1").status == "failed"
    assert probe.runner.resume("probe/1", skip=True).task == "Idle"
    assert probe.send("probe/1", "Do", send=[say("a")] * 19).status == "waiting"


def test_a_suspended_entity_keeps_its_signals_and_a_cancelled_one_takes_none(probe):
    probe.send("probe/1", "Do", say="a")
    probe.runner.suspend("probe/1")
    assert probe.runner.signal("Do", {"say": "b"}, to="probe/1")[0].fate == "queued"
    assert probe.runner.resume("probe/1").variables["heard"] == "ab"
    assert probe.runner.cancel("probe/1").status == "cancelled"
    with pytest.raises(liteproc.InputError, match="cancelled"):
        probe.send("probe/1", "Do")
    assert probe.send("probe/2", "Do", send=[say("c", "probe/1")], read="probe/1").variables["read"] is None
    assert probe.runner.store.pending() == []


@pytest.mark.parametrize(
    "leak",
    [
        "task.signal('Do', {'say': f'Bearer {token}'})",
        "task.signal('Do', {'say': [{token: 1}]}, 'probe/2', 5)",
        "task.signal('Do', to=f'probe/{token}')",
        "task.cancel_signal(sender=token)",
    ],
)
def test_a_signal_cannot_carry_a_secret(probe, leak):
    entity = probe.send("probe/1", "Do", leak=leak)
    assert (entity.status, entity.error["code"]) == ("failed", "secret")
    store = probe.runner.store
    assert "hunter2" not in repr([*store.scan("probe"), *store.logs(entity.id), *store.pending()])


@pytest.mark.parametrize("store_url", ["files"], indirect=True)
def test_only_a_procedure_that_kills_its_runner_time_after_time_fails(probe):
    deadly = "leak=__import__('os').kill(__import__('os').getpid(), 9)"
    codes = [probe.run("signal", "Do", "--to", "probe/1", "--var", deadly).code]
    while codes[-1] == -9:
        codes.append(probe.run("tick").code)
    assert codes == [-9] * 10 + [1]
    assert probe.runner.resume("probe/1", skip=True).status == "waiting"
