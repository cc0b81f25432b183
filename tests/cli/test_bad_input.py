"""Bad input is exit 2 with its place and cause, and starts nothing. Odd but sound input works."""

import json

import pytest

TASK = {"name": "copy", "set": {"copy": "{{ city }}"}}
LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 12))


def refused(space, *args):
    result = space.run(*args, "--json")
    assert (result.code, result.out) == (2, "")
    assert "Traceback" not in result.err
    assert not list(space.state.rglob("*.jsonl"))
    return result.err


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("v.json", '{\n"city": }', "v.json:2"),
        ("v.yaml", "city: [a\nb: c", "v.yaml:2"),
        ("v.json", "[1]", "an object"),
        ("v.json", "[" * 100_000, "levels"),
        ("v.yaml", LAUGHS, "aliases"),
    ],
    ids=["json", "yaml", "list", "deep", "aliases"],
)
def test_a_bad_variables_file(space, define, name, content, words):
    define(TASK)
    space.write(name, content)
    assert words in refused(space, "run", "p", "--vars", name)


def test_a_huge_variables_file(space, define):
    define(TASK)
    with space.write("v.json", "{").open("r+b") as file:
        file.truncate(2**33)
    assert "64 MB" in refused(space, "run", "p", "--vars", "v.json")


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["run", "p", "--var", "city"], "expected name=value"),
        (["run", "p", "--var", "size=big"], "--var size: expected"),
        (["run", "p", "--vars", "absent.json"], "absent.json"),
        (["run", "p", "--wait", "soon"], "not a duration"),
        (["run", "p", "--key", "\udcff"], "UTF-8"),
        (["run", "pp"], 'Did you mean "p"?'),
        (["run", "p", "--store", "mysql://me:hunter2@db"], "a store is postgresql://… or memory"),
        (["resume"], "name one run"),
        (["resume", "abc", "--all"], "--all takes no run"),
        (["show", "abc"], "no run"),
        (["list", "--status", "faild"], 'Did you mean "failed"?'),
        (["list", "--where", "city"], "expected name=value"),
        (["stats", "p", "--range", "1h"], "no measures"),
        (["init", "lone"], 'Did you mean "loan"?'),
    ],
    ids=lambda value: ascii(" ".join(value)) if isinstance(value, list) else "",
)
def test_a_bad_argument(space, define, args, words):
    define(TASK, inputSchema={"properties": {"size": {"type": "integer"}}})
    assert words in refused(space, *args)


def test_every_fault_of_a_definition_is_reported_with_its_line(space):
    tasks = "- {name: first, handler: absent, nextTask: secnod}\n- {name: second, set: {n: '{{ 1 + }}'}}\n"
    space.write("processes/p.yaml", f"key: p\nserviceTasks:\n{tasks}")
    message = refused(space, "run", "p")
    assert "p.yaml:3" in message
    assert "p.yaml:4" in message
    assert 'Did you mean "second"?' in message
    checked = space.run("validate", "--json")
    assert (checked.code, checked.json["valid"]) == (2, False)
    assert {(fault["line"], fault["place"]) for fault in checked.json["faults"]} == {
        (3, "serviceTasks[0].handler"),
        (3, "serviceTasks[0].nextTask"),
        (4, "serviceTasks[1].set.n"),
    }


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_people_save_them(space, encoding):
    definition = json.dumps({"key": "p", "serviceTasks": [TASK]}, indent=1)
    space.write("processes/p.json", definition.replace("\n", "\r\n").encode(encoding))
    space.write("v.yaml", "# Où\r\ncity: Besançon\r\n".encode(encoding))
    assert space.run("run", "p", "--vars", "v.yaml", "--json").json["variables"]["copy"] == "Besançon"


def test_a_key_is_never_a_path(space, define, tmp_path):
    define(TASK)
    assert space.run("run", "p", "--var", "city=York", "--key", "../../escaped").code == 0
    assert space.run("show", "p/../../escaped", "--json").json["key"] == "../../escaped"
    assert not list(tmp_path.rglob("*escaped*"))


def test_state_that_cannot_be_written_is_exit_74(space, define):
    define(TASK)
    result = space.run("run", "p", "--var", "city=York", "--state-dir", space.write("file", "") / "state")
    assert result.code == 74
    assert "Traceback" not in result.err
