"""What `send` leaves with a deployment, so that a later `send` knows what has been sent."""

import msgspec

from rulestream.formats import Format


class Note(msgspec.Struct, array_like=True):
    """Each `bytes` but the name is an array of little-endian u8."""

    receipts: bytes = b""  # for moments that have arrived
    name: bytes = b""  # of the history that is being sent
    hashes: bytes = b""  # of the rows that are about to leave
    places: bytes = b""  # for each of those: its number in the history, doubled, plus 1 if keyed by a login
    finished: bool = False  # every row has arrived and has its receipt


NOTE_FORMAT = Format("note of `send`", lambda receipts: msgspec.msgpack.encode(Note(receipts)))
