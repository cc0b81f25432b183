from urllib.parse import quote

import pytest

from liteproc.errors import EvaluationError
from liteproc.expressions import Template, as_text

NAMES = {"n": 7, "tags": ["a", "é"], "nothing": None, "query": "a b&c", "hostile": "{{ n }}"}


@pytest.mark.parametrize(
    ("source", "rendered"),
    [
        ("{{ n }}", 7),
        ("{{nothing}}", None),
        (" {{ n }}", " 7"),
        ("{{ n }}{{ n > 1 }} {{ tags }}", '7true ["a","é"]'),
        ("{{ '}}' }} and {{ '{{' }}", "}} and {{"),
        ("{{ {'a': {'b': n}}}}", {"a": {"b": 7}}),
        ('{"n":{{ n }}}', '{"n":7}'),
        ("it's {{ 'O''Neill' }}'s", "it's O'Neill's"),
        ("[{{ nothing ?: '' }}]", "[]"),
        ("{{ hostile }} {{ hostile }}", "{{ n }} {{ n }}"),
        ({"{{ n }}": [1, {"deep": "{{ n + 1 }}"}]}, {"{{ n }}": [1, {"deep": 8}]}),
    ],
)
def test_render(source, rendered):
    template = Template(source)
    assert template.check() == []
    assert template.render(NAMES) == rendered


def test_only_values_inside_text_are_quoted():
    assert Template("/find?q={{ query }}&n={{ n }}").render(NAMES, quote) == "/find?q=a%20b%26c&n=7"
    assert Template("{{ query }}").render(NAMES, quote) == "a b&c"


def test_null_inside_text_is_an_error():
    with pytest.raises(EvaluationError, match="'nothing' is null"):
        Template("rm /data/{{ nothing }}").render(NAMES)


def test_constant_parts_are_shared_and_the_source_is_kept():
    source = {"fixed": {"a": ["}}"]}, "filled": ["{{ n }}"]}
    assert Template(source).render(NAMES)["fixed"] is source["fixed"]
    assert source["filled"] == ["{{ n }}"]
    assert Template(source["fixed"]).constant
    assert not Template(source).constant


def test_every_fault_has_its_place():
    template = Template({"a": ["{{ n = 1 }} {{ n }} {{ n", "fine"], "b": "{{ }}"})
    faults = template.check()
    assert [place for place, _ in faults] == [("a", 0), ("a", 0), ("b",)]
    assert "no closing }}" in faults[1][1]
    assert [(place, each.text) for place, each in template.expressions()] == [
        (("a", 0), "n = 1"),
        (("a", 0), "n"),
        (("b",), ""),
    ]
    with pytest.raises(EvaluationError, match="no closing"):
        template.render(NAMES)


def test_as_text():
    values = ["a", 10**30, 1.5, None, {"a": [True]}]
    assert [as_text(value) for value in values] == ["a", str(10**30), "1.5", "null", '{"a":[true]}']
