"""The catalog finds processes by name in the folders of its path, and keeps those that were run in a store.

What it finds is always what the files say now. What it loads is always what they said when it was kept.
"""

import os
from collections.abc import Sequence
from contextlib import suppress
from threading import RLock
from typing import TYPE_CHECKING

from msgspec import Struct

from liteproc.catalog.bundles import Source, calls, link, pack, pick, unpack
from liteproc.catalog.index import Choose, Index, rank
from liteproc.catalog.shelf import SUFFIXES, Listing, Shelf, digest_of
from liteproc.errors import DocumentError, Fault, InputError, JournalDamaged, NotFound
from liteproc.formats import Kind
from liteproc.graph import Graph
from liteproc.inputs.documents import refusal
from liteproc.inputs.values import either, show

if TYPE_CHECKING:
    from liteproc.stores.contract import Store


class Entry(Struct, frozen=True):
    key: str
    version: int | str
    kind: Kind
    file: str


class _Found(Struct, frozen=True):
    """A linked graph, with the files that its name and those of its callees led to."""

    graph: Graph
    root: Listing
    callees: dict[str, Listing]

    def holds(self, root: Listing, choose: Choose) -> bool:
        return root is self.root and all(choose(name) is listing for name, listing in self.callees.items())


class _Unsound(Exception):
    """Something in a family is wrong. A review will say what."""


