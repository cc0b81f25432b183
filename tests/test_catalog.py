"""Finding, keeping and validating definitions in real folders."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from liteproc.catalog import Catalog, shelf
from liteproc.errors import DocumentError, InputError, NotFound, StoreError

APP = """app:
  id: shop
  version: '1'
  graphs:
    - $ref: parts/graph.yaml
"""
GRAPH = """subscribes: shop.open
activities:
  t1: {type: trigger}
"""


class Definitions:
    """As much of a store as a catalog uses."""

    location = "the test's store"

    def __init__(self):
        self.kept = {}
        self.definition, self.keep_definition = self.kept.get, self.kept.__setitem__


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "processes").mkdir()
    return tmp_path / "processes"


@pytest.fixture
def store():
    return Definitions()


@pytest.fixture
def catalog(folder, store):
    return Catalog([folder], store, str(folder.parent / "state" / "cache"))


def write(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
    return file


def define(file, key, task=None, **fields):
    tasks = [{"name": "a", **(task or {"set": {}})}]
    return write(file, json.dumps({"key": key, **fields, "serviceTasks": tasks}, indent=1))


def test_the_highest_version_wins_unless_one_is_named(folder, catalog):
    for version in (9, "10", 2):
        define(folder / str(version) / "p.json", "p", version=version)
    assert (catalog.find("p").version, catalog.find("p@2").folder) == (10, str(folder / "2"))
    assert [entry.version for entry in catalog.entries()] == [2, 9, 10]
    with pytest.raises(NotFound, match="versions 2, 9, 10"):
        catalog.find("p@3")


def test_not_found_says_where_it_looked_and_what_is_broken(folder, catalog):
    define(folder / "p.json", "orderProcess")
    write(folder / "torn.json", '{"serviceTasks": [')
    with pytest.raises(NotFound, match=f'in {folder}. Did you mean "orderProcess".*torn.json'):
        catalog.find("orderProces")
    assert catalog.find("orderProcess").key == "orderProcess"
    assert [Path(fault.file).name for fault in catalog.validate()] == ["torn.json"]


@pytest.mark.parametrize(
    "text",
    [
        '{"key": "p", "version": 2, "serviceTasks": [}',
        '{"key": "p", "ver',
        '{"key": "p", "version": 2, "serviceTask": [{"name": "a"}]}',
        '{"key": "p", "verison": 2, "serviceTasks": [{"name": "a", "set": {}}]}',
        '{"kye": "p", "version": 2, "serviceTasks": [{"name": "a", "set": {}}]}',
        '{"key": "p", "version": [2], "serviceTasks": [{"name": "a", "set": {}}]}',
    ],
)
def test_a_broken_version_does_not_give_way_to_a_lower_one(folder, catalog, text):
    define(folder / "one.json", "p", version=1)
    write(folder / "two.json", text)
    with pytest.raises(DocumentError, match=r"two\.json:1"):
        catalog.find("p")
    assert catalog.find("p@1").version == 1


def test_one_key_and_version_twice(folder, catalog):
    define(folder / "a.json", "p")
    define(folder / "b.json", "p", version="1")
    with pytest.raises(DocumentError, match=r"a\.json:2.*also defined in .*b\.json"):
        catalog.find("p")
    assert len(catalog.validate()) == 2


def test_other_files_are_passed_over(folder, store):
    define(folder / "p.json", "p")
    for hidden in (".git/p.json", "node_modules/p.json", "env/p.json", "p.scenarios.json"):
        define(folder / hidden, "p")
    write(folder / "env" / "pyvenv.cfg", "")
    write(folder / "input.json", '{"key": "A-1", "status": "new", "app": "web"}')
    write(folder / "places.json", '{"states": ["Goa"]}')
    write(folder / "pods.yaml", "labels:\n  app: web\n---\nkind: Pod\n")
    write(folder / "rows.json", '{"rows": [' + '{"key": 1},' * 50_000)
    (folder / "loop").symlink_to(folder)
    (folder / "self.json").symlink_to(folder / "self.json")
    (folder / "same.json").symlink_to(folder / "p.json")
    os.mkfifo(folder / "pipe.json")
    catalog = Catalog([folder, folder / "loop"], store, None)
    assert ([entry.key for entry in catalog.entries()], catalog.validate()) == (["p"], [])


def test_the_path_comes_from_the_environment_or_the_defaults(folder, monkeypatch):
    monkeypatch.chdir(folder.parent)
    monkeypatch.setenv("LITEPROC_PATH", f"a{os.pathsep}b")
    assert Catalog(None, None, None).folders == [os.path.abspath("a"), os.path.abspath("b")]
    with pytest.raises(NotFound, match=r"no definitions in .*no such folder"):
        Catalog(None, None, None).validate()
    monkeypatch.delenv("LITEPROC_PATH")
    assert Catalog(None, None, None).folders[0] == os.path.abspath("processes")


def test_a_file_off_the_path_calls_those_beside_it_and_on_it(folder, catalog):
    define(folder / "far.json", "far")
    define(folder.parent / "near.json", "near", {"call": "far"})
    graph = catalog.find(str(define(folder.parent / "main.json", "main", {"call": "near"})))
    assert [member.key for member in graph.family()] == ["main", "near", "far"]
    with pytest.raises(InputError, match="no definition"):
        catalog.find(str(write(folder / "data.json", "{}")))


def test_a_kept_family_outlives_its_files(folder, catalog, store):
    define(folder / "a.json", "a", {"call": "b@1"})
    define(folder / "sub" / "b.json", "b", {"call": "a"})
    define(folder / "b2.json", "b", version=2)
    graph = catalog.find("a")
    assert store.kept == {} and catalog.find("a") is graph
    catalog.keep(graph)
    shutil.rmtree(folder)
    child = Catalog([folder], store, None).load(graph.callees["b@1"].definition)
    assert (child.version, child.folder) == (1, str(folder / "sub"))
    assert child.callees["a"].callees["b@1"] is child
    assert child.callees["a"].definition == graph.definition


def test_a_damaged_definition_is_refused_and_stored_again(folder, catalog, store):
    define(folder / "p.json", "p")
    catalog.keep(graph := catalog.find("p"))
    store.kept.update({digest: content.replace(b'"a"', b'"b"') for digest, content in store.kept.items()})
    later = Catalog([folder], store, None)
    with pytest.raises(StoreError, match="damaged"):
        later.load(graph.definition)
    later.keep(later.find("p"))
    assert Catalog([folder], store, None).load(graph.definition).start == "a"


def test_a_stored_definition_is_not_checked_again(folder, catalog, store, monkeypatch):
    define(folder / "a.json", "a", {"call": "b"})
    define(folder / "b.json", "b")
    catalog.keep(graph := catalog.find("a"))
    monkeypatch.delattr("liteproc.formats.process.checks.checked_graphs")
    assert Catalog([folder], store, None).find("a").definition == graph.definition


def test_relocating_takes_this_machines_folder(folder, catalog, store):
    define(folder / "p.json", "p")
    catalog.keep(graph := catalog.find("p"))
    elsewhere = Catalog([define(folder.parent / "there" / "p.json", "p").parent], store, None)
    elsewhere.relocating = True
    assert elsewhere.load(graph.definition).folder == str(folder.parent / "there")


def test_edits_are_seen_even_within_one_tick(folder, catalog, monkeypatch):
    monkeypatch.setattr(shelf, "_stamp", lambda status: (0, 0, 0, 0))
    monkeypatch.setattr(shelf, "_settled", lambda status, at_ns: False)
    define(folder / "a.json", "a", {"call": "b"})
    for version in range(1, 4):
        define(folder / "b.json", "b", version=version)
        assert catalog.find("a").callees["b"].version == version


def test_edits_to_a_referenced_file_are_seen(folder, catalog, monkeypatch):
    monkeypatch.setattr(shelf, "_settled", lambda status, at_ns: True)
    write(folder / "app.yaml", APP)
    assert "graph.yaml" in str(catalog.validate()[0])
    write(folder / "parts" / "graph.yaml", GRAPH)
    assert catalog.find("shop.open").flow == "all"
    write(folder / "parts" / "graph.yaml", GRAPH.replace("open", "close"))
    assert [(entry.key, entry.kind) for entry in catalog.entries()] == [("shop.close", "app")]


def test_the_cache_spares_yaml_and_is_only_a_cache(folder, catalog):
    write(folder / "p.yaml", "key: p\nserviceTasks: [{name: first, set: {}}]")
    cache = folder.parent / "state" / "cache"
    code = f"""
