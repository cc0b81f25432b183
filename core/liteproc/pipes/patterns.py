"""JavaScript's regular expressions without flags, respelled for the `regex` library and run under limits."""

from collections.abc import Iterator
from functools import lru_cache

import regex

from liteproc.errors import EvaluationError
from liteproc.pipes.texts import WHITESPACE, to_units

MAX_PATTERN = 10_000
TIMEOUT_SECONDS = 1

_ESCAPE = r"\\(?:c[A-Za-z]|x[0-9A-Fa-f]{2}|u[0-9A-Fa-f]{4}|0[0-7]{0,2}|.)"
_TOKEN = regex.compile(
    rf"(?P<backreference>\\[1-9][0-9]?|\\k<\w+>)|(?P<set>\[(?:\\.|[^\\\]])*+\])"
    r"|(?P<open>\((?:\?(?:[:=!]|<[=!]|<\w+>))?)|(?P<close>\))"
    rf"|(?P<repeat>(?:[*+?]|\{{(?P<least>[0-9]{{1,10}})(?:,[0-9]*)?\}})\??)|(?P<single>{_ESCAPE}|.)",
    regex.DOTALL,
)
_MEMBER = regex.compile(rf"({_ESCAPE}|.)(?:-({_ESCAPE}|.))?", regex.DOTALL)
_CLASSES = {
    **{name: name for name in (r"\d", r"\D", r"\w", r"\W")},
    r"\s": f"[{WHITESPACE}]",
    r"\S": f"[^{WHITESPACE}]",
}
_OPERATORS = {"|": "|", "^": "^", "$": r"\Z", r"\b": r"\b", r"\B": r"\B"}
_CONTROLS = {"b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v"}


def search(text: str, pattern: str) -> int:
    """Return the unit at which the pattern first matches, or -1."""
    try:
        found = _compile(pattern).search(to_units(text), timeout=TIMEOUT_SECONDS)
    except regex.error as error:
        reason = str(error).partition(" at position")[0]  # The position is one in the respelled pattern.
        raise EvaluationError(f"the pattern is not a regular expression: {reason}") from None
    except TimeoutError, MemoryError:
        raise EvaluationError(f"the search went over its limit of {TIMEOUT_SECONDS} s; simplify it") from None
    return found.start() if found else -1


@lru_cache(maxsize=64)
def _compile(pattern: str) -> regex.Pattern[str]:
    _check_length(len(pattern))
    return regex.compile("".join(_respell(to_units(pattern))), regex.ASCII | regex.V0, cache_pattern=False)


def _check_length(length: int) -> None:
    if length > MAX_PATTERN:
        raise EvaluationError(
            f"the pattern, with its repeats written out, is over the limit of {MAX_PATTERN:,}"
        )


def _respell(pattern: str) -> Iterator[str]:
    # The library writes counted repeats out, so that ((a{999}){999}){999} would take all memory to compile.
    length = 0
    starts = []  # The length at which each open group began.
    repeatable = 0  # The length of what a repeat would apply to.
    for token in _TOKEN.finditer(pattern):
        text = token[0]
        if token["repeat"]:
            if not repeatable:
                raise regex.error("nothing to repeat")
            length += repeatable * int(token["least"] or text.startswith("+"))
            _check_length(length)
            repeatable = 0
        elif token["open"]:
            starts.append(length)
            repeatable = 0
        elif token["close"] and starts:
            length += 1
            repeatable = length - starts.pop()
        else:
            length += len(text)
            repeatable = 0 if text in _OPERATORS else len(text)
        yield _token(token)


def _token(token: regex.Match[str]) -> str:
    text = token[0]
    if token["set"]:
        return _set(text[1:-1])
    if token["backreference"]:
        group = text.removeprefix("\\").removeprefix("k<").removesuffix(">")
        return rf"(?({group})\g<{group}>)"  # A group that took no part matches the empty text.
    if not token["single"]:
        return text
    if text in ("[", "\\"):
        raise regex.error(f"unfinished {text}")
    if text == ".":
        return "[^\n\r\u2028\u2029]"
    return _OPERATORS.get(text) or _CLASSES.get(text) or _character(text)


def _set(body: str) -> str:
    members = []
    for first, last in _MEMBER.findall(body.removeprefix("^")):
        if last and first not in _CLASSES and last not in _CLASSES:
            members.append(f"[{_character(first)}-{_character(last)}]")
        else:
            members += [
                _CLASSES.get(one) or _character(one) for one in ([first, "-", last] if last else [first])
            ]
    one_of = "|".join(members) or "(?!)"
    return f"(?:(?!{one_of})(?s:.))" if body.startswith("^") else f"(?>{one_of})"


def _character(token: str) -> str:
    """Spell one character by its code, so that the library can find no syntax of its own in it."""
    kind, rest = token[1:2], token[2:]
    if not rest:
        code = 0 if kind == "0" else ord(_CONTROLS.get(kind, token[-1]))
    else:
        code = ord(rest) % 32 if kind == "c" else int(rest, 8 if kind == "0" else 16)
    return rf"\u{code:04x}"
