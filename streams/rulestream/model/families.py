"""The rule families that were last mined from the closed sessions."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

import msgspec
import numpy as np

from rulestream.arrays.typed import F4, U1, U4, U8, ArrayOf, Element, Keys
from rulestream.formats import Record
from rulestream.mining.evidence import MAX_BODY
from rulestream.model.records import FAMILIES_FORMAT


class MinedRule(NamedTuple):
    body: list[int]
    head: list[int]
    support: int
    confidence: float


class MinedOffer(NamedTuple):
    body: list[int]
    item: int
    support: int
    confidence: float
    derived: bool


class Mined(msgspec.Struct, array_like=True):
    next_support: int  # the minimum support that the next mining starts from
    families: list[list[MinedRule]]  # the best rules of the best families, each leader first
    offers: list[MinedOffer]


class Offer(Element):
    body: Annotated[Keys, "u8", MAX_BODY]  # ends at the first zero
    item: U8
    support: U4
    confidence: F4
    derived: U1


class OfferTable(NamedTuple):
    firsts: Keys  # of each offer's body, sorted
    offers: ArrayOf[Offer]


class MinedFamilies:
    def __init__(self) -> None:
        self.apply([(b"", None)])

    def apply(self, records: Sequence[Record]) -> None:
        value = records[-1][1]
        mined: Mined = FAMILIES_FORMAT.unpack(value, Mined) if value else Mined(0, [], [])
        self.next_support = mined.next_support
        self.families = mined.families
        rows = sorted(mined.offers, key=lambda offer: offer.body[0])
        packed = (Offer.packer.pack(*body, *[0] * (MAX_BODY - len(body)), *rest) for body, *rest in rows)
        offers = Offer.read(bytearray().join(packed))
        self.table = OfferTable(np.array([offer.body[0] for offer in rows], "u8"), offers)
