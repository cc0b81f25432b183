import pytest

from sites import Site


@pytest.fixture
def site(tmp_path, store_url):
    with Site(tmp_path, store_url) as site:
        yield site


PROBE = """
key: probe
initial: Idle
maxSteps: 20
secrets: {token: {file: token}}
events:
  Do: {schema: {properties: {say: {type: string}}}}
  Urgent: {extends: Do}
states:
  Idle: {}
  Done: {event: Do, from: [Idle, Done], handler: obey}
  Closed: {event: Close, from: any}
indexes: {tags: [colour, size], metric: price}
"""

HANDLERS = """
import os


def obey(task):
    order, here = task.event.data, os.path.dirname(__file__)
    for name, data, *rest in order.get("send", ()):
        task.signal(name, data, *rest)
    if "cancel" in order:
        task.cancel_signal(**order["cancel"])
    if "leak" in order:
        eval(order["leak"], {"task": task, "token": task.secrets["token"]})
    if order.get("fragile"):
        with open(f"{here}/attempts", "a") as file:
            print(task.attempt, task.idempotency_key, file=file)
        if not os.path.exists(f"{here}/mended"):
            raise RuntimeError("it broke")
    values = {**order.get("set", {}), "heard": task.variables.get("heard", "") + order.get("say", "")}
    if "find" in order:
        values["found"] = [entity.key for entity in task.entities("probe", **order["find"])]
    if "read" in order:
        entity = task.entity(order["read"])
        values["read"] = entity and [entity.state, entity.variables["heard"]]
    return values | {"at": task.now.timestamp()}
"""


@pytest.fixture
def probe(site):
    """A site with a machine whose entry procedure does what each signal's data says."""
    site.write("processes/probe.yaml", PROBE)
    site.write("processes/handlers.py", HANDLERS)
    site.write("processes/token", "hunter2-and-more")
    return site
