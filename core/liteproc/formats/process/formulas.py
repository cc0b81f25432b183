"""A formula is an expression in a process, alone or in a template. This checks each and notes its reads."""

from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any

from liteproc.analysis import Finding
from liteproc.analysis.variables import Read
from liteproc.errors import EvaluationError, Place, suggest
from liteproc.expressions import Expression, Template
from liteproc.formats.process.compiler import ELEMENT, expression_of
from liteproc.formats.process.outline import Fields, Outline, Step
from liteproc.inputs.values import show
from liteproc.rules.context import BUILT_IN_NAMES

_SECRET_FIELDS = "env", "stdin", "http", "localVariables"
_TEMPLATES: list[tuple[str, ...]] = [
    *((field,) for field in (*_SECRET_FIELDS, "command", "cwd", "set", "input", "sleep")),
    *(("userTask", field) for field in ("prompt", "assignee", "deadline")),
    *(("waitFor", field) for field in ("signal", "deadline")),
]
_ONLY_IN = 'only in "env", "stdin", "http" and "localVariables"'


class Formulas:
    def __init__(self, process: Fields, outline: Outline) -> None:
        self.findings: list[Finding] = []
        self.reads: list[Read] = []
        self._secrets = process.get("secrets", {})
        for step in outline.steps:
            for place, expression in self._expressions(step):
                self._check(step, place, expression)
            self._check_shell(step)
        before_start = Step(outline.start, {}, ())
        for place, expression in self._in_template(process.get("overlap", {}).get("key"), ("overlap", "key")):
            self._check(before_start, place, expression)

    def _expressions(self, step: Step) -> Iterator[tuple[Place, Expression]]:
        for field, *inner in _TEMPLATES:
            if field in step.fields:
                source = step.fields[field].get(inner[0]) if inner else step.fields[field]
                yield from self._in_template(source, (*step.place, field, *inner))
        gateway = step.fields.get("exclusiveGateway", {})
        texts: dict[Place, Any] = {
            ("forEach", "in"): step.fields.get("forEach", {}).get("in"),
            ("exclusiveGateway", "expression"): gateway.get("expression"),
        }
        for index, case in enumerate(gateway.get("cases", ())):
            texts["exclusiveGateway", "cases", index, "when"] = case["when"]
        for inner_place, text in texts.items():
            if text is not None:
                yield (*step.place, *inner_place), expression_of(text)

    def _in_template(self, source: Any, place: Place) -> list[tuple[Place, Expression]]:
        template = Template(source)
        faults = template.check()
        self.findings += (Finding((*place, *inner), message) for inner, message in faults)
        faulty = {inner for inner, _ in faults}
        return [((*place, *inner), found) for inner, found in template.expressions() if inner not in faulty]

    def _check(self, step: Step, place: Place, expression: Expression) -> None:
        try:
            paths, required = expression.reads(), expression.required_names()
        except EvaluationError as error:
            self.findings.append(Finding(place, str(error)))
            return
        field = str(place[len(step.place)])
        deciding = field == "exclusiveGateway"
        per_element = "forEach" in step.fields and field not in ("forEach", "exclusiveGateway")
        element = step.fields["forEach"].get("as", ELEMENT) if per_element else None
        for root, *keys in paths:
            key = keys[0] if keys and isinstance(keys[0], str) else None
            match root:
                case "$secrets":
                    self._check_secret(place, field, key)
                case "localVariables":
                    self._check_local(step, place, field, key)
                case "outboundVariables" if not deciding:
                    message = "outboundVariables is empty until the task is done. Name the variable alone"
                    self.findings.append(Finding(place, message, warning=True))
                case "inboundVariables" | "outboundVariables" if key and key != element:
                    outbound = root == "outboundVariables"
                    self.reads.append(Read(step.name, place, key, deciding, False, outbound))
                case str() if root not in BUILT_IN_NAMES and root != element and root in required:
                    self._check_variable(Read(step.name, place, root, deciding))

    def _check_variable(self, read: Read) -> None:
        if read.name.startswith("$"):
            hint = suggest(read.name, ("$secrets", *BUILT_IN_NAMES)) or " A variable's name has no $."
            self.findings.append(Finding(read.place, f"no built-in name {show(read.name)}.{hint}"))
        elif close := get_close_matches(read.name, BUILT_IN_NAMES[:3], n=1, cutoff=0.85):
            message = f'{show(read.name)} is read as a variable. Did you mean "{close[0]}"?'
            self.findings.append(Finding(read.place, message, warning=True))
        else:
            self.reads.append(read)

    def _check_secret(self, place: Place, field: str, name: str | None) -> None:
        if field not in _SECRET_FIELDS:
            self.findings.append(Finding(place, f"$secrets is allowed {_ONLY_IN}. Pass it in one of them"))
        elif name is not None and name not in self._secrets:
            hint = suggest(name, self._secrets) or ' Declare it under "secrets".'
            self.findings.append(Finding(place, f"no secret {show(name)}.{hint}"))

    def _check_local(self, step: Step, place: Place, field: str, name: str | None) -> None:
        if field == "localVariables":
            self.findings.append(Finding(place, "localVariables cannot read itself. Repeat the value here"))
        elif name is not None and name not in step.local:
            message = f"this task has no local variable {show(name)}.{suggest(name, step.local)}"
            self.findings.append(Finding(place, message, warning=True))
        elif field not in _SECRET_FIELDS:
            formulas = Template(step.local if name is None else step.local[name]).expressions()
            if any("$secrets" in expression.text for _, expression in formulas):
                self.findings.append(Finding(place, f"this reads a secret, which is allowed {_ONLY_IN}"))

    def _check_shell(self, step: Step) -> None:
        script = Template(step.fields.get("shell"))
        if not script.constant and not script.check():
            message = 'a script is no template, so {{ … }} stays as it is. Pass values in "env"'
            self.findings.append(Finding((*step.place, "shell"), message, warning=True))
