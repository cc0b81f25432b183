"""Tells definitions from other files by their content. A near miss is a broken definition."""

import json
import re
from typing import Any

from liteproc.catalog.index import UNKNOWN_VERSION
from liteproc.formats import Kind

HEAD_BYTES = 2**18

type Offer = tuple[str, int | str]
"""The key and version of a graph."""

_MARKS: dict[Kind, str] = {"process": "serviceTasks", "app": "graphs|app", "machine": "states"}


def head_text(data: bytes) -> str:
    return data[:HEAD_BYTES].decode(json.detect_encoding(data), "replace")


def likely_kind(head: str, large: bool) -> Kind | None:
    """Judge by how a file begins, without parsing it. None means that it cannot be a definition."""
    if re.match(r"\s*(\[|- )", head):
        return None
    for kind, mark in _MARKS.items():
        # Large files are mostly data, and slow to parse, so more is asked of them.
        if _field(mark, head) and (not large or _field("key|graphs|serviceTasks", head)):
            return kind
    return "process" if not large and _field("key", head) else None


def meant_as_definition(head: str) -> bool:
    """For a file that does not parse. In YAML, an indented `app` or `key` is some other tool's."""
    return bool(re.search(r"""(?m)(?:(?:^|["'{])(?:key|states|app|graphs)|serviceTasks)["']?\s*:""", head))


def kind_of(value: Any) -> Kind | None:
    match value:
        case {"serviceTasks": _}:
            return "process"
        case {"app": {"graphs": _} | {"$ref": _}} | {"app": dict(), "graphs": _}:
            return "app"
        case {"graphs": [{"subscribes": _} | {"activities": _} | {"$ref": _}, *_]}:
            return "app"
        case {"states": _, "key": _}:
            return "machine"
        case {"states": states} if _holds(states, "event"):
            return "machine"
        case {"key": _} if _holds(value.get("tasks") or _misspelt("serviceTasks", value), "name"):
            return "process"
        case {"key": _} if _holds(_misspelt("states", value), "event"):
            return "machine"
        case {"app": dict(app)} if isinstance(_misspelt("graphs", value | app), list):
            return "app"
    return None


def intended_offers(value: dict[str, Any], offers: list[Offer]) -> list[Offer]:
    """Allow for a faulty key or version, or an older version would take this one's place unnoticed."""
    if not offers and isinstance(key := _misspelt("key", value), str):
        return [(key, UNKNOWN_VERSION)]
    if "key" not in value:
        return offers
    if "version" in value:
        written = str(value["version"]).removesuffix(".0").lstrip("0")
        misread = type(value["version"]) not in (int, float, str) or any(
            version == 1 and written != "1" for _, version in offers
        )
    else:
        misread = _misspelt("version", value) is not None
    return [(key, UNKNOWN_VERSION if misread else version) for key, version in offers]


def guessed_offers(head: str) -> list[Offer]:
    """What a file that does not parse seems to offer."""
    versions = set(_field("version", head))
    version = versions.pop() if len(versions) == 1 else ""
    keys = _field("subscribes", head) or _field("key", head)[:1]
    return [(key, version or UNKNOWN_VERSION) for key in keys if key]


def _field(names: str, text: str) -> list[str]:
    """The start of the value of each field with one of these names."""
    return re.findall(rf"""(?<![\w$.-])(?:{names})["']?[ \t\xa0]*:[ \t\xa0]*["']?([^\s"',}}]*)""", text)


def _holds(members: Any, field: str) -> bool:
    members = list(members.values()) if isinstance(members, dict) else members
    return isinstance(members, list) and any(isinstance(one, dict) and field in one for one in members)


def _misspelt(field: str, value: dict[str, Any]) -> Any:
    """The value of the field whose name is closest to this one, if any is close."""
    from difflib import get_close_matches

    names = {name.casefold(): name for name in value if not name.startswith("x-")}
    close = get_close_matches(field.casefold(), names, n=1, cutoff=0.65)
    return value[names[close[0]]] if close else None
