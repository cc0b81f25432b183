"""Secrets are read for one attempt. A mask hides them, however they are spelled, in all that outlives it."""

import os
import re
from collections.abc import Iterable
from typing import Any

from liteproc.errors import InputError
from liteproc.graph import Graph, Secret

HIDDEN = "***"
MAX_FILE_BYTES = 2**20


def read_secrets(graph: Graph, *, required: bool) -> dict[str, str]:
    secrets = {}
    for name, secret in graph.secrets.items():
        try:
            secrets[name] = _read(secret, graph.folder)
        except InputError as error:
            if required:
                raise InputError(f'cannot read the secret "{name}": {error}') from None
    return secrets


def _read(secret: Secret, folder: str) -> str:
    import json

    if secret.file is None:
        if (value := os.environ.get(secret.env or "")) is None:
            raise InputError(f"the environment variable {secret.env} is not set.")
        return value
    path = os.path.join(folder, os.path.expanduser(secret.file))
    try:
        with open(path, "rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise InputError(f"{path} is larger than 1 MB, which is the limit.")
        text = content.decode(json.detect_encoding(content))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text.") from None
    end = len(text.rstrip(" \t\r\n"))
    if text[end:].startswith((" ", "\t")):  # Nobody sees it, and only its author knows whether it counts.
        raise InputError(f"{path} ends with a space. Remove it, or give the secret with env if it belongs.")
    return text[:end]


def database_credentials() -> list[str]:
    """How the store's password would show if a command printed the environment that it inherits.

    The bare password is left alone: it may be a common word, and masking that would spoil results.
    """
    url, password = os.environ.get("LITEPROC_STORE", ""), os.environ.get("PGPASSWORD")
    found = [url] if re.search(r"//[^/@]*:.*@|password=", url) else []
    return [*found, f"PGPASSWORD={password}"] if password else found


class Mask:
    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self.forms: list[str] = []
        self.include(form for secret in secrets if secret.strip() for form in _spellings(secret))

    def include(self, forms: Iterable[str]) -> None:
        self.forms = sorted({*self.forms, *forms}, key=len, reverse=True)  # One may be the start of another.

    def text(self, text: str) -> str:
        pattern = self._pattern_for(text)
        return pattern.sub(HIDDEN, text) if pattern else text

    def value(self, value: Any) -> Any:
        """Hide secrets anywhere in JSON data, keys and numbers included."""
        match value:
            case dict():
                return {self.text(key): self.value(item) for key, item in value.items()}
            case list():
                return [self.value(item) for item in value]
            case None | bool():
                return value
        text = str(value)
        return value if (hidden := self.text(text)) == text else hidden

    def safe_cut(self, text: str, cut: int) -> int:
        """Move a cut in a stream back until it divides no secret, not even one that has only begun."""
        for form in self.forms:
            start = max(0, len(text) - len(form) + 1)
            while (start := text.find(form[0], start, cut)) >= 0:
                if form.startswith(text[start:]):
                    cut = start
                start += 1
        if pattern := self._pattern_for(text):
            return next((hit.start() for hit in pattern.finditer(text) if hit.start() < cut < hit.end()), cut)
        return cut

    def _pattern_for(self, text: str) -> re.Pattern[str] | None:
        present = [form for form in self.forms if form in text]
        return re.compile("|".join(map(re.escape, present))) if present else None


def _spellings(secret: str) -> set[str]:
    import json
    from urllib.parse import quote, quote_plus

    raw = secret.encode(errors="surrogateescape")
    encoded = {quoter(raw, safe) for quoter in (quote, quote_plus) for safe in ("", "/", "!*'()")}
    escaped = {json.dumps(secret, ensure_ascii=only_ascii)[1:-1] for only_ascii in (True, False)}
    return {
        secret,
        secret.strip(),
        repr(secret)[1:-1],
        repr(raw)[2:-1],
        *encoded,
        *(re.sub("%..", lambda code: code[0].lower(), form) for form in encoded),
        *escaped,
        *(form.replace("/", "\\/") for form in escaped),
    }


NO_MASK = Mask()