import sys
from liteproc.catalog import Catalog
print(Catalog([{str(folder)!r}], None, {str(cache)!r}).find("p").start, "yaml" in sys.modules)
"""

    def run():
        return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.split()

    assert (run(), run()) == (["first", "True"], ["first", "False"])
    [file] = cache.iterdir()
    assert (file.stat().st_mode & 0o777, cache.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    file.write_bytes(file.read_bytes().replace(b"first", b"wrong"))
    assert catalog.find("p").start == "first"
    assert Catalog([folder], None, str(file / "unwritable")).find("p").start == "first"


def test_handlers_and_callees_are_faulted_at_their_lines(folder, catalog):
    write(folder / "handlers.py", "def charge(task): ...")
    text = "key: p\nserviceTasks:\n- name: a\n  handler: chrage\n- name: b\n  call: kyk\n- {name: c, call: m}"
    write(folder / "p.yaml", text)
    write(folder / "m.yaml", "key: m\nstates: {On: {event: Create, from: [_start]}}")
    define(folder / "kyc.json", "kyc")
    handler, callee, machine = catalog.validate(["p"])
    assert (handler.line, callee.line, machine.line) == (4, 6, 7)
    assert '"charge"' in handler.message and '"kyc"' in callee.message and "state machine" in machine.message
    with pytest.raises(DocumentError) as refused:
        catalog.find("p")
    assert refused.value.faults == [callee, machine]


def test_a_broken_callee_stops_its_caller(folder, catalog):
    define(folder / "a.json", "a", {"call": "b"})
    define(folder / "b.json", "b", {"sleep": "soon"})
    with pytest.raises(DocumentError, match=r"b\.json:6: serviceTasks\[0\]\.sleep"):
        catalog.find("a")
