"""JSON Schemas: whether one is valid, and how a value fails to match it.

jsonschema is the judge, but is loaded only for a value that the quick test does not pass. Nothing is fetched.
"""

from functools import cached_property
from typing import TYPE_CHECKING, Any

from liteproc.errors import Place
from liteproc.inputs.quick_test import QuickTest

if TYPE_CHECKING:
    from liteproc.inputs.judge import Judge


class Schema:
    def __init__(self, source: Any) -> None:
        self.source = source

    def mismatches(self, value: Any) -> list[tuple[Place, str]]:
        """Return every way in which value does not match, in plain words."""
        return [] if self._quick_test.passes(value) else self._judge.mismatches(value)

    @cached_property
    def _quick_test(self) -> QuickTest:
        return QuickTest(self.source)

    @cached_property
    def _judge(self) -> Judge:
        from liteproc.inputs.judge import Judge

        return Judge(self.source)


def schema_faults(schema: Any) -> list[tuple[Place, str]]:
    """Return what is wrong with the schema itself."""
    from liteproc.inputs.judge import faults_of

    return faults_of(schema)
