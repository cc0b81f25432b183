"""Tokens are the words, numbers, quoted texts and symbols of an expression, each with its offset."""

import re
from math import isfinite

from msgspec import Struct

from liteproc.errors import EvaluationError
from liteproc.expressions.values import clip

QUOTED = r"""'[^']*(?:''[^']*)*'|"[^"]*(?:""[^"]*)*\""""

_TOKEN = (
    rf"(?P<text>{QUOTED})|(?P<number>(?:\d|\.\d)(?:[eE][-+]\d|\.\d|\w)*)|(?P<word>[$#]?\w+)"
    r"|\?\.(?!\d)|\?:|[-+*/<>=!]=|&&|\|\||\*\*|//|\+\+|--|\S"
)

_CHANGES = "an expression cannot change a variable. Compare with ==, or use a task's set"
_ADVICE = {
    **dict.fromkeys(("=", "+=", "-=", "*=", "/=", "++", "--"), _CHANGES),
    **dict.fromkeys("'\"", "this quote is never closed. To put a quote inside text, double it"),
    **dict.fromkeys("\u2018\u2019\u201c\u201d", "text needs straight quotes"),
    "&": "write && or and",
    "|": "write || or or",
    ";": "only one expression is allowed",
}


class Token(Struct, frozen=True):
    kind: str  # text, number, word, symbol or end
    source: str
    offset: int


class Tokens:
    """A cursor over an expression. `ahead` is the next token's source, words in lower case."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._left = [Token(m.lastgroup or "symbol", m[0], m.start()) for m in re.finditer(_TOKEN, text)]
        self._left.append(Token("end", "", len(text)))
        self._left.reverse()
        self.last = self.peek()

    def peek(self, distance: int = 0) -> Token:
        return self._left[max(len(self._left) - 1 - distance, 0)]

    @property
    def ahead(self) -> str:
        return self._left[-1].source.lower()

    def take(self) -> Token:
        self.last = self._left.pop() if len(self._left) > 1 else self._left[0]
        return self.last

    def accept(self, *sources: str) -> bool:
        found = self.ahead in sources
        if found:
            self.take()
        return found

    def expect(self, source: str) -> None:
        if not self.accept(source):
            raise self.unexpected(repr(source) if source else "an operator or the end")

    def word(self) -> Token:
        if self.peek().kind != "word":
            raise self.unexpected("a name")
        return self.take()

    def number(self) -> int | float:
        digits = self.take().source.lower()
        try:
            if digits.startswith("0x"):
                return int(digits.removesuffix("l"), 16)
            if digits.removesuffix("l").replace("_", "").isdigit():
                return int(digits.removesuffix("l"))
            if isfinite(number := float(digits.removesuffix("d").removesuffix("f"))):
                return number
        except ValueError:
            pass
        raise self.fault(f"{clip(digits)} is not a number that can be used.")

    def unexpected(self, wanted: str) -> EvaluationError:
        token = self.peek()
        found = clip(token.source) if token.source else "the end"
        return self.fault(_ADVICE.get(token.source, f"expected {wanted}, found {found}") + ".", token)

    def fault(self, message: str, token: Token | None = None) -> EvaluationError:
        """An error at a token, by default the last one taken."""
        lines = self._text[: (token or self.last).offset].split("\n")
        line = f"line {len(lines)}, " if len(lines) > 1 else ""
        return EvaluationError(f"{line}column {len(lines[-1]) + 1}: {message}")
