"""What commands and HTTP calls share: values going out as text, and text coming back as variables."""

from typing import Any

from liteproc.errors import EvaluationError
from liteproc.expressions import Template
from liteproc.expressions.values import as_text
from liteproc.graph import Command, Http
from liteproc.inputs.json_text import parse_json
from liteproc.inputs.values import JSON_TYPES, TYPE_WORDS, Unreadable
from liteproc.rules.context import Context
from liteproc.work.results import BadResult
from liteproc.work.secrets import Mask

MAX_BODY_BYTES = 16 * 2**20
TOO_LARGE = f"is larger than {MAX_BODY_BYTES >> 20} MB, which is the limit. Keep it in a file instead."


def spell(value: Any, field: str) -> str:
    if value is None:
        raise EvaluationError(f"{field} is null. Give a default with ?:, as in {{{{ note ?: '' }}}}.")
    return as_text(value)


def render_map(template: Template | None, context: Context, field: str) -> dict[str, Any]:
    values = template.render(context) if template else {}
    if not isinstance(values, dict):
        raise EvaluationError(f"{field} must be an object, not {_kind(values)}.")
    return values


def read_output(action: Command | Http, text: str, what: str, mask: Mask, is_json: bool = False) -> Any:
    """Make the variables that the action keeps of its output."""
    if not (action.merges_json or is_json):
        return {action.output: text}
    try:
        value = parse_json(text) if text.strip() else None
    except Unreadable as error:
        # The cause quotes a snippet, and part of a secret would slip past the mask.
        cause = f": {error}" if mask.text(text) == text else ""
        raise BadResult(f"{what} cannot be read as JSON{cause}.") from None
    if not action.merges_json:
        return {action.output: value}
    if not isinstance(value, dict | None):
        raise BadResult(f"{what} must be a JSON object to be merged, not {_kind(value)}.")
    return value


def _kind(value: Any) -> str:
    return TYPE_WORDS[JSON_TYPES[type(value)]]
