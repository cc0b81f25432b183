"""The budget is the work that one evaluation may do, counted in steps so that a replay agrees with its run.

A step is one operation, one element or a few characters. Whatever takes time or memory in proportion to
its data spends steps first, which bounds both.
"""

from threading import local
from typing import Any

from liteproc.errors import EvaluationError

MAX_STEPS = 25_000_000
CHARACTERS_PER_STEP = 8


class Budget(local):
    """What is left to the evaluation that this thread is in."""

    steps = MAX_STEPS


budget = Budget()


def spend(steps: int) -> None:
    budget.steps = left = budget.steps - steps
    if left < 0:
        raise EvaluationError(f"this needs more than {MAX_STEPS:,} steps. Do the work in a handler.")


def spend_on_text(characters: int) -> None:
    if characters >= CHARACTERS_PER_STEP:
        spend(characters // CHARACTERS_PER_STEP)


def spend_on_writing(value: Any) -> None:
    """Pay for a value as it will be written out: a list that holds one row many times is small only here."""
    level: list[Any] = [[value]]
    while level:
        deeper: list[Any] = []
        characters = 0
        for container in level:
            spend(len(container) + 1)
            if type(container) is dict:
                characters += sum(map(len, container))
            for element in container.values() if type(container) is dict else container:
                kind = type(element)
                if kind is str:
                    characters += len(element)
                elif kind is int:
                    characters += element.bit_length() // 3
                elif kind is list or kind is dict:
                    deeper.append(element)
        spend_on_text(characters // 2)
        level = deeper
