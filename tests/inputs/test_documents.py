import json
import random
import subprocess
import sys

import pytest
import yaml

from liteproc.errors import DocumentError
from liteproc.inputs import documents, yaml_text
from liteproc.inputs.documents import Document, parse, read

JSON = (
    '{\n  "name": "Zoë",\n  "tasks": [\n    1,\n    {"a:b": [],\n     "next":\n       {"x": null}}\n  ]\n}\n'
)
YAML = 'name: Zoë\n\ntasks:\n  - 1\n  - "a:b": []\n    next:\n      x: null\n'
LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))


@pytest.fixture(params=["libyaml", "python"])
def either_parser(request, monkeypatch):
    if request.param == "python":
        monkeypatch.setattr(yaml_text, "_LOADER", yaml.BaseLoader)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(("file", "text"), [("a.JSON", JSON), ("a.yml", YAML), ("a", JSON), ("a", YAML)])
def test_saved_forms_give_the_same_value_and_lines(file, text, encoding, newline):
    document = parse(text.replace("\n", newline).encode(encoding), file)
    assert document.value == json.loads(JSON)
    places = [
        (),
        ("tasks",),
        ("tasks", 0),
        ("tasks", 1, "next"),
        ("tasks", 1, "next", "x"),
        ("tasks", 9, "z"),
    ]
    assert [document.fault(place, "").line for place in places] == [1, 3, 4, 6, 7, 3]


def test_a_stored_document_has_no_lines():
    assert str(Document("a.json", {}).fault(("x", 0), "odd", warning=True)) == "a.json: warning: x[0]: odd"


def refusal(data, file):
    with pytest.raises(DocumentError) as caught:
        parse(data if isinstance(data, bytes) else data.encode(), file)
    [fault] = caught.value.faults
    return fault


@pytest.mark.parametrize("file", ["a.json", "standard input"])
@pytest.mark.parametrize(
    ("rest", "cause"),
    [
        ('"b": 2,}', "trailing comma"),
        ('// note\n"b": 2}', "comments"),
        ("“b”: 2}", "smart quote"),
        ("'b': 2}", "single quotes"),
        ('\xa0"b": 2}', "non-breaking"),
        ('"b": True}', "lower case"),
        ('"b": 007}', "cannot start with 0"),
        ('"b": "C:\\data"}', "backslash"),
        ('"b": "x\ty"}', "tab"),
        ('"b": [1', "ends too early"),
        ('"a": 2}', 'duplicate key "a"'),
        ('"\\u0061": "\\u003a"}', 'duplicate key "a"'),
        ('"b": NaN}', "not a finite number"),
        ('"b": -1e999}', "not a finite number"),
        ('"b": "\\ud800"}', "lone surrogate"),
        pytest.param(f'"b": {"9" * 4001}}}', "4,000 digits", id="digits"),
        pytest.param(f'"b": {"9" * 100_000}}}', "4,000 digits", id="more digits"),
        pytest.param(f'"b": {"[" * 100}{"]" * 100}}}', "100 levels", id="deep"),
        pytest.param(f'"b": {"[" * 1_000_000}', "100 levels", id="deeper"),
    ],
)
def test_bad_json_names_line_and_cause(file, rest, cause):
    fault = refusal('{"a": 1,\n' + rest, file)
    assert (fault.line, cause in fault.message) == (2, True), fault


@pytest.mark.parametrize(
    ("rest", "cause"),
    [
        ("a: 2", 'duplicate key "a"'),
        ("\tb: 2", "tab"),
        ("b: “x”", "smart quotes"),
        ("\xa0\xa0b: 2", "non-breaking"),
        ('b: "x\nc: 1', "not closed"),
        ("b: c: d", "colon"),
        ("b: {{ x }}", "quotes"),
        ("b: .inf", "not a finite number"),
        ("b: !!binary aGk=", "not JSON data"),
        ("b: !!python/object/apply:os.getcwd []", "not JSON data"),
        ("b: !!int x", "does not fit"),
        ("b: &b [*b]", "recursive"),
        ("b: \x07", "control character"),
        ("<<: 3", "merges objects"),
        ("---\nb: 2", "second document"),
        pytest.param(f"b: {'9' * 4001}", "4,000 digits", id="digits"),
        pytest.param(f"b: 0x{'f' * 3900}", "4,000 digits", id="hex digits"),
        pytest.param(f"b: {'[' * 100_000}", "100 levels", id="deep"),
    ],
)
def test_bad_yaml_names_line_and_cause(either_parser, rest, cause):
    fault = refusal("a: 1\n" + rest, "a.yaml")
    assert (fault.line, cause in fault.message) == (2, True), fault


def test_yaml_scalars_are_1_2(either_parser):
    text = "on: [no, 12:30, 2031-03-09, 1e3, 0755, 0o17, 0x1F, 1_000, ~, TRUE, '1', !!str 2]\n1.10: x\n---\n"
    assert parse(text.encode(), "a.yaml").value == {
        "on": ["no", "12:30", "2031-03-09", 1000.0, 755, 15, 31, "1_000", None, True, "1", "2"],
        "1.10": "x",
    }


def test_merges_prefer_own_keys_then_earlier_sources_and_copy():
    value = parse(b"a: &a {x: [1], y: 1}\nb: &b {y: 2, z: 2}\nc: {z: 3, <<: [*a, *b]}", "a.yaml").value
    assert value["c"] == {"x": [1], "y": 1, "z": 3}
    assert value["c"]["x"] is not value["a"]["x"]


@pytest.mark.parametrize("file", ["a.json", "a.yaml"])
def test_values_at_the_limits_are_read(file):
    text = "[" * 100 + "9" * 4000 + "]" * 100
    assert parse(text.encode(), file).value == json.loads(text)


def test_whole_file_refusals(tmp_path):
    assert "aliases expand" in refusal(LAUGHS, "a.yaml").message
    assert "100 levels" in refusal(f"- &a {'[' * 60}{']' * 60}\n- {'[' * 60}*a{']' * 60}", "a.yaml").message
    assert "64 MB" in refusal(bytes(documents.MAX_BYTES + 1), "a.json").message
    assert "empty" in refusal(" \n", "a.json").message
    assert "empty" in refusal("# nothing\n", "a.yaml").message
    assert str(refusal(JSON.encode("cp1252"), "a.json")).startswith("a.json:2: this is not UTF-8")
    with pytest.raises(DocumentError, match="folder"):
        read(tmp_path)
    with pytest.raises(DocumentError, match="no such file"):
        read(tmp_path / "gone.json")


@pytest.mark.parametrize(("file", "text"), [("a.json", JSON), ("a.yaml", YAML)])
def test_damaged_files_are_read_or_refused(file, text):
    chance = random.Random(1)
    for _ in range(1500):
        chars = list(text)
        for _ in range(chance.randint(1, 3)):
            chars[chance.randrange(len(chars))] = chance.choice([*"{}[]\"':,\\\n\t &*!|>-?#%0e\0\u2028", ""])
        try:
            document = parse("".join(chars).encode(), file)
        except DocumentError as error:
            assert error.faults[0].message
        else:
            assert document.fault(("tasks", 1, "next"), "").line >= 1


def test_clean_json_loads_nothing_slow():
    script = (
        "import sys; from liteproc.inputs import documents, schemas, variables, rows, times, references\n"
        "assert not schemas.Schema({'required': ['name']}).mismatches(documents.read('-').value)\n"
        "print(sys.modules.keys() & {'yaml', 'jsonschema', 'difflib'})"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], input=JSON.encode(), capture_output=True, check=True
    )
    assert done.stdout == b"set()\n"
