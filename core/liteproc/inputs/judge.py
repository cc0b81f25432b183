"""The judge runs jsonschema and puts its findings in plain words. It never looks outside the schema."""

from collections.abc import Iterable, Iterator
from graphlib import CycleError, TopologicalSorter
from re import fullmatch, search
from typing import Any

from jsonschema import Draft202012Validator, FormatChecker
from jsonschema.validators import validator_for
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from liteproc.errors import Place, suggest
from liteproc.inputs.values import TYPE_WORDS, clip, either, show

type Finding = tuple[Place, str]

MAX_CHOICES = 12
_BOUNDS = {
    "minimum": "at least {}",
    "maximum": "at most {}",
    "exclusiveMinimum": "more than {}",
    "exclusiveMaximum": "less than {}",
    "multipleOf": "a multiple of {}",
    "pattern": "text that matches {}",
}
_COUNTED = {"Length": "character", "Items": "item", "Properties": "field"}


class Judge:
    def __init__(self, schema: Any) -> None:
        # An explicit registry takes the place of the default one, which downloads.
        self._validator = _dialect(schema)(schema, registry=Registry())

    def mismatches(self, value: Any) -> list[Finding]:
        try:
            return _findings(self._validator.iter_errors(value))
        except Unresolvable as error:
            return [((), f"cannot be checked: the schema has no {show(error.ref)}")]
        except RecursionError:
            return [((), "cannot be checked: the value or its schema is nested too deeply")]
        except OverflowError:
            return [((), "cannot be checked: a number is too large")]


def faults_of(schema: Any) -> list[Finding]:
    dialect = _dialect(schema)
    checker = dialect(dialect.META_SCHEMA, registry=Registry(), format_checker=FormatChecker(["regex"]))
    try:
        return _findings(checker.iter_errors(schema)) or _reference_faults(schema, checker)
    except RecursionError:
        return [((), "the schema is nested too deeply to be checked")]


def _dialect(schema: Any) -> Any:
    named = isinstance(schema, dict) and isinstance(schema.get("$schema"), str)
    return validator_for(schema, default=Draft202012Validator) if named else Draft202012Validator


def _reference_faults(schema: Any, checker: Any) -> list[Finding]:
    """Find references that lead nowhere, or in a circle that never gets to a smaller value."""
    root = Resource.from_contents(schema, default_specification=DRAFT202012)
    pending: list[tuple[Resource[Any], Any]] = [(root, Registry().resolver_with_root(root))]
    places = dict(_object_places(schema, ()))
    same_value: dict[int, list[int]] = {}
    faults: list[Finding] = []
    for resource, resolver in pending:
        part = resource.contents
        if not isinstance(part, dict) or id(part) in same_value:
            continue
        place = places[id(part)]
        pending += [(child, resolver.in_subresource(child)) for child in resource.subresources()]
        same_value[id(part)] = [id(child) for child in _same_value_parts(part)]
        for keyword in part.keys() & {"$ref", "$dynamicRef"}:
            ref = part[keyword]
            try:
                target = resolver.lookup(ref)
            except Unresolvable, ValueError, TypeError, AttributeError:
                cause = (
                    "leads nowhere"
                    if str(ref).startswith("#")
                    else "is outside the schema, and is never fetched"
                )
                faults.append(((*place, keyword), f"{show(ref)} {cause}. Put its target under $defs"))
                continue
            if not checker.is_valid(target.contents):
                faults.append(((*place, keyword), f"{show(ref)} leads to something that is not a schema"))
                continue
            pending.append((Resource.from_contents(target.contents, DRAFT202012), target.resolver))
            same_value[id(part)].append(id(target.contents))
    try:
        TopologicalSorter(same_value).prepare()
    except CycleError as error:
        faults.append((places[error.args[1][0]], "this schema is circular: it is defined as itself"))
    return faults


def _same_value_parts(schema: dict[str, Any]) -> Iterator[Any]:
    for keyword in ("allOf", "anyOf", "oneOf"):
        yield from schema.get(keyword, ())
    yield from (schema[keyword] for keyword in ("not", "if", "then", "else") if keyword in schema)


def _object_places(value: Any, place: Place) -> Iterator[tuple[int, Place]]:
    if isinstance(value, dict):
        yield id(value), place
    if isinstance(value, dict | list):
        for key, member in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _object_places(member, (*place, key))


def _findings(errors: Iterable[Any]) -> list[Finding]:
    return list(dict.fromkeys(finding for error in errors for finding in _explain(error)))


def _explain(error: Any) -> list[Finding]:
    place: Place = tuple(error.absolute_path)
    rule, value = error.validator_value, error.instance
    match error.validator:
        case "anyOf" | "oneOf" if error.context:
            return _explain_branches(error)
        case "additionalProperties":
            known, patterns = error.schema.get("properties", {}), error.schema.get("patternProperties", ())
            unused = [name for name in known if name not in value]
            return [
                (
                    (*place, name),
                    f"unknown field {show(name)}.{suggest(name, unused) or _choice(name, unused)}",
                )
                for name in value
                if name not in known and not any(search(pattern, name) for pattern in patterns)
            ]
        case "required" if isinstance(rule, list):
            return [(place, f"the field {show(name)} is missing") for name in rule if name not in value]
        case "dependentRequired":
            return [
                ((*place, name), f"needs the field {show(other)} beside it")
                for name in rule
                for other in rule[name]
                if name in value and other not in value
            ]
    if list(error.relative_schema_path)[-2:-1] == ["propertyNames"] and isinstance(value, str):
        return [((*place, value), f"not a valid name: {_words(error)}")]
    return [(place, _words(error))]


