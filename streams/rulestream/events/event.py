"""An event: the basics, the fields of a request, and those that single types have.

Fingerprints of resent events are stored, and they follow the order of the fields. So a new field may go
anywhere, but those that exist must keep their order.
"""

from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

from msgspec import UNSET, Meta, UnsetType

from rulestream.events.limits import MAX_ATTRIBUTES
from rulestream.events.request import RequestFields
from rulestream.events.values import Number

# Sites use such common names for things of their own, so a value of another shape is ignored, not refused.
if TYPE_CHECKING:
    LooseId: TypeAlias = str | None
    LooseNumber: TypeAlias = float | None
    LooseVariants: TypeAlias = dict[str, dict[str, Any]] | UnsetType | None
else:
    LooseId = LooseNumber = LooseVariants = Any


class Event(RequestFields):
    """Something that happened on a site, or a request for a list."""

    attributes: Annotated[dict[str, Any], Meta(max_length=MAX_ATTRIBUTES)] | None = None
    available: bool | None = None
    expires: Number | UnsetType | None = UNSET  # null lifts an expiry
    timeout_ms: Annotated[float, Meta(ge=0, le=60_000)] | None = None
    order: LooseId = None
    value: LooseNumber = None  # a purchase's revenue
    list: LooseId = None  # the list that a click came from
    variants: LooseVariants = UNSET  # of a placement; null removes it
    goal: LooseId = None  # what a placement's variants are judged by
    ignored: Any = None  # set by the decoder: the names of the fields that meant nothing


FIELDS = tuple(name for name in Event.__struct_encode_fields__ if name != "ignored")  # as users spell them
