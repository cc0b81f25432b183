"""What expressions, templates and pipes can see: one token's view of its run."""

from collections.abc import Iterator
from typing import Any

from liteproc.graph import Graph, Variables
from liteproc.identity import blake2b
from liteproc.rules.state import Run, Token

BUILT_IN_NAMES = (
    "inboundVariables",
    "outboundVariables",
    "localVariables",
    "$run",
    "$task",
    "$today",
    "$error",
)
_SPECIAL = frozenset((*BUILT_IN_NAMES, "$secrets"))


class Context:
    """Maps names to values for expressions; pipes read its attributes."""

    __slots__ = ("_local", "graph", "run", "secrets", "signal", "token", "variables")

    def __init__(self, graph: Graph, run: Run, token: Token) -> None:
        self.graph = graph
        self.run = run
        self.token = token
        self.variables = run.scopes[token.scope].variables
        self.signal: Any = None  # The data of a signal that is being tried on this token.
        self._local: Variables | None = None
        self.secrets: dict[str, str] | None = None  # Only the runner has them, for one attempt.

    def __getitem__(self, name: str) -> Any:
        if name not in _SPECIAL:
            return self.variables[name]
        match name:
            case "outboundVariables":
                return self.token.outbound or {}
            case "inboundVariables":
                return self.inbound
            case "localVariables":
                self._local = self.local if self._local is None else self._local
                return self._local
            case "$run":
                return {"id": self.run.id, "key": self.run.start.key}
            case "$task":
                return {"name": self.token.node, "attempt": self.token.attempt}
            case "$today":
                return self.run.start.today
            case "$error":
                return self.run.scopes[self.token.scope].error
            case "$secrets" if self.secrets is not None:
                return self.secrets
        return self.variables[name]

    def __iter__(self) -> Iterator[str]:
        yield from self.variables
        yield from BUILT_IN_NAMES

    @property
    def inbound(self) -> Variables:
        return self.variables if self.token.inbound is None else self.token.inbound

    @property
    def local(self) -> Variables:
        """The task's settings as it saw them. Those made from a secret exist only while it runs."""
        templates = self.graph.nodes[self.token.node].local
        if not templates:
            return {}
        before = Context(self.graph, self.run, self.token)
        before.variables, before.secrets = self.inbound, self.secrets
        return {
            name: template.render(before)
            for name, template in templates.items()
            if self.secrets is not None
            or not any("$secrets" in found.required_names() for _, found in template.expressions())
        }

    @property
    def item(self) -> Any:
        """The element of the loop, if the token is one."""
        token = self.token
        fork = self.run.tokens[token.parent].fork if token.role == "element" and token.parent else None
        return fork.items[token.index] if fork else None

    @property
    def now(self) -> int:
        return self.run.now

    def random(self) -> float:
        """A number in [0, 1) that follows from the run's events, so a resume draws it again."""
        self.run.draws += 1
        seed = f"{self.run.start.nonce} {self.run.draws}".encode()
        return (int.from_bytes(blake2b(seed, digest_size=7).digest()) >> 3) / 2**53
