"""An index says which file a name means: a key, or `key@version`, among the definitions in some folders."""

import os
import re
from collections.abc import Callable, Iterable, Sequence

from liteproc.catalog.shelf import Listing
from liteproc.errors import DocumentError, Fault, NotFound, suggest
from liteproc.inputs.values import clip, show

UNKNOWN_VERSION = "?"

type Choose = Callable[[str], Listing]


def rank(version: int | str) -> tuple[bool, list[tuple[int, int, str]]]:
    """Order versions so that 10 is above 9, and 1.10 above 1.9. An unknown one may be the highest."""
    parts = [part.lstrip("0") for part in re.findall(r"[0-9]+|[^0-9.]+", str(version).removeprefix("v"))]
    return version == UNKNOWN_VERSION, [
        (0, len(p), p) if p.isdecimal() or not p else (-1, 0, p) for p in parts
    ]


class Index:
    def __init__(self, listings: Iterable[Listing], folders: Sequence[str]) -> None:
        listings = list(listings)
        parts = {os.path.realpath(seen.file) for listing in listings for seen in listing.seen[1:]}
        self.listings = [
            one for one in listings if not parts or one.offers or os.path.realpath(one.file) not in parts
        ]
        self._folders = folders
        self._offers: dict[str, list[tuple[int | str, Listing]]] = {}
        for listing in self.listings:
            for key, version in dict.fromkeys(listing.offers):
                self._offers.setdefault(key, []).append((version, listing))

    def matches(self, name: str) -> list[Listing]:
        """The files with the best claim to the name. There should be one."""
        if name in self._offers:
            top = max(rank(version) for version, _ in self._offers[name])
            return [listing for version, listing in self._offers[name] if rank(version) == top]
        key, _, wanted = name.rpartition("@")
        offers = self._offers.get(key, [])
        exact = [listing for version, listing in offers if rank(version) == rank(wanted)]
        return exact or [listing for version, listing in offers if version == UNKNOWN_VERSION]

    def choose(self, name: str) -> Listing:
        if not (matches := self.matches(name)):
            raise NotFound(self._not_found(name))
        broken = [listing for listing in matches if not listing.readable]
        if len(matches) > 1 and not broken:
            raise DocumentError([Fault(matches[1].file, None, (), twice(name, matches[0].file))])
        return (broken or matches)[0]

    def where(self) -> str:
        return ", ".join(one if os.path.exists(one) else f"{one} (no such folder)" for one in self._folders)

    def folder_above(self) -> str:
        """A hint for whoever has gone down into a project, where ./processes is no longer its folder."""
        folder = os.getcwd()
        while not self.listings and folder != (folder := os.path.dirname(folder)):
            if os.path.isdir(found := os.path.join(folder, "processes")) and found not in self._folders:
                return f" Did you mean --path {found}?"
        return ""

    def _not_found(self, name: str) -> str:
        message = f"no process {show(name)} in {self.where()}."
        if offers := self._offers.get(key := name.rpartition("@")[0]):
            versions = sorted({version for version, _ in offers}, key=rank)
            return f"{message} {show(key)} has the versions {', '.join(clip(str(one)) for one in versions)}."
        hint = suggest(key or name, self._offers) or self.folder_above()
        message += hint or " Name its folder with --path or LITEPROC_PATH."
        if broken := [one.file for one in self.listings if not one.readable or not one.offers]:
            message += (
                f" It may be in a broken file, which `liteproc validate` explains: {', '.join(broken[:5])}"
            )
        return message


def twice(name: str, other: str) -> str:
    return f"{show(name)} is also defined in {other}, with the same version. Change one's key or version"
