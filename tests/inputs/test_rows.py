import csv
import io
import os
import random
import sys

import pytest

from liteproc.errors import InputError
from liteproc.inputs.lines import MAX_ROW_CHARS
from liteproc.inputs.rows import Row, Rows

SCHEMA = {
    "properties": {"qty": {"type": "integer"}, "price": {"type": "number"}, "paid": {"type": "boolean"}}
}
CLEAN = "id,name,qty\n00123,Zoë,2\n00124,Bo,3\n"
EXPORTS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", ", "),
    "declared": "sep=;\n" + CLEAN.replace(",", ";"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "empty rows": "\n,,\n" + CLEAN.replace("\n", "\n,,\n\n"),
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "title": "Open orders\nMarch 2031\n" + CLEAN,
    "padded title": "Orders,,\n,,\n" + CLEAN,
    "title with a comma": "Orders, March\n\n" + CLEAN.replace(",", ";"),
    "joined": CLEAN.replace("00124", "id,name,qty\n00124"),
}


@pytest.fixture
def rows(tmp_path):
    def rows(data, name="rows.csv", schema=SCHEMA, expected=()):
        (tmp_path / name).write_bytes(data if isinstance(data, bytes) else data.encode())
        return list(Rows(tmp_path / name, schema, expected))

    return rows


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("export", EXPORTS)
@pytest.mark.parametrize(("schema", "number"), [(SCHEMA, int), (None, str)])
def test_exports_give_the_same_rows(rows, export, encoding, schema, number):
    assert [row.values for row in rows(EXPORTS[export].encode(encoding), schema=schema)] == [
        {"id": "00123", "name": "Zoë", "qty": number(2)},
        {"id": "00124", "name": "Bo", "qty": number(3)},
    ]


def test_known_names_are_respelled_and_cells_typed(rows):
    found = rows(" ID ,Qty,PAID,Note\n1,,TRUE,\n", expected=["id"])
    assert found == [Row(2, {"id": "1", "paid": True, "Note": ""})]


def test_a_single_column_keeps_other_separators(rows):
    assert [row.values for row in rows("name\nLee; Bo\nKay; Al\n", expected=["name"])] == [
        {"name": "Lee; Bo"},
        {"name": "Kay; Al"},
    ]


@pytest.mark.parametrize(
    ("separator", "cell", "price"),
    [
        (",", "1.234", 1.234),
        (",", '"1,234"', None),
        (",", '"1.234,5"', None),
        (";", "12,5", 12.5),
        (";", "0,125", 0.125),
        (";", "1,234", None),
        (";", "1.234", None),
    ],
)
def test_ambiguous_numbers_are_rejected(rows, separator, cell, price):
    [row] = rows(f"id{separator}price\na{separator}{cell}\n")
    assert row.values == (price and {"id": "a", "price": price})
    assert price or row.problem.startswith("price: ")


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (b"b,x", "expected 3 cells"),
        (b"b,Lee, Bo,", "expected 3 cells"),
        (b"b,x,many", "qty: expected a whole number"),
        (b"b,Zo\xeb,1", "not UTF-8"),
        (b'b,"x,1', "not closed"),
    ],
)
@pytest.mark.parametrize("last", [b"d,x,1", b'd,"x",1'])
def test_a_bad_csv_row_spoils_no_other(rows, bad, cause, last):
    found = rows(b"\n".join([b"id,name,qty", b"a,x,1", bad, b"c,x,1", last]))
    assert [(row.line, row.values and row.values["id"]) for row in found] == [
        (2, "a"),
        (3, None),
        (4, "c"),
        (5, "d"),
    ]
    assert cause in found[1].problem


def test_two_stray_quotes_hide_no_rows_silently(rows):
    [row] = rows('id,name,qty\na,"x,1\nb,y,1\nc,5",1\n')
    assert "ends on line 4" in row.problem


def test_what_csv_writes_is_read_back(rows):
    chance = random.Random(1)
    table = [[str(n), "".join(chance.choices('ab ;"\né', k=8)), "x"] for n in range(300)]
    text = io.StringIO()
    csv.writer(text).writerows([["id", "note", "tag"], *table])
    assert [list(row.values.values()) for row in rows(text.getvalue())] == table


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (b'{"a": 1,}', "trailing comma"),
        (b"[1]", "expected an object"),
        (b'{"a": {"b": 1, "b": 1}}', "duplicate key"),
        (b'{"a": "\xeb"}', "not UTF-8"),
        pytest.param(b'{"a":' * 101 + b"1" + b"}" * 101, "100 levels", id="deep"),
        pytest.param(b"x" * (MAX_ROW_CHARS + 9), "16 MB", id="long"),
    ],
)
def test_a_bad_json_row_spoils_no_other(rows, bad, cause):
    first, good, second, last = rows(b"\n".join([bad, b'{"a": 1}', b"", bad, b'{"a": 2}']), "rows")
    assert (good, last) == (Row(2, {"a": 1}), Row(5, {"a": 2}))
    assert cause in first.problem
    assert (second.line, second.problem) == (4, first.problem)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ('[{"a": 1}]', "JSON array"),
        ('[\n{"a": 1}\n]', "JSON array"),
        ('{\n"a": 1\n}', "on one line"),
        ("a,b,a\nx,y,z\n", "two columns"),
        ("1,Bo\n2,Al\n", "Add a header"),
        ("Report,March\nid,name,city\nx,y,z\n", "cannot tell"),
        (b"n\xe9,b\nx,y\n", "not UTF-8"),
        (b"PK\x03\x04", "workbook"),
    ],
)
def test_an_unusable_file_is_refused(rows, data, cause):
    with pytest.raises(InputError, match=cause):
        rows(data, "rows")


def test_a_file_reports_progress_and_can_be_read_again(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"a": 1}\n' * 5000)
    source = Rows(tmp_path / "a.jsonl")
    positions = [source.position for _ in source]
    assert 0 < positions[0] < positions[-1] == source.size == 45_000
    assert len(list(source)) == 5000


@pytest.mark.parametrize("expected", [(), ["id"]])
@pytest.mark.parametrize(
    "sent",
    ['{"id": "a"}\n', "id\na\n", "id,n\r\na,1\r\n", "Open orders\nid;n\na;1\n", "Orders,\nid,n\na,1\n"],
)
def test_standard_input_yields_a_row_before_more_arrives(monkeypatch, sent, expected):
    reading, writing = os.pipe()
    os.set_blocking(reading, False)  # So reading too far fails, rather than hangs.
    with open(reading) as stdin, open(writing, "wb", buffering=0) as pipe:
        monkeypatch.setattr(sys, "stdin", stdin)
        pipe.write(sent.encode())
        assert next(iter(Rows("-", expected=expected))).values["id"] == "a"


def test_totals_are_not_data(rows):
    found = rows("name,price\nTotal,1\nShell,2\nTotal,3\n")
    assert [row.values and row.values["price"] for row in found] == [1, 2, None]
    assert "totals" in found[2].problem
