"""The mapping language of graph apps: references, maps and pipes, which compute as JavaScript does."""

from liteproc.pipes.compiler import Compiler, Value
from liteproc.pipes.functions import Context
from liteproc.pipes.values import MISSING, strictly_equal, to_text

__all__ = ["MISSING", "Compiler", "Context", "Value", "strictly_equal", "to_text"]