def _choice(name: str, fields: list[str]) -> str:
    """What to write in place of a name that is no misspelling: it may be short for one, as "tasks" is."""
    if longer := [field for field in fields if len(name) > 3 and name.casefold() in field.casefold()]:
        return suggest(longer[0], longer)
    return f" Use {either([show(field) for field in fields])}." if 0 < len(fields) <= MAX_CHOICES else ""


def _words(error: Any) -> str:
    keyword, rule, value = error.validator, error.validator_value, error.instance
    match keyword:
        case "type" | "enum" | "const":
            return _expected([error])
        case _ if keyword in _BOUNDS:
            bound = clip(rule) if keyword == "pattern" else show(rule)
            return f"expected {_BOUNDS[keyword].format(bound)}, got {show(value)}"
        case "minLength" | "minItems" | "minProperties" if rule == 1:
            return "must not be empty"
        case str() if keyword[3:] in _COUNTED:
            bound = "at least" if keyword.startswith("min") else "at most"
            return f"expected {bound} {rule} {_COUNTED[keyword[3:]]}{'s' * (rule != 1)}, got {len(value)}"
        case "uniqueItems":
            return f"the same item appears twice in {show(value)}"
        case "format":
            return f"{show(value)} is not a valid regular expression: {error.cause}"
        case "contains":
            return f"no item matches {show(rule)}"
        case "oneOf" if all(_only_requires(branch) for branch in rule):
            given = [show(name) for branch in rule for name in branch["required"] if name in value]
            return (
                f"only one of {either(given)} may be given"
                if given
                else f"expected an object, got {show(value)}"
            )
        case "oneOf":
            return f"{show(value)} fits more than one of the allowed forms, and must fit exactly one"
        case "not" if _only_requires(rule) and isinstance(value, dict):
            names = " together with ".join(map(show, rule["required"]))
            return f"{names} is not allowed here"
        case "not" | None:
            return f"{show(value)} is not allowed here"
    return clip(error.message, 200)


def _only_requires(schema: Any) -> bool:
    return isinstance(schema, dict) and schema.keys() == {"required"}


def _expected(errors: list[Any]) -> str:
    """Say what would have done, for type, enum and const errors that are alternatives for one value."""
    value = errors[0].instance
    types, choices = [], []
    for error in errors:
        rule = error.validator_value
        listed = rule if isinstance(rule, list) and error.validator != "const" else [rule]
        if error.validator == "type":
            types += listed
        else:
            choices += listed
    wanted = [show(choice) for choice in choices[:MAX_CHOICES]] + [
        TYPE_WORDS.get(str(name), "another") for name in types
    ]
    if len(choices) > MAX_CHOICES:
        wanted.append(f"{len(choices) - MAX_CHOICES} more")
    message = f"expected {either(wanted or ['nothing'])}, got {show(value)}"
    names = [choice for choice in choices if isinstance(choice, str)]
    if isinstance(value, str) and (hint := suggest(value[:100], names)):
        return f"{message}.{hint}"
    if isinstance(value, str) and {"integer", "number"} & set(types) and fullmatch(r"-?[0-9]+", value):
        return f"{message}. Remove its quotes"
    return f"{message}. Put it in quotes" if "string" in types and isinstance(value, int | float) else message


def _explain_branches(error: Any) -> list[Finding]:
    """Explain the alternative that the value was most likely meant to be."""
    place: Place = tuple(error.absolute_path)
    grouped: dict[Any, list[Any]] = {}
    for cause in error.context:
        index = cause.relative_schema_path[0] if cause.relative_schema_path else None
        grouped.setdefault(index, []).append(cause)
    branches = list(grouped.values())
    near = [branch for branch in branches if not _wrong_kind(branch, len(place))]
    if not near:
        return [
            (place, _expected([cause for branch in branches for cause in _wrong_kind(branch, len(place))]))
        ]
    if len(near) > 1 and all(cause.validator == "required" and not cause.path for b in near for cause in b):
        missing = [[name for name in b[0].validator_value if name not in error.instance] for b in near]
        if len(set(map(len, missing))) == 1:
            return [(place, f"needs {either([' and '.join(map(show, names)) for names in missing])}")]
    tags = [_wrong_tags(branch) for branch in near]
    if all(tags) and len({tag[0].path[0] for tag in tags}) == 1:
        return [((*place, tags[0][0].path[0]), _expected([tag[0] for tag in tags]))]
    return min(((bool(tag), _findings(b)) for tag, b in zip(tags, near, strict=True)), key=_distance)[1]


def _distance(branch: tuple[bool, list[Finding]]) -> tuple[bool, int, int]:
    """Prefer the right tag, then mismatches that lie deeper, then fewer of them."""
    wrong_tag, findings = branch
    return wrong_tag, -min(len(place) for place, _ in findings), len(findings)


def _wrong_kind(branch: list[Any], depth: int) -> list[Any]:
    """Return the errors by which a branch is for another kind of value altogether."""
    own = [error for error in branch if len(error.absolute_path) == depth]
    for keywords in (("enum", "const"), ("type",)):
        if errors := [error for error in own if error.validator in keywords]:
            return errors
    for error in own:
        if error.context and all(_wrong_kind([cause], depth) for cause in error.context):
            return [leaf for cause in error.context for leaf in _wrong_kind([cause], depth)]
    return []


def _wrong_tags(branch: list[Any]) -> list[Any]:
    """Return the errors in fields such as "type", whose fixed value tells branches apart."""
    return [error for error in branch if error.validator in ("const", "enum") and len(error.path) == 1]
