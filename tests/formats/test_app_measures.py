"""What jobs leave to be found by: their measures, and the labels of their hooks. Time is passed in."""

from datetime import datetime

import pytest
from msgspec.structs import replace

from liteproc import measures
from liteproc.errors import InputError
from liteproc.events import Started
from liteproc.formats import app
from liteproc.inputs.documents import parse
from liteproc.rules.beginnings import computed_key, new_run
from liteproc.rules.labels import hook_label, hook_labels
from liteproc.rules.step import step
from liteproc.stores.contract import Record
from liteproc.stores.files import memory_store
from sample_records import put


def graph_of(text):
    faults = []
    [graph] = app.compile(parse(f"app: {{id: shop, graphs: [{text}]}}".encode(), "app.yaml"), faults)
    assert faults == []
    return graph


def at(time):
    return round(datetime.fromisoformat(f"2031-03-09T{time}Z").timestamp() * 1000)


def begin(graph, given, time="17:00"):
    start = Started(at(time), graph.key, graph.version, "definition", given, "digest", "nonce", "2031-03-09")
    start = replace(start, key=computed_key(graph, start))
    return step(graph, new_run(graph, f"run-{start.key}", start), start)


SALES = graph_of("""{
    subscribes: sale,
    activities: {
      t: {type: trigger, stats: {id: '{t.input.data.id}', key: '{t.output.data.shop}', measures: [
        {measure: sum, target: &price '{t.input.data.price}'},
        {measure: avg, target: *price}, {measure: mdn, target: *price},
        {measure: min, target: *price}, {measure: max, target: *price},
        {measure: count, target: &colour '{t.input.data.box.colour}'}, {measure: index, target: *colour}]}},
      a: {type: activity, job: {maps: {fee: 2}},
          stats: {measures: [{measure: sum, target: '{$job.data.fee}'}]}}
    },
    transitions: {t: [{to: a}]}
}""")
NOW = at("18:02")


@pytest.fixture(scope="module")
def store():
    store = memory_store()
    sales = [
        ("16:59:59.999", "north", 1000, "red"),
        ("17:00", "north", 1, "red"),
        ("17:04:59.999", "north", 2.5, "blue"),
        ("17:45", "south", 7, "red"),
        ("17:46", "north", "9", None),
        ("18:04:59.999", "north", 10, "red"),
        ("18:05", "north", 1000, "red"),
    ]
    for number, (time, shop, price, colour) in enumerate(sales):
        box = {"colour": colour} if colour else {}
        turn = begin(SALES, {"id": f"s{number}", "shop": shop, "price": price, "box": box}, time)
        record = Record(turn.run.id, 1, turn.run.start, "completed", published=tuple(turn.asides.published))
        put(store, record, process="sale")
    yield store
    store.close()


def values(answer):
    return {(each["type"], each["target"]): each["value"] for each in answer["measures"]}


def test_every_measure_over_an_hour_of_thirteen_buckets(store):
    answer = measures.measure(store, SALES, key="north", range="1h", end="NOW", now_ms=NOW)
    assert list(answer) == ["key", "granularity", "range", "end", "count", "measures", "segments"]
    assert [answer[field] for field in list(answer)[:5]] == ["north", "5m", "1h", "NOW", 4]
    assert values(answer) == {
        ("sum", "price"): 13.5,
        ("avg", "price"): 4.5,
        ("mdn", "price"): 2.5,
        ("min", "price"): 1,
        ("max", "price"): 10,
        ("count", "box/colour:red"): 2,
        ("count", "box/colour:blue"): 1,
        ("sum", "fee"): 8,
    }
    segments = answer["segments"]
    assert [segment["count"] for segment in segments] == [2, *[0] * 8, 1, 0, 0, 1]
    assert values(segments[0])["mdn", "price"] == 1.75
    assert segments[1] == {"time": "2031-03-09T17:05Z", "count": 0, "measures": []}


@pytest.mark.parametrize(
    ("query", "count"),
    [
        ({}, 5),
        ({"key": "south"}, 1),
        ({"key": "west"}, 0),
        ({"data": {"shop": "north"}}, 4),
        ({"range": "15m"}, 3),
        ({"start": "2031-03-09T16:55Z", "range": "5m"}, 3),
        ({"start": "2031-03-09T17:45Z"}, 3),
        ({"start": "2031-03-09T18:45+01:00", "end": "2031-03-09T17:45Z"}, 2),
        ({"end": "2031-03-09T17:00Z"}, 3),
        ({"range": "36500d"}, 6),
    ],
)
def test_queries(store, query, count):
    answer = measures.measure(store, SALES, **query, sparse=True, now_ms=NOW)
    assert answer["count"] == count
    assert "segments" not in answer


