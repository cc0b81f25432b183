import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from liteproc.catalog import Catalog
from liteproc.graph import Handler
from liteproc.stubs import stubs
from liteproc.work.handlers import find_handler
from sample_graphs import AWKWARD, EVERYTHING, PROCESSES, chain, compiled

CLASHING = [
    "cast",
    "liteproc",
    "dict",
    "class",
    "Any",
    "a.b",
    "a-b",
    "a_b",
    "ﬁle",
    "__init__",
    "9",
    "\x00\n#",
]

PAYLOAD = {
    "required": ["id", "lines", "undescribed"],
    "properties": {
        "id": {"type": ["string", "null"]},
        "str": {"enum": ["a", '"b"\\', 1, True, None]},
        "price": {"allOf": [{"type": "number"}, {"type": "integer"}]},
        "lines": {"type": "array", "items": {"$ref": "#/$defs/line"}},
        "either": {"oneOf": [{"type": "boolean"}, {"$ref": "#/$defs/line"}]},
        "counts": {"type": "object", "additionalProperties": {"type": "number"}},
        "odd": {"properties": {name: {"type": "string"} for name in AWKWARD + CLASHING}},
    },
    "$defs": {
        "line": {
            "required": ["sku"],
            "properties": {"sku": {"type": "string"}, "parts": {"items": {"$ref": "#/$defs/line"}}},
        }
    },
}

APP = """
app: {id: post, version: 1}
graphs:
  - subscribes: post.send
    activities:
      start: {type: trigger}
      weigh:
        type: worker
        topic: parcel.weigh
        input: {schema: {required: [id], properties: {id: {type: string}}}, maps: {id: x}}
        output: {schema: {required: [grams], properties: {grams: {type: integer}}}}
    transitions: {start: [{to: weigh}]}
"""

USES = {
    "payload": """
def uses(data: PlaceData) -> None:
    from typing import assert_type

    assert_type(data["id"], str | None)
    assert_type(data["str"], Literal["a", '"b"\\\\', 1, True, None])
    assert_type(data["price"], int)
    assert_type(data["lines"][0]["sku"], str)
    assert_type(data["either"], bool | PlaceDataLinesItem)
    assert_type(data["counts"], dict[str, float])
    assert_type(data["odd"]["class"], str)
    assert_type(data["undescribed"], Any)
""",
    "process": """
def uses(variables: LoanVariables) -> CheckRequestResult:
    return {"valid": variables["amount"] > 0 and variables["papers"][0].isalpha() and variables["iban"]}
""",
    "app": """
def uses(parcel: ParcelWeighInput) -> ParcelWeighResult:
    return {"grams": parcel["id"]}  # type: ignore[typeddict-item]
""",
}


def samples():
    states = {"Placed": {"event": "Place", "from": "_start", "handler": "place"}}
    shop = [PROCESSES / "shop" / f"{name}.yaml" for name in ("product", "listing", "basket", "order")]
    return {
        "payload": compiled(
            "machine", {"key": "m", "events": {"Place": {"schema": PAYLOAD}}, "states": states}
        ),
        "awkward": [chain(AWKWARD + CLASHING)],
        "shop": [graph for file in shop for graph in compiled("machine", file)],
        "process": compiled("process", EVERYTHING),
        "app": compiled("app", APP),
        "nothing": compiled("process", "{key: p, serviceTasks: [{name: a, command: [ls]}]}"),
    }


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """Each sample's graphs, by the folder that holds their stubs as handlers.py."""
    root, graphs = tmp_path_factory.mktemp("stubs"), {}
    for name, sample in samples().items():
        (root / name).mkdir()
        (root / name / "__init__.py").touch()
        (root / name / "handlers.py").write_text(stubs(*sample) + USES.get(name, ""), encoding="utf-8")
        graphs[root / name] = sample
    return graphs


def test_stubs_pass_strict_mypy_and_type_the_data(written, monkeypatch):
    monkeypatch.setenv("MYPYPATH", str(Path(__file__).parents[1] / "core"))
    command = [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", *written]
    checked = subprocess.run(command, cwd=next(iter(written)).parent, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout


def test_every_handler_is_found_and_is_not_implemented(written):
    task = SimpleNamespace(variables={}, event=SimpleNamespace(data={}))
    for folder, graphs in written.items():
        for node in (node for graph in graphs for node in graph.nodes.values()):
            if isinstance(node.action, Handler):
                function = find_handler(node.action.name, str(folder))
                with pytest.raises(NotImplementedError) as raised:
                    function(task)
                assert raised.value.args == (node.action.name,)


def test_stubs_make_a_definition_validate(tmp_path):
    shutil.copy(PROCESSES / "approval/approval.yaml", tmp_path)
    (tmp_path / "handlers.py").write_text(stubs(*compiled("app", tmp_path / "approval.yaml")))
    graph = Catalog([tmp_path]).find("order.approval.requested")
    assert stubs(graph).count("NotImplementedError") == 2


def test_documentation_becomes_the_docstring_unchanged(written):
    [folder] = (folder for folder in written if folder.name == "awkward")
    assert [find_handler(name, str(folder)).__doc__ for name in AWKWARD] == AWKWARD


def test_handlers_in_other_modules_are_left_out():
    source = stubs(chain(["billing.cards:charge", "handlers:own"]))
    assert "def own(" in source
    assert "charge" not in source


def test_references_that_double_at_every_level_give_short_stubs():
    def level(number):
        below = {"$ref": f"#/$defs/{number + 1}"}
        return {"type": ["array", "object"], "items": below, "additionalProperties": below}

    schema = {"properties": {"a": level(0)}, "$defs": {n: level(n) for n in range(1, 60)} | {60: {}}}
    tasks = [{"name": "a", "handler": "a"}]
    assert (
        len(stubs(*compiled("process", {"key": "p", "inputSchema": schema, "serviceTasks": tasks}))) < 5_000
    )
