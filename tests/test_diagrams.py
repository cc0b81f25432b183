import html
import re
import shutil
from xml.etree import ElementTree

import pytest

from liteproc.diagrams import Marks, draw
from liteproc.diagrams.picture import Picture
from liteproc.errors import InputError
from sample_graphs import AWKWARD, EVERYTHING, PROCESSES, chain, compiled

needs_graphviz = pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
FORMATS = ["text", "mermaid", "dot", pytest.param("svg", marks=needs_graphviz), "graphml"]

ORDER = """
key: order
serviceTasks:
  - name: check
    handler: check
    exclusiveGateway: {name: is valid, expression: valid, onTrue: pack, onFalse: pendingQueue}
  - {name: pack, handler: pack, onError: check}
"""

DRAWING = """\
       ● start
       ▼
     ┌───────┐
  ╭─▶│ check │  ✓
  │  └─┬─────┘
  │    ▼
  │    ◇ is valid  ✓
╭─│────┤ else → pendingQueue
│ │    ▼ valid  ✓
│ │  ┌──────┐
│ │  │ pack │  ✗ FAILED
│ │  └─┬────┘
│ ╰────┤ error → check
│      ▼
│      ◉ end
│
│    ╭┄┄┄┄┄┄┄┄┄┄┄┄┄┄╮
╰───▶┆ pendingQueue ┆
     ╰┄┄┄┄┄┄┄┄┄┄┄┄┄┄╯
"""


def arrows(graph, marks=None):
    return {
        (box.title, " ".join(arrow.label), arrow.target.title): arrow
        for box in Picture(graph, marks or Marks()).boxes
        for arrow in box.arrows
    }


def elements(xml, tag):
    return ElementTree.fromstring(xml).findall(f".//{{*}}{tag}")


def test_a_process_shows_every_way_that_it_can_go():
    assert arrows(*compiled("process", EVERYTHING)).keys() == {
        ("start", "", "check"),
        ("check", "", "is valid"),
        ("is valid", "valid", "assess"),
        ("is valid", "else", "pendingQueue"),
        ("assess", "", "background"),
        ("assess", "", "credit"),
        ("credit", "", "score"),
        ("background", "", "assess joined"),
        ("score", "", "assess joined"),
        ("assess joined", "", "decide"),
        ("assess joined", "error", "fail"),
        ("decide", "score > 800", "reserve"),
        ("decide", "score > 600", "approve"),
        ("decide", "else", "fail"),
        ("approve", "", "reserve"),
        ("approve", "timeout", "remind"),
        ("remind", "", "approve"),
        ("reserve", "", "file"),
        ("reserve", "undo", "reserve.compensate"),
        ("file", "", "pay"),
        ("pay", "", "settle"),
        ("pay", "error 402", "undo and fail"),
        ("settle", "", "end"),
        ("any failure", "", "_onFailure"),
    }


def test_the_terminal_drawing_of_a_failed_run():
    marks = Marks(visited={"check", "pack"}, taken={("check", "pack")}, failed={"pack"})
    assert draw(*compiled("process", ORDER), marks=marks) == DRAWING


def test_marks_follow_a_run_through_forks_and_gateways():
    [loan] = compiled("process", EVERYTHING)
    taken = {("check", "assess"), ("background", "_end"), ("credit", "score")}
    marks = Marks({"check", "assess", "background", "credit"}, taken, waiting={"score"})
    assert {(source, target) for (source, _, target), a in arrows(loan, marks).items() if a.taken} == {
        ("start", "check"),
        ("check", "is valid"),
        ("is valid", "assess"),
        ("assess", "background"),
        ("assess", "credit"),
        ("background", "assess joined"),
        ("credit", "score"),
    }
    assert re.search("score.*WAITING", draw(loan, "text", marks))


