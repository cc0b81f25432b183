"""Stubs are a handlers.py to start from: a typed, empty function for each handler that a definition names.

Schemas become TypedDicts, and whatever a type cannot say becomes Any. Users' text appears only in strings.
"""

import builtins
import json
import keyword
import re
import textwrap
from collections.abc import Iterable, Iterator
from typing import Any
from unicodedata import is_normalized

from liteproc.graph import Assign, Call, Command, Graph, Handler, Http, Node, UserTask
from liteproc.inputs.pointers import local_target
from liteproc.inputs.schemas import Schema
from liteproc.inputs.values import clip

type Part = tuple[Any, Any]
"""A schema, and the root that its references start from. A list of parts stands for all of them at once."""

_TYPING = ("Any", "Literal", "NotRequired", "TypedDict", "cast")
_RESERVED = {*keyword.kwlist, *vars(builtins), *_TYPING, "liteproc", "task"}
_SCALARS = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}
_MAX_DEPTH = 20
_MAX_ANNOTATION = 2_000


def stubs(*graphs: Graph) -> str:
    """The source of a handlers.py for these graphs, and for those that they call in the same folder."""
    uses: dict[str, list[tuple[Graph, Node]]] = {}
    for graph in dict.fromkeys(g for top in graphs for g in top.family() if g.folder == top.folder):
        for node in graph.nodes.values():
            if isinstance(node.action, Handler) and not _in_another_module(node.action.name):
                uses.setdefault(re.sub(r"^handlers:(?=\w+$)", "", node.action.name), []).append((graph, node))
    module = _Module(uses.keys())
    for name, places in uses.items():
        module.add_handler(name, places)
    return module.source(f"Handlers for {', '.join(graph.key for graph in graphs)}.")


class _Module:
    def __init__(self, handlers: Iterable[str]) -> None:
        self._names = _RESERVED | set(handlers)
        self._blocks: list[str] = []
        self._annotations: dict[tuple[int, ...], tuple[str, list[Part]]] = {}
        self._records: dict[tuple[str, tuple[tuple[str, str], ...]], str] = {}
        self._variables: dict[Graph, list[Part]] = {}

    def source(self, summary: str) -> str:
        body = "\n\n\n".join(self._blocks)
        used = [name for name in _TYPING if re.search(rf"\b{name}\b", body)]
        imports = [f"from typing import {', '.join(used)}"] if used else []
        head = "\n\n".join([f'""{_quoted(summary)}""', *imports, "import liteproc"])
        return f"{head}\n\n\n{body}".rstrip() + "\n"

    def add_handler(self, name: str, uses: list[tuple[Graph, Node]]) -> None:
        plain = _is_plain(name)
        function = name if plain else self._claim("_".join(_words(name)) or "handler")
        is_entry = all(graph.machine for graph, _ in uses)
        given = _union(kind for graph, node in uses for kind in self._given(graph, node, name))
        result = _union(kind for graph, node in uses for kind in self._result(graph, node, name))
        lines = [] if plain else [f"@liteproc.handler({_quoted(name)})"]
        lines.append(f"def {function}(task: liteproc.{'EntryTask' if is_entry else 'Task'}) -> {result}:")
        lines += _docstring(" ".join(dict.fromkeys(node.description for _, node in uses)))
        if given not in ("Any", "dict[str, Any]"):
            variable, source = ("data", "event.data") if is_entry else ("variables", "variables")
            lines.append(f"    {variable} = cast({given}, task.{source})")
        self._blocks.append("\n".join([*lines, f"    raise NotImplementedError({_quoted(name)})"]))

    def _given(self, graph: Graph, node: Node, handler: str) -> Iterator[str]:
        if graph.machine:
            edges = (edge for source in graph.nodes.values() for edge in source.edges)
            if entering := next((edge for edge in edges if edge.target == node.name), None):
                for event in sorted(entering.events):
                    yield self._object(_parts(*graph.machine.events[event]), f"{entering.label} data")
        elif node.input:
            yield self._object(_parts(node.input_schema), f"{handler} input")
        else:
            if graph not in self._variables:
                declared = {name: True for other in graph.nodes.values() for name in _variable_names(other)}
                self._variables[graph] = _parts(graph.input_schema, Schema({"properties": declared}))
            yield self._object(self._variables[graph], f"{graph.key} variables")

    def _result(self, graph: Graph, node: Node, handler: str) -> Iterator[str]:
        promised = Schema({"required": list(node.outputs)}) if node.outputs else None
        yield (result := self._object(_parts(node.output_schema, promised), f"{handler} result"))
        if graph.flow == "all":
            yield "liteproc.Reply"
        if result == "dict[str, Any]":
            yield "None"

    def _object(self, parts: list[Part], name: str) -> str:
        """What handlers take and give is an object, whether or not its schema says so."""
        annotation = self._annotation(parts, name, 0)
        return "dict[str, Any]" if annotation == "Any" else annotation

    def _annotation(self, parts: list[Part], name: str, depth: int) -> str:
        parts = _flattened(parts)
        key = tuple(id(schema) for schema, _ in parts)
        if key not in self._annotations:
            # A schema that refers to itself finds this. Holding the parts keeps their ids from being reused.
            self._annotations[key] = "Any", parts
            if depth < _MAX_DEPTH and len(found := self._infer(parts, name, depth + 1)) < _MAX_ANNOTATION:
                self._annotations[key] = found, parts
        return self._annotations[key][0]

    def _infer(self, parts: list[Part], name: str, depth: int) -> str:
        def having(word: str) -> list[Part]:
            return [(schema[word], root) for schema, root in parts if word in schema]

        for values in [[value] for value, _ in having("const")] + [values for values, _ in having("enum")]:
            if values and all(value is None or isinstance(value, str | int) for value in values):
                return f"Literal[{', '.join(_quoted(v) if type(v) is str else repr(v) for v in values)}]"
        fields = _fields(parts)
        kinds = _kinds([kind for kind, _ in having("type")])
        kinds = kinds or (["object"] if fields else ["array"] if having("items") else [])
        if kinds in ([], ["object"]) and not fields:
            for branches, root in having("anyOf") + having("oneOf"):
                return _union(self._annotation([(branch, root)], name, depth) for branch in branches)
        found = []
        for kind in kinds:
            if kind == "array":
                items = [] if having("prefixItems") else having("items")
                found.append(f"list[{self._annotation(items, f'{name} item', depth)}]")
            elif kind == "object" and fields:
                found.append(self._record(parts, name, depth))
            elif kind == "object":
                members = [] if having("patternProperties") else having("additionalProperties")
                found.append(f"dict[str, {self._annotation(members, f'{name} value', depth)}]")
            else:
                found.append(_SCALARS.get(kind, "Any"))
        return _union(found)

    def _record(self, parts: list[Part], name: str, depth: int) -> str:
        required = {field for schema, _ in parts for field in _required(schema)}
        fields = []
        for field, schemas in _fields(parts).items():
            annotation = self._annotation(schemas, f"{name} {field}", depth)
            fields.append((field, annotation if field in required else f"NotRequired[{annotation}]"))
        key = name, tuple(fields)
        if key not in self._records:
            self._records[key] = self._claim("".join(w[0].upper() + w[1:] for w in _words(name)))
            self._blocks.append(_typed_dict(self._records[key], fields))
        return self._records[key]

    def _claim(self, wanted: str) -> str:
        wanted = f"_{wanted}" if wanted[0].isdigit() else wanted
        name, number = wanted, 1
        while name in self._names:
            name = f"{wanted}{(number := number + 1)}"
        self._names.add(name)
        return name


