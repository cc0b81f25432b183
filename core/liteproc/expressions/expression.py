"""An expression is text that has a JSON value for some names. It is parsed once, when first needed."""

import ast
from contextlib import suppress
from functools import reduce
from typing import Any

from liteproc.errors import EvaluationError, Place
from liteproc.expressions.budget import MAX_STEPS, budget, spend_on_writing
from liteproc.expressions.evaluator import Evaluator, Names
from liteproc.expressions.parser import parse
from liteproc.expressions.reads import find_reads, spell_path
from liteproc.expressions.syntax import Path
from liteproc.expressions.values import clip, expected, read

SECRETS = "$secrets"

_NO_NAMES: Names = {}
_idle: list[Evaluator] = []  # Making one costs as much as a gateway. Each is popped by a single thread.


class Expression:
    __slots__ = ("_tree", "text")

    def __init__(self, text: str) -> None:
        self.text = text
        self._tree: ast.expr | None = None

    def __repr__(self) -> str:
        return f"Expression({self.text!r})"

    def check(self) -> None:
        """Raise EvaluationError for whatever can be refused without data."""
        self._parsed()

    def evaluate(self, names: Names) -> Any:
        tree = self._tree or self._parsed()
        try:
            evaluator = _idle.pop()
        except IndexError:
            evaluator = Evaluator()
        evaluator.root = evaluator.names = names
        budget.steps = MAX_STEPS
        try:
            value = evaluator.value_of(tree)
            if type(value) in (list, dict) and type(tree) is not Path:
                spend_on_writing(value)
        except (
            EvaluationError,
            ArithmeticError,
            ValueError,
            TypeError,
            RecursionError,
            MemoryError,
        ) as error:
            raise self._failure(error, names) from None
        finally:
            evaluator.root = evaluator.names = _NO_NAMES
            _idle.append(evaluator)
        return value

    def test(self, names: Names) -> bool:
        """Evaluate a condition, which must come out as true or false."""
        value = self.evaluate(names)
        if value is True or value is False:
            return value
        raise self._failure(expected("true or false", value), names)

    def reads(self) -> list[Place]:
        """The constant paths that it reads from its names, in order."""
        return list(dict.fromkeys(each.path for each in find_reads(self._parsed())))

    def required_names(self) -> set[str]:
        """The bare names that must exist."""
        return {str(each.path[0]) for each in find_reads(self._parsed()) if each.certain}

    def explain(self, names: Names) -> dict[str, Any]:
        """Each path that it reads, with its value. Secrets and unreadable paths are left out."""
        values = {}
        for path in self.reads():
            if path[0] != SECRETS:
                with suppress(KeyError, EvaluationError):
                    values[spell_path(path)] = reduce(read, path[1:], names[str(path[0])])
        return values

    def _parsed(self) -> ast.expr:
        if self._tree is None:
            try:
                self._tree = parse(self.text)
            except (EvaluationError, RecursionError) as error:
                raise self._fault(_reason(error)) from None
        return self._tree

    def _failure(self, error: Exception, names: Names) -> EvaluationError:
        reason = _reason(error)
        if SECRETS in self.text and not reason.startswith("no variable") and {"'", '"'} & set(reason):
            # A clipped or altered secret would slip past masking.
            reason = "it fails on text that is not shown, because it may be a secret."
        elif " null" in reason:
            nulls = [path for path, value in self.explain(names).items() if value is None]
            reason += f" Null here: {', '.join(nulls[:3])}." if nulls else ""
        return self._fault(reason)

    def _fault(self, reason: str) -> EvaluationError:
        return EvaluationError(f"in {clip(self.text.strip(), 120)}: {reason}")


def _reason(error: Exception) -> str:
    match error:
        case EvaluationError():
            return str(error)
        case ZeroDivisionError():
            return "division by zero."
        case OverflowError() | MemoryError():
            return "a number or a result is too large."
        case RecursionError():
            return "it, or its data, is nested too deeply."
    return f"{error}."
