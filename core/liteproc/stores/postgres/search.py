"""A query, as SQL over the table of runs. Users' values travel only as parameters."""

from typing import Any

from liteproc.stores.contract import Query
from liteproc.stores.postgres.rows import label, tag_labels

LAST_CHARACTER = "\U0010ffff"


class Search:
    def __init__(self, query: Query) -> None:
        self.values: list[Any] = []
        self._conditions = ["true" if query.with_pruned else "NOT pruned"]
        self._select(query)
        self._measure(query)
        if query.id_part is not None:
            self._match(label(query.id_part))
        if last := query.after:
            if query.by_metric:
                place = str(last.metric), label(last.key or ""), label(last.id)
                self._require("(metric, coalesce(key, ''), id) > ({}::numeric, {}, {})", *place)
            else:
                self._require("(started, id) < ({}, {})", last.started, label(last.id))
        self.order = "metric, coalesce(key, ''), id" if query.by_metric else "started DESC, id DESC"

    @property
    def where(self) -> str:
        return " AND ".join(self._conditions)

    def _select(self, query: Query) -> None:
        for condition, value in {
            "process = {}": query.process and label(query.process),
            "key = {}": query.key and label(query.key),
            "batch = {}": query.batch and label(query.batch),
            "status = ANY({})": list(query.statuses) or None,
            "started >= {}": query.started_since,
            "due <= {}": query.due_by,
            "final = {}": query.final or None,
            "tags @> {}": tag_labels(query.all_tags) or None,
            "tags && {}": tag_labels(query.any_tags) or None,
        }.items():
            if value is not None:
                self._require(condition, value)

    def _measure(self, query: Query) -> None:
        if query.by_metric:
            self._require("metric IS NOT NULL")
        for sign, bound in (">", query.metric_min), ("<", query.metric_max):
            if bound:
                self._require(f"metric {sign}{'=' if bound[1] else ''} {{}}::numeric", str(bound[0]))

    def _match(self, part: str) -> None:
        starts = "id BETWEEN {0} AND {1}"
        either = f"""id IN (
            SELECT id FROM runs WHERE {starts}
            UNION ALL SELECT id FROM runs
            WHERE strpos(id, {{0}}) > 0 AND NOT EXISTS (SELECT FROM runs WHERE {starts} AND {self.where}))"""
        self._require(either, part, part + LAST_CHARACTER)

    def _require(self, condition: str, *values: Any) -> None:
        first = len(self.values) + 1
        self.values += values
        self._conditions.append(condition.format(*(f"${first + n}" for n in range(len(values)))))
