"""Reading the sessions and observations of format version 1, wherever they were stored."""

from typing import Any

import msgspec
import numpy as np

from rulestream.events.actions import CART, PURCHASE
from rulestream.mining.rules.observations import Click, Observation

_CLICK_1 = np.dtype([("item", "u8"), ("weight", "f4"), ("basket", "u2"), ("taught", "u1")], align=True)
_COUNTS_1 = ("together", "follows", "liked", "disliked", "forward", "backward")
_OBSERVATION_1 = np.dtype([("item", "u8"), ("head", "u8"), ("time", "u4"), *((n, "i2") for n in _COUNTS_1)])
_LAST, _CLICKS = 2, 4  # places in a session
_OBSERVED = 2  # the tag of a packet
_ROUTED, _HANDOVER = 1, 3  # and of messages

_encode, _decode = msgspec.msgpack.encode, msgspec.msgpack.decode


def _upgrade_session(session: list[Any] | None) -> None:
    """Its clicks had no time and no action, so the session's time and their weight stand in."""
    if session:
        old = np.frombuffer(session[_CLICKS], _CLICK_1)
        new = Click.zeros(len(old))
        for name in _CLICK_1.names or ():
            new[name][:] = old[name]
        new["time"][:] = max(session[_LAST], 1)
        for action in (CART, PURCHASE):
            new["action"][old["weight"] == action.weight] = action.code
        session[_CLICKS] = new.tobytes()


def _observations(packed: bytes) -> bytes:
    old = np.frombuffer(packed, _OBSERVATION_1)
    new = Observation.zeros(len(old))
    own = old["head"] == 0
    # They do not say who it was, so each session or rating stands for a visitor, as in an item's row.
    met = own & (old["together"] + old["liked"] + old["disliked"] > 0)
    made_up = (np.arange(len(old), dtype="u4") + old["time"]) * np.uint32(0x9E3779B1)
    fields = {
        "item": old["item"],
        "head": old["head"],
        "time": old["time"],
        "visitor": made_up * met,
        "sessions": old["together"],
        "likes": old["liked"],
        "dislikes": old["disliked"],
        "repeats": old["follows"] * own,
        "trend": old["forward"] * own,
        "follows": old["follows"] * ~own,
        "forward": old["forward"] * ~own,
        "backward": old["backward"],
    }
    for name, values in fields.items():
        new[name][:] = values
    return new.tobytes()


def visitor_to_2(payload: bytes) -> bytes:
    """A visitor's row is one byte for the idle timer, and then the visitor."""
    user, sessions, *rest = _decode(payload[1:])
    for session in sessions:
        _upgrade_session(session)
    return payload[:1] + _encode([user, sessions, *rest])


def waiting_to_2(payload: bytes) -> bytes:
    routed, ready, session, *rest = _decode(payload)
    _upgrade_session(session)
    return _encode([[*routed, True], ready, session, *rest])


def packet_to_2(payload: bytes) -> bytes:
    packet = _decode(payload)
    if packet[0] == _OBSERVED:
        tag, source, first, observations, names = packet
        return _encode([tag, source, first, _observations(observations), names])
    for message in packet[-1]:
        if message[0] == _ROUTED:
            message.append(True)  # `inherited`
        elif message[0] == _HANDOVER:
            _tag, _position, _ticket, session, *_ = message
            _upgrade_session(session)
    return _encode(packet)