@pytest.mark.parametrize("format", FORMATS[1:])
def test_marks_are_coloured(format):
    [order] = compiled("process", ORDER)
    plain, marked = draw(order, format), draw(order, format, Marks({"check"}, failed={"pack"}))
    assert all(fill in marked and fill not in plain for fill in ("#d3f5dc", "#ffd8d3"))


def test_ends_and_compensations_are_spelled_out_in_place():
    drawing = draw(*compiled("process", EVERYTHING), marks=Marks(taken={("decide", "_fail")}))
    assert "├ error → ◉ fail\n" in drawing
    assert "├ else → ◉ fail  ✓\n" in drawing
    assert "├ undo → reserve.compensate, release()\n" in drawing


def test_a_graph_app_shows_its_calls_and_conditions():
    drawing = draw(compiled("app", PROCESSES / "approval/approval.yaml")[0])
    assert "calls order.approval.price.requested" in drawing
    assert "approved == false" in drawing


def test_graphml_has_states_events_and_documentation():
    graphml = draw(*compiled("machine", PROCESSES / "bank/account.yaml"), "graphml")
    documentation = {node.get("id"): node[0].text for node in elements(graphml, "node")}
    assert list(documentation) == ["Initial", "Created", "Changed", "Transferred"]
    assert documentation["Created"] == "The balance is 0."
    edges = [(edge.get("source"), edge[0].text, edge.get("target")) for edge in elements(graphml, "edge")]
    assert len(edges) == 5
    assert ("Transferred", "ChangeBalance", "Changed") in edges
    assert "Change Balance" in [label.text for label in elements(graphml, "EdgeLabel")]


def test_names_stay_text_in_graphml():
    graphml = draw(chain(AWKWARD), "graphml")
    assert [node.get("id") for node in elements(graphml, "node")] == ["Initial 0", *AWKWARD]
    labels = {label.text for label in elements(graphml, "NodeLabel")}
    assert set(AWKWARD) - labels == {"<html><i>y"}
    assert "<html>&lt;html&gt;&lt;i&gt;y" in labels


@needs_graphviz
def test_names_stay_text_in_svg():
    texts = [text.text.strip() for text in elements(draw(chain(AWKWARD), "svg"), "text")]
    assert [name for name in AWKWARD if texts.count(name) < 3] == []


def test_names_stay_text_in_mermaid():
    labels = re.findall(r'^  n\d+ -->\|"(.*)"\| n\d+$', draw(chain(AWKWARD), "mermaid"), re.MULTILINE)
    assert [html.unescape(label.replace("#", "&#")) for label in labels] == AWKWARD
    assert not re.search(r'["<>`*_$|:%\\]|direction LR|1\. ', "".join(labels))


@pytest.mark.parametrize("format", FORMATS)
def test_control_characters_are_spelled_out(format):
    drawing = draw(chain(["\x1b[2Jwipe\x00", "two\nlines\u202e"]), format)
    assert "x1b" in drawing
    assert drawing.replace("\n", "").isprintable()


def test_boxes_fit_wide_and_combining_characters():
    drawing = draw(compiled("machine", {"key": "m", "initial": "注e\u0301", "states": {"注e\u0301": {}}})[0])
    assert "╭─────╮\n │ 注e\u0301 │\n ╰─────╯" in drawing


def test_a_large_tangle_stays_narrow_and_names_every_jump():
    count = 2_000
    tasks = [{"name": f"t{n}", "handler": "work", "onError": f"t{n // 2}"} for n in range(count)]
    drawing = draw(*compiled("process", {"key": "tangle", "serviceTasks": tasks}))
    assert max(map(len, drawing.splitlines())) < 50
    assert re.findall(r"error → t(\d+)", drawing) == [str(n // 2) for n in range(count)]


def test_svg_without_graphviz_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match="install graphviz"):
        draw(chain(["a"]), "svg")


def test_an_unknown_format_lists_the_known():
    with pytest.raises(InputError, match="text, mermaid, dot, svg or graphml"):
        draw(chain(["a"]), "png")
