"""A document is the plain JSON data of one JSON or YAML file, and can say on which line each value stands."""

import os
import sys
from collections.abc import Callable
from typing import Any

from liteproc.errors import DocumentError, Fault, Place
from liteproc.inputs.values import NOT_UTF8, Unreadable

MAX_BYTES = 64 * 2**20
STANDARD_INPUT = "standard input"


class Document:
    def __init__(self, file: str, value: Any, line_of: Callable[[Place], int] | None = None) -> None:
        self.file = file
        self.value = value
        self.files = [file]
        self._line_of = line_of

    def fault(self, place: Place, message: str, *, warning: bool = False) -> Fault:
        """Describe a fault on the line of place, or of its nearest ancestor that exists."""
        line = self._line_of(place) if self._line_of else None
        return Fault(self.file, line, place, message, warning)


def read(path: str | os.PathLike[str]) -> Document:
    """Read a file, or standard input for "-"."""
    file = os.fspath(path)
    try:
        if path == "-":
            return parse(sys.stdin.buffer.read(MAX_BYTES + 1), STANDARD_INPUT)
        with open(file, "rb") as stream:
            return parse(stream.read(MAX_BYTES + 1), file)
    except OSError as error:
        raise cannot_read(file, error) from None


def parse(data: bytes, file: str) -> Document:
    """Read data as the format that the file's name gives, or else as the one that it looks like."""
    try:
        text = _text(data)
        if _is_json(text, file):
            from liteproc.inputs.json_text import JsonPositions, parse_json

            return Document(file, parse_json(text), JsonPositions(text).line)
        from liteproc.inputs.yaml_text import YamlPositions, parse_yaml

        return Document(file, parse_yaml(text), YamlPositions(text).line)
    except Unreadable as error:
        raise refusal(file, str(error), error.line) from None


def refusal(file: str, cause: str, line: int | None = None) -> DocumentError:
    """Make the error for a file that cannot be used at all."""
    return DocumentError([Fault(file, line, (), cause)])


def cannot_read(file: str, error: OSError) -> DocumentError:
    if isinstance(error, FileNotFoundError):
        return refusal(file, f"no such file (looked for {os.path.abspath(file)})")
    if isinstance(error, IsADirectoryError):
        return refusal(file, "this is a folder. Name a file")
    return refusal(file, f"cannot be read: {error.strerror or error}")


def _text(data: bytes) -> str:
    from json import detect_encoding

    if len(data) > MAX_BYTES:
        raise Unreadable(f"the file is larger than {MAX_BYTES >> 20} MB, which is the limit")
    try:
        text = data.decode(detect_encoding(data))
    except UnicodeDecodeError as error:
        raise Unreadable(NOT_UTF8, error.object.count(b"\n", 0, error.start) + 1) from None
    if not text or text.isspace():
        raise Unreadable("the file is empty")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _is_json(text: str, file: str) -> bool:
    suffix = os.path.splitext(file)[1].lower()
    if suffix in (".json", ".yaml", ".yml"):
        return suffix == ".json"
    # Broken JSON is often valid YAML with another meaning, so a failure must not fall back to YAML.
    starts_with_bare_word = text.lstrip("{[ \t\n")[:1].isalpha()
    return text.lstrip().startswith(("{", "[", "//", "/*")) and not starts_with_bare_word
