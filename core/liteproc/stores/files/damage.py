"""Whose line a damaged one was. The run's id has a fixed place in it, but may itself be damaged."""

import re

from msgspec import DecodeError, Struct, json

from liteproc.stores.files.lines import CHECKED_FROM, encode, is_sound

ADVICE = "Restore it from a backup. Other runs are not affected."
KEPT_BYTES = 1 << 20

_ID_FROM = CHECKED_FROM + len(b'"run":')


class Damage(Struct, frozen=True):
    message: str
    text: bytes

    @property
    def named(self) -> str | None:
        """The id as it reads now."""
        if not (self.text.startswith(b'{"crc":') or self.text.startswith(b'"run":', CHECKED_FROM)):
            return None  # It is not the start of a line.
        found = re.match(rb'"(?:[^"\\]|\\.)*"(?=,")', self.text[_ID_FROM:])
        try:
            return json.decode(found[0], type=str) if found else None
        except DecodeError, UnicodeDecodeError:
            return None

    @property
    def is_log(self) -> bool:
        """A lost line of a log does its run no harm."""
        return self.text.startswith(b',"log":{', _ID_FROM + len(encode(self.named)))

    def mended(self) -> Damage:
        """With its id put right, if one byte is all that is wrong. The checksum tells when it is."""
        text = bytearray(self.text if len(self.text) < 8192 else b"")
        for place in range(_ID_FROM, min(_ID_FROM + 64, len(text))):
            for text[place] in range(32, 256):
                if is_sound(bytes(text)):
                    return Damage(self.message, bytes(text))
            text[place] = self.text[place]
        return self

    def is_mended_by(self, run: str) -> bool:
        """Whether only the id was damaged, and the checksum proves it to have been this one."""
        spelled = encode(run)
        return is_sound(self.text[:_ID_FROM] + spelled + self.text[_ID_FROM + len(spelled) :])

    def resembles(self, run: str) -> bool:
        """Whether what is left of an unreadable id is mostly this one."""
        spelled = encode(run)
        same = sum(
            a == b for a, b in zip(spelled, self.text[_ID_FROM : _ID_FROM + len(spelled)], strict=False)
        )
        return same >= 0.65 * len(spelled)

    def may_be_of(self, run: str) -> bool:
        return self.is_mended_by(run) or (self.resembles(run) and self.named is None)

    def culprits(self, runs: list[str]) -> list[str]:
        """The runs that it may have belonged to, given all that are known."""
        if is_sound(self.text):
            runs = []
        alike = [run for run in runs if self.resembles(run)]
        if proven := [run for run in alike if self.is_mended_by(run)]:
            return proven
        named = self.named
        return alike if named is None else [named] if named else []


def describe(path: str, offset: int) -> str:
    return f"{path}: offset {offset}: this line is damaged"