def _typed_dict(name: str, fields: list[tuple[str, str]]) -> str:
    if all(_is_identifier(field) for field, _ in fields):
        return "\n    ".join([f"class {name}(TypedDict):", *(f"{f}: {kind}" for f, kind in fields)])
    members = "".join(f"    {_quoted(field)}: {kind},\n" for field, kind in fields)
    return f'{name} = TypedDict("{name}", {{\n{members}}})'


def _parts(*schemas: Schema | None) -> list[Part]:
    return [(schema.source, schema.source) for schema in schemas if schema]


def _flattened(parts: list[Part]) -> list[Part]:
    """The parts, with all that they bring in through $ref and allOf."""
    found: dict[int, Part] = {}
    for schema, root in (pending := list(parts)):
        if isinstance(schema, dict) and id(schema) not in found:
            found[id(schema)] = schema, root
            included = local_target(root, schema.get("$ref")), *schema.get("allOf", ())
            pending += [(part, root) for part in included]
    return [(schema, root) for schema, root in found.values() if schema.keys() - {"$ref", "allOf"}]


def _fields(parts: list[Part]) -> dict[str, list[Part]]:
    fields: dict[str, list[Part]] = {}
    for schema, root in parts:
        for field, member in (dict.fromkeys(_required(schema), True) | schema.get("properties", {})).items():
            fields.setdefault(field, []).append((member, root))
    return fields


def _required(schema: dict[str, Any]) -> list[str]:
    return required if isinstance(required := schema.get("required"), list) else []


def _kinds(declared: list[Any]) -> list[str]:
    """The JSON types that all declarations allow."""
    lists = [[kinds] if isinstance(kinds, str) else kinds for kinds in declared]
    allowed = [{*kinds, "integer"} if "number" in kinds else set(kinds) for kinds in lists]
    return [kind for kinds in lists for kind in kinds if all(kind in each for each in allowed)]


def _variable_names(node: Node) -> Iterator[str]:
    yield from (*node.mandatory, *node.outputs)
    if node.for_each:
        yield from filter(None, (node.for_each.name, node.for_each.collect))
    match node.action:
        case Command(output=str(name)) | Http(output=str(name)) | Call(output=str(name)):
            yield name
        case Assign(values=values):
            yield from values.source
        case UserTask(form=Schema() as form):
            yield from _fields(_flattened(_parts(form)))


def _union(annotations: Iterable[str]) -> str:
    distinct = dict.fromkeys(annotations)
    return "Any" if not distinct or "Any" in distinct else " | ".join(distinct)


def _in_another_module(handler: str) -> bool:
    module, _, path = handler.partition(":")
    steps = f"{module}.{path}".split(".")
    return module != "handlers" and all(step.isidentifier() for step in steps)


def _is_identifier(name: str) -> bool:
    """Whether Python takes a name as it stands: it would normalise some, and mangle others."""
    unchanged = is_normalized("NFKC", name) and not name.startswith("__")
    return name.isidentifier() and unchanged and not keyword.iskeyword(name)


def _is_plain(name: str) -> bool:
    return _is_identifier(name) and name not in _RESERVED


def _words(text: str) -> list[str]:
    return re.findall("[A-Za-z0-9]+", text)


def _quoted(text: str) -> str:
    literal = json.dumps(text, ensure_ascii=False)
    return clip(literal, len(literal))


def _docstring(text: str) -> list[str]:
    lines = [_quoted(line)[1:-1] for line in textwrap.wrap(" ".join(text.split()), 90)]
    return ['    """' + "\n    ".join(lines) + '"""'] if lines else []
