"""Finding entities by their indexes, from `list` and from inside an entry procedure alike."""

import pytest

STOCK = {
    "a": {"colour": "red", "size": 1, "price": 30},
    "b": {"colour": ["red", "blue"], "size": 2, "price": 10},
    "c": {"colour": "blue", "size": 1, "price": 20},
    "d": {"colour": "red", "size": 2, "price": 20},
    "e": {"colour": "red", "price": 20},
    "f": {"colour": "red", "price": "free"},
}


@pytest.fixture
def stock(probe):
    probe.runner.signals({"name": "Do", "to": f"probe/{key}", "data": {"set": STOCK[key]}} for key in STOCK)
    return probe


def find(site, tags=None, after=None, **query):
    listed = site.runner.list("probe", where=tags, after=after and f"probe/{after}", **query)
    keys = [entity.key for entity in listed]
    assert (
        site.send("probe/asker", "Do", find={"tags": tags, "after": after, **query}).variables["found"]
        == keys
    )
    return "".join(keys)


def test_by_one_tag_by_all_and_by_any(stock):
    assert sorted(find(stock, {"colour": "blue"})) == ["b", "c"]
    assert sorted(find(stock, {"colour": "red", "size": 2})) == ["b", "d"]
    assert find(stock, [["colour", "red"], ["colour", "blue"]]) == "b"
    assert sorted(find(stock, any_tags={"colour": "blue", "size": 1})) == ["a", "b", "c"]
    assert find(stock, {"colour": "green"}) == ""


def test_a_range_goes_by_metric_and_then_id(stock):
    assert find(stock, metric_min=10, metric_max=30) == "bcdea"
    assert find(stock, metric_above=10, metric_below=30) == "cde"
    assert find(stock, {"colour": "red"}, metric_above=10, metric_max=30) == "dea"


def test_a_page_starts_after_the_last_id_seen(stock):
    assert [find(stock, metric_min=0, limit=2, after=last) for last in (None, "c", "e", "a")] == [
        "bc",
        "de",
        "a",
        "",
    ]
    first = find(stock, {"colour": "red"}, limit=3)
    assert sorted(first + find(stock, {"colour": "red"}, limit=3, after=first[-1])) == list("abdef")


def test_each_transition_renews_the_indexes(stock):
    stock.send("probe/b", "Do", set={"colour": "green", "price": 99})
    assert find(stock, {"colour": "blue"}) == "c"
    assert find(stock, {"colour": "green"}, metric_above=30) == "b"


def test_a_procedure_reads_by_id_and_by_machine(stock):
    entity = stock.send("probe/a", "Do", find={}, read="probe/nobody")
    assert (sorted(entity.variables["found"]), entity.variables["read"]) == (list(STOCK), None)


def test_a_limit_counts_only_entities_that_a_procedure_can_see(stock):
    stock.runner.cancel("probe/b")
    found = stock.send("probe/a", "Do", find={"metric_min": 0, "limit": 2}).variables["found"]
    assert found == ["c", "d"]
