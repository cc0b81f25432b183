"""Expressions decide branches and templates fill in values, in the everyday part of both SpEL and Python.

Neither can change its data, reach into Python, hang, or fail with anything but an EvaluationError.
"""

from liteproc.expressions.evaluator import Names
from liteproc.expressions.expression import Expression
from liteproc.expressions.template import Template
from liteproc.expressions.values import as_text

__all__ = ["Expression", "Names", "Template", "as_text"]
