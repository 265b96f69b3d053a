"""Events as users send them: their fields, their types and actions, and the check that cleans them."""

from rulestream.events.decoder import EventDecoder, at_path
from rulestream.events.event import FIELDS, Event
from rulestream.events.limits import (
    EARLIEST_TIME,
    LATEST_TIME,
    MAX_ATTRIBUTES,
    MAX_BASKET,
    MAX_BYTES,
    MAX_ID_LENGTH,
    BadEventError,
)
from rulestream.events.types import NEEDS, TYPES, EventType, record_key
from rulestream.events.values import parse_time

__all__ = [
    "EARLIEST_TIME",
    "FIELDS",
    "LATEST_TIME",
    "MAX_ATTRIBUTES",
    "MAX_BASKET",
    "MAX_BYTES",
    "MAX_ID_LENGTH",
    "NEEDS",
    "TYPES",
    "BadEventError",
    "Event",
    "EventDecoder",
    "EventType",
    "at_path",
    "parse_time",
    "record_key",
]
