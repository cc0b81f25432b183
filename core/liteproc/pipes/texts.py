"""JavaScript's text, which is counted, cut and ordered in UTF-16 *units*: an emoji is two of them.

Values hold ordinary Python strings. Code that works with positions converts to units and back.
"""

from collections.abc import Iterable

from liteproc.pipes.limits import check_size

WHITESPACE = (
    "\t\n\v\f\r \xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a"
    "\u2028\u2029\u202f\u205f\u3000\ufeff"
)


def utf16(text: str) -> bytes:
    """Encode the text so that its bytes sort as JavaScript sorts it."""
    return text.encode("utf-16-be", "surrogatepass")


def length(text: str) -> int:
    return len(text) if text.isascii() else len(utf16(text)) // 2


def to_units(text: str) -> str:
    """Respell the text with one character for each unit."""
    if length(text) == len(text):
        return text
    narrow = utf16(text)
    wide = bytearray(2 * len(narrow))
    wide[2::4], wide[3::4] = narrow[0::2], narrow[1::2]
    return wide.decode("utf-32-be", "surrogatepass")


def from_units(units: str) -> str:
    """Make characters of the surrogates that stand in pairs."""
    return units if units.isascii() else utf16(units).decode("utf-16-be", "surrogatepass")


def well_formed(text: str) -> str:
    """Replace any half of a character with U+FFFD, since UTF-8 cannot store it."""
    return text if text.isascii() else utf16(text).decode("utf-16-be", "replace")


def joined(parts: Iterable[str], separator: str = "") -> str:
    """Join the parts, giving up as soon as they are too long."""
    kept = []
    size = -len(separator)
    for part in parts:
        size += len(separator) + len(part)
        check_size(size)
        kept.append(part)
    return from_units(separator.join(kept))
