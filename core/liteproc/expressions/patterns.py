"""Patterns are regular expressions, read as Java reads them. Compiling and matching are both bounded."""

import re
from collections.abc import Callable
from functools import lru_cache
from time import thread_time
from typing import TYPE_CHECKING, Any

from liteproc.errors import EvaluationError
from liteproc.expressions.budget import spend, spend_on_text
from liteproc.expressions.values import clip, need_text

if TYPE_CHECKING:
    from regex import Match, Pattern

MAX_PATTERN_LENGTH = 10_000
MAX_UNROLLED_LENGTH = 50_000
TIMEOUT_S = 1.0
QUICK_S = 0.000_05
STEPS_PER_SECOND = 5_000_000

_PIECE = r"""(?xs)
    \\[pP]\{[^{}()]*\} | \\.
  | (?P<set> \[ \^? \]? (?: \[:\^?\w+:\] | \\. | [^\]] )*+ \] )
  | (?P<flags> \( \? [ims-]+ \) )
  | (?P<open> \( (?: \? (?: [:=!>] | <[=!]? | P[<=] | [ims-]+: ) | (?![?*]) ) )
  | (?P<exotic> \( | \{[\d<=]*[deis] )
  | \{ 0* (?P<least>\d{1,9}) [\d,]* \}
  | .
"""


@lru_cache(maxsize=64)
def compile_pattern(pattern: str) -> Pattern[str]:
    import regex

    if len(pattern) > MAX_PATTERN_LENGTH or _unrolled_length(pattern) > MAX_UNROLLED_LENGTH:
        raise EvaluationError(f"the pattern {clip(pattern)} is too long, or repeats too much.")
    # In Java \d and \w are ASCII. The same flag would confine \p{L}, which is there to mean every script.
    flags = regex.UNICODE if r"\p{" in pattern.lower() else regex.ASCII
    try:
        return regex.compile(pattern, flags, cache_pattern=False)
    except regex.error as error:
        raise EvaluationError(f"the pattern {clip(pattern)} is malformed: {error}.") from None


def _unrolled_length(pattern: str) -> int:
    """The compiler copies what is repeated, with no timeout, so nested repeats multiply its memory."""
    groups = [0]
    last = 0
    for piece in re.finditer(_PIECE, pattern):
        if piece["exotic"] or (piece["set"] and re.search(r"&&|(?<=[^\\])\[(?!:\^?\w+:\])", piece[0])):
            raise EvaluationError(f"the pattern {clip(pattern)} has an unsupported {clip(piece[0])}.")
        if piece["open"]:
            groups.append(0)
        elif piece["least"] or piece[0] == "+":
            copies = last * int(piece["least"] or 1)
            groups[-1] += copies
            last += copies
        elif not piece["flags"]:
            last = groups.pop() + 1 if piece[0] == ")" and len(groups) > 1 else len(piece[0])
            groups[-1] += last
    return sum(groups)


def _apply[T](pattern: Any, use: Callable[[Pattern[str]], T]) -> T:
    started = thread_time()
    try:
        result = use(compile_pattern(need_text(pattern)))
    except TimeoutError:
        raise EvaluationError(f"the pattern {clip(pattern)} takes too long on this text.") from None
    # Backtracking cannot be counted, and a loop of slow matches would each stay within the timeout.
    elapsed_s = thread_time() - started
    spend(4 if elapsed_s < QUICK_S else int(elapsed_s * STEPS_PER_SECOND))
    return result


def matches(text: Any, pattern: Any) -> bool:
    """Whether the pattern covers the whole text, or all of a whole number's digits."""
    subject = need_text(str(text) if type(text) is int else text)
    return _apply(pattern, lambda compiled: compiled.fullmatch(subject, timeout=TIMEOUT_S)) is not None


def substitute(text: str, pattern: Any, replacement: Any, count: int) -> str:
    """Replace `count` matches, or all for 0. In the replacement $1 is a group and \\$ is a dollar."""
    pieces = re.findall(r"(?s)\$(\d)|\$\{(\w+)\}|\\(.)|(.[^$\\]*)", need_text(replacement))

    def expand(match: Match[str]) -> str:
        spend(2 + len(pieces))
        return "".join(
            need_text(escaped or plain or match[name or int(number)] or "")
            for number, name, escaped, plain in pieces
        )

    spend_on_text(len(text))
    try:
        return _apply(pattern, lambda compiled: compiled.sub(expand, text, count, timeout=TIMEOUT_S))
    except IndexError:
        raise EvaluationError(f"{clip(replacement)} names a group that the pattern lacks.") from None
