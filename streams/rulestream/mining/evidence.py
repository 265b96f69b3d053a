"""What a mining method says of a candidate."""

from typing import Annotated

from rulestream.arrays.typed import F4, I2, I4, U4, U8, Element, Keys

MAX_BODY = 7


class Evidence(Element):
    item: U8
    body: Annotated[Keys, "u8", MAX_BODY]  # keys that the model has names for, then zeros; never users
    query: I4
    strength: F4  # above 0, and about 1 for the best that the source ever finds
    support: U4  # the rule's true figures, for `because`
    confidence: F4
    claim: F4  # how good a reason this is, beside a rule's confidence; 0 leaves that to its own figures
    reason: I2  # which of its source's `reasons` this is


EVIDENCE = Evidence.dtype