class Catalog:
    relocating = False  # Whether a loaded process takes the folder that its key has on this machine.

    def __init__(
        self,
        path: Sequence[str | os.PathLike[str]] | None = None,
        store: Store | None = None,
        cache_dir: str | None = None,
    ) -> None:
        folders = (os.path.abspath(os.path.expanduser(folder)) for folder in path or _default_path())
        self.folders = list(dict.fromkeys(folders))
        self._store, self._cache_dir = store, cache_dir
        self._lock = RLock()
        self._shelves: dict[tuple[str, bool], Shelf] = {}
        self._found: dict[str, _Found] = {}
        self._graphs: dict[str, Graph] = {}
        self._unkept: dict[str, list[Source]] = {}

    def find(self, name: str) -> Graph:
        """The process that a key, `key@version`, topic or file's path names, linked to all that it calls."""
        with self._lock:
            index = self._index(self.folders)
            root, choose = self._locate(name, index)
            if len(index.matches(name)) <= 1:
                with suppress(_Unsound, NotFound, DocumentError):
                    found = self._found.get(name)
                    if not (found and found.holds(root, choose)):
                        found = self._found[name] = self._build(name, root, choose)
                    return found.graph
            from liteproc.catalog.review import review

            if errors := [fault for fault in review([root], index, choose, False) if not fault.warning]:
                raise DocumentError(errors)
            raise refusal(root.file, "it changed while it was being read. Try again")

    def keep(self, graph: Graph) -> None:
        """Store the graph's definition durably, so that `load` can return it from now on."""
        if self._store and (sources := self._unkept.get(digest := graph.definition.partition(":")[0])):
            for content in dict.fromkeys([pack(sources), *(source.alone() for source in sources)]):
                self._store.keep_definition(digest_of(content), content)
            self._unkept.pop(digest, None)

    def load(self, ref: str) -> Graph:
        """The graph whose `definition` this is, whatever has become of its files."""
        if ref not in self._graphs:
            assert self._store, "only a catalog with a store can load"
            digest = ref.partition(":")[0]
            sources = unpack(digest, self._store.definition(digest), self._store.location)
            graphs = link(digest, sources, [source.compile(None) for source in sources])
            with self._lock:
                if self.relocating:
                    self._relocate(graphs)
                self._graphs = {graph.definition: graph for graph in graphs} | self._graphs
        return self._graphs[ref]

    def was_edited(self, ref: str) -> bool:
        """Whether the file that this definition came from now holds another, sound one for its key."""
        kept = self.load(ref)
        with suppress(InputError):
            present = self.find(kept.key)
            return present.file == kept.file and present.definition != ref
        return False

    def validate(self, names: Sequence[str] = ()) -> list[Fault]:
        """The errors and warnings of these processes and those that they call, or of all on the path."""
        from liteproc.catalog.review import review

        with self._lock:
            index = self._index(self.folders)
            if names:
                located = (self._locate(name, index) for name in names)
                faults = (review([root], index, choose, True) for root, choose in located)
                return list(dict.fromkeys(fault for some in faults for fault in some))
            if not index.listings:
                advice = " Name their folder with --path or LITEPROC_PATH, or start with `liteproc init`"
                raise NotFound(f"no definitions in {index.where()}.{index.folder_above() or advice}")
            return review(index.listings, index, index.choose, True)

    def entries(self) -> list[Entry]:
        """All that is on the path, by key and then version."""
        with self._lock:
            listings = self._index(self.folders).listings
        found = [Entry(*offer, one.kind, one.file) for one in listings for offer in one.offers if one.kind]
        return sorted(found, key=lambda entry: (entry.key, rank(entry.version)))

    def _index(self, roots: Sequence[str], deep: bool = True) -> Index:
        listings: dict[tuple[int, int], Listing] = {}
        for root in roots:
            if (root, deep) not in self._shelves:
                self._shelves[root, deep] = Shelf(root, self._cache_dir, deep)
            for identity, listing in self._shelves[root, deep].definitions().items():
                listings.setdefault(identity, listing)
        return Index(listings.values(), roots)

    def _locate(self, name: str, index: Index) -> tuple[Listing, Choose]:
        """The file that a name means, and how to choose the files that it calls."""
        if matches := index.matches(name):
            return next((one for one in matches if not one.readable), matches[0]), index.choose
        file = os.path.abspath(name)
        if not os.path.isfile(file):
            if os.sep in name or name.lower().endswith(SUFFIXES):
                raise NotFound(f"no file {show(name)} (looked for {file})")
            return index.choose(name), index.choose
        if not (listings := self._index([file]).listings):
            raise refusal(file, 'this is no definition. One has "serviceTasks", "states" or "app" at its top')
        on_path = any(listing.file == file for listing in index.listings)

        def choose(callee: str) -> Listing:
            beside = index if on_path else self._index([os.path.dirname(file)], deep=False)
            return (beside if beside.matches(callee) else index).choose(callee)

        return listings[0], choose

    def _build(self, name: str, root: Listing, choose: Choose) -> _Found:
        """Compile and link a family."""
        chosen, files = {}, {root.file: 0}
        source, graphs = self._compile(root)
        sources, compiled = [source], [graphs]
        family = [(0, pick(graphs, name) or _only(graphs, root))]
        for position, graph in family:
            for _, called in calls(graph):
                there = position
                if not pick(compiled[position], called):
                    listing = chosen[called] = choose(called)
                    there = sources[position].calls[called] = files.setdefault(listing.file, len(files))
                    if there == len(sources):
                        source, graphs = self._compile(listing)
                        sources.append(source)
                        compiled.append(graphs)
                if not (callee := pick(compiled[there], called)) or callee.machine:
                    raise _Unsound
                family += [] if (there, callee) in family else [(there, callee)]
        digest = digest_of(pack(sources))
        if f"{digest}:0" not in self._graphs:
            self._unkept[digest] = sources
        self._graphs = {graph.definition: graph for graph in link(digest, sources, compiled)} | self._graphs
        return _Found(self._graphs[family[0][1].definition], root, chosen)

    def _compile(self, listing: Listing) -> tuple[Source, list[Graph]]:
        if not (listing.kind and listing.readable):
            raise _Unsound
        source = Source(listing.kind, listing.file, os.path.dirname(listing.file), listing.content)
        faults: list[Fault] = []
        graphs = source.compile(None if self._stored(source.alone()) else faults)
        if not all(fault.warning for fault in faults):
            raise _Unsound
        return source, graphs

    def _stored(self, content: bytes) -> bool:
        with suppress(JournalDamaged):
            return self._store is not None and self._store.definition(digest_of(content)) == content
        return False

    def _relocate(self, graphs: list[Graph]) -> None:
        index = self._index(self.folders)
        for graph in graphs:
            if here := index.matches(f"{graph.key}@{graph.version}") or index.matches(graph.key):
                graph.folder = os.path.dirname(here[0].file)


def _only(graphs: list[Graph], listing: Listing) -> Graph:
    if len(graphs) != 1:
        topics = either([show(graph.key) for graph in graphs] or ["none"])
        raise InputError(f"{listing.file} has {len(graphs)} graphs. Name one by its topic: {topics}")
    return graphs[0]


def _default_path() -> list[str]:
    if folders := [folder for folder in os.environ.get("LITEPROC_PATH", "").split(os.pathsep) if folder]:
        return folders
    from platformdirs import user_config_dir

    return ["processes", os.path.join(user_config_dir("liteproc"), "processes")]