def test_ids_are_listed_by_facet_and_bucket(store):
    def segment(time, **jobs):
        time = f"2031-03-09T{time}Z"
        listed = [
            {"type": "ids", "target": f"box/colour:{colour}", "time": time, "count": 1, "ids": [job]}
            for colour, job in jobs.items()
        ]
        return {"time": time, "measures": listed}

    assert measures.ids(store, SALES, key="north", now_ms=NOW) == {
        "key": "north",
        "facets": ["box/colour:blue", "box/colour:red"],
        "granularity": "5m",
        "range": "1h",
        "start": "2031-03-09T17:02:00.000Z",
        "counts": [{"facet": "box/colour:blue", "count": 1}, {"facet": "box/colour:red", "count": 2}],
        "segments": [segment("17:00", blue="s2", red="s1"), segment("18:00", red="s5")],
    }
    chosen = measures.ids(store, SALES, facets=["box/colour:red", "box/colour:pink"], now_ms=NOW)
    assert [each["count"] for each in chosen["counts"]] == [3, 0]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ({"range": "soon"}, "not a duration"),
        ({"end": "yesterday"}, "not a time"),
        ({"range": "1h", "start": "2h", "end": "NOW"}, "two of them"),
        ({"start": "2032-01-01"}, "after the end"),
        ({"start": "0001-01-02T00:00Z"}, "limit of 110,000"),
        ({"data": {}}, "gives no key"),
        ({"data": {"shop": "north"}, "key": "north"}, "one of them"),
    ],
)
def test_bad_queries(store, query, message):
    with pytest.raises(InputError, match=message):
        measures.measure(store, SALES, **query, now_ms=NOW)


def test_a_graph_with_only_an_id_records_nothing(store):
    graph = graph_of("{subscribes: plain, activities: {t: {type: trigger, stats: {id: x}}}}")
    assert begin(graph, {}).asides.published == []
    assert (measures.has_measures(graph), measures.has_measures(SALES)) == (False, True)
    with pytest.raises(InputError, match="records no measures"):
        measures.measure(store, graph, now_ms=NOW)


def entry(wanted, field="order"):
    return f"{{actual: '{{$self.hook.data.{field}}}', expected: {wanted}}}"


ORDER = entry("'{t.output.data.order}'")


@pytest.mark.parametrize(
    ("conditions", "label"),
    [
        ("null", "id=J"),
        (f"{{match: [{entry('true', 'final')}, {ORDER}]}}", "order=7"),
        (f"{{match: [{entry('true', 'final')}, {entry("'{t.output.data.absent}'")}]}}", "final=true"),
        ("{match: [{expected: '{wait.hook.data.box.of}', actual: '{$job.metadata.jid}'}]}", "box.of=J"),
        (f"{{match: [{entry("'{$job.data.fixed}'")}]}}", "order=7"),
        (f"{{match: [{entry("{'@pipe': [['{$job.data.fixed}', 0], ['{@number.add}']]}")}]}}", "order=7"),
        (f"{{gate: or, match: [{ORDER}]}}", "order=7"),
        (f"{{gate: or, match: [{ORDER}, {entry('true', 'final')}]}}", ""),
        (f"{{match: [{entry("'{$job.data.moving}'")}]}}", ""),
        (f"{{match: [{entry("'{beside.output.data.order}'")}]}}", ""),
        (f"{{match: [{entry("'{@date.now}'")}]}}", ""),
        (f"{{match: [{entry(2, 'lines.length')}]}}", ""),
    ],
)
def test_a_waiting_job_is_labelled_only_with_what_cannot_change(conditions, label):
    graph = graph_of(
        """{
        subscribes: go,
        activities: {
          t: {type: trigger, stats: {id: J}, job: {maps: {moving: 7}}},
          before: {type: activity, job: {maps: {fixed: 7}}},
          beside: {type: worker, topic: work, job: {maps: {moving: 8}}},
          wait: {type: activity}
        },
        transitions: {t: [{to: before}, {to: beside}], before: [{to: wait}]},
        hooks: {poke: [{to: wait, conditions: CONDITIONS}]}
        }""".replace("CONDITIONS", conditions)
    )
    [tag] = begin(graph, {"order": 7}).run.tags
    assert tag == hook_label("poke", label)
    assert tag in hook_labels("poke", {"id": "J", "order": 7.0, "final": True, "box": {"of": "J"}})
