"""A list's id. It carries its arm, so any worker can count a click on it, and no list need be stored."""

import struct
from base64 import urlsafe_b64decode, urlsafe_b64encode
from typing import NamedTuple

from xxhash import xxh3_64_intdigest

from rulestream.experiments.placements import Arm

_VERSION = 1
_LAYOUT = struct.Struct("<BQIB?QB")  # the version, the arm's three parts, then the other fields in order
_LENGTH = _LAYOUT.size * 4 // 3


def _check(visitor: int, serial: int) -> int:
    """One byte: enough to notice a link that was passed on, and too little to identify anybody."""
    return xxh3_64_intdigest(visitor.to_bytes(8, "little"), serial) % 255 + 1 if visitor else 0


class ListId(NamedTuple):
    """
    >>> made = ListId.new(Arm(7, 0, 1), serial=99, visitor=5, counted=True)
    >>> ListId.parse(made.text()) == made, made.is_for(5), ListId.parse("search results")
    (True, True, None)
    """

    arm: Arm
    counted: bool  # false for a visitor with `learn: false`
    serial: int
    check: int

    @classmethod
    def new(cls, arm: Arm, serial: int, visitor: int, counted: bool) -> "ListId":
        return cls(arm, counted, serial, _check(visitor, serial))

    @classmethod
    def parse(cls, text: str | None) -> "ListId | None":
        """Sites have list names of their own, so any other text is simply not ours."""
        if text is None or len(text) != _LENGTH:
            return None
        try:
            version, comparison, period, variant, *rest = _LAYOUT.unpack(urlsafe_b64decode(text))
        except (ValueError, struct.error):
            return None
        return cls(Arm(comparison, period, variant), *rest) if version == _VERSION else None

    def text(self) -> str:
        """Return 32 characters that need no escaping in a URL or a page."""
        packed = _LAYOUT.pack(_VERSION, *self.arm, self.counted, self.serial, self.check)
        return urlsafe_b64encode(packed).decode()

    def is_for(self, visitor: int) -> bool:
        return self.check == _check(visitor, self.serial)
