"""A review reads definitions afresh and reports all their faults, with those that only show between files."""

import os
from collections.abc import Iterator
from functools import cache, reduce
from operator import getitem
from typing import Any

from liteproc.catalog.bundles import calls, pick
from liteproc.catalog.index import UNKNOWN_VERSION, Choose, Index, twice
from liteproc.catalog.shelf import Listing
from liteproc.errors import DocumentError, Fault, InputError, NotFound, Place
from liteproc.formats import format_of
from liteproc.graph import Graph, Handler
from liteproc.inputs.documents import Document, read
from liteproc.inputs.values import show


def review(listings: list[Listing], index: Index, choose: Choose, handlers: bool) -> list[Fault]:
    """The faults of these files and of all that they call, by file and line."""
    faults: list[Fault] = []
    queue, handler_error, told = list(listings), cache(_handler_error), set[str]()
    for listing in queue:
        assert listing.kind
        try:
            document = format_of(listing.kind).prepare(read(listing.file))
        except DocumentError as error:
            faults += error.faults
            continue
        graphs = format_of(listing.kind).compile(document, faults)
        faults += _duplicates(listing, document, index)
        for graph in graphs:
            for node, name in calls(graph):
                try:
                    if not pick(graphs, name) and (callee := _callee(name, choose)) not in queue:
                        queue.append(callee)
                except InputError as error:
                    faults.append(document.fault(_place_of(name, document, node.place), str(error)))
            for place, name in _handlers(graph) if handlers else ():
                trouble = handler_error(name, os.path.dirname(listing.file))
                if trouble and (message := str(trouble)) not in told:
                    faults.append(document.fault(_place_of(name, document, place), message))
                    if not isinstance(trouble, NotFound):
                        told.add(message)  # A broken module is one fault, however many tasks use it.
    return sorted(dict.fromkeys(faults), key=lambda fault: (fault.file, fault.line or 0))


def _callee(name: str, choose: Choose) -> Listing:
    if (listing := choose(name)).kind == "machine":
        raise InputError(f"{show(name)} is a state machine, which never returns. Send it a signal instead")
    return listing


def _duplicates(listing: Listing, document: Document, index: Index) -> Iterator[Fault]:
    for key, version in listing.offers:
        rivals = [] if version == UNKNOWN_VERSION else index.matches(f"{key}@{version}")
        if listing in rivals and (others := [one for one in rivals if one is not listing]):
            yield document.fault(_place_of(key, document, ()), twice(key, others[0].file))


def _handlers(graph: Graph) -> list[tuple[Place, str]]:
    nodes = graph.nodes.values()
    return [(node.place, node.action.name) for node in nodes if isinstance(node.action, Handler)]


def _handler_error(name: str, folder: str) -> InputError | None:
    from liteproc.work.handlers import find_handler

    try:
        find_handler(name, folder)
    except InputError as error:
        return error
    return None


def _place_of(name: str, document: Document, place: Place) -> Place:
    """Narrow a place to the field that holds the name, which each format calls something else."""
    value: Any = reduce(getitem, place, document.value)
    fields = ("handler", "call", "topic", "subtype", "key") if isinstance(value, dict) else ()
    return next(((*place, field) for field in fields if value.get(field) == name), place)
