import pytest

from liteproc.errors import DocumentError
from liteproc.inputs.documents import read
from liteproc.inputs.references import resolve_refs


@pytest.fixture
def resolve(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "parts").mkdir()

    def resolve(text, **parts):
        for name, part in parts.items():
            (tmp_path / "parts" / f"{name}.yaml").write_text(part)
        (tmp_path / "app.yaml").write_text(text)
        return resolve_refs(read("app.yaml"))

    return resolve


def test_references_chain_and_faults_name_where_the_value_stands(resolve):
    document = resolve(
        "a:\n  $ref: parts/one.yaml#/x~1y\n  size: 2\nb: {$ref: '#/a/list/1'}",
        one="x/y: {$ref: two.yaml}",
        two="size: 1\nlist:\n  - p\n  - q\n",
    )
    assert document.value == {"a": {"size": 2, "list": ["p", "q"]}, "b": "q"}
    assert document.files == ["app.yaml", "parts/one.yaml", "parts/two.yaml"]
    faults = [
        document.fault(place, "") for place in [("a", "size"), ("a", "list", 0), ("b",), ("a", "list", 7)]
    ]
    assert [(fault.file, fault.line) for fault in faults] == [
        ("app.yaml", 3),
        ("parts/two.yaml", 3),
        ("parts/two.yaml", 4),
        ("parts/two.yaml", 2),
    ]


def test_every_bad_reference_is_reported_once(resolve):
    causes = {
        "a: {$ref: gone.yaml}": "no file",
        "b: {$ref: '#/tree/kid'}": 'Did you mean "kids"',
        "c: {$ref: 'https://example.invalid/a'}": "only local files",
        "tree: {kids: {$ref: '#/tree'}}": "circular",
        "d: {$ref: '#/d/x'}": "circular",
        "e: {$ref: 3}": "expected text",
    }
    with pytest.raises(DocumentError) as caught:
        resolve("\n".join(causes))
    assert [fault.line for fault in caught.value.faults] == [1, 2, 3, 4, 5, 6]
    for fault, cause in zip(caught.value.faults, causes.values(), strict=True):
        assert cause in fault.message


@pytest.mark.parametrize(
    ("link", "count", "cause"),
    [
        ("[{0}, {0}, {0}]", 30, "expand to more"),
        ("{0}", 300, "100 references"),
        ("[[[{0}]]]", 50, "100 levels"),
    ],
)
def test_expansion_is_limited(resolve, link, count, cause):
    links = [f"a{n}: " + link.format(f"{{$ref: '#/a{n + 1}'}}") for n in range(count)]
    with pytest.raises(DocumentError, match=cause):
        resolve("\n".join([*links, f"a{count}: {'x' * 10_000}"]))
