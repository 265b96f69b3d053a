"""Which events of a history `send` has produced before, from whatever file and machine.

The events that one file has at one instant are a moment. An event's hash covers its moment up to that
event, and the hash at each moment's end is its receipt, which is stored once the events have arrived.
So a moment counts as sent only as far as it begins with the whole of an earlier one. A file with no
times is a single moment, and one that merely starts like another hides nothing.

An interruption leaves rows that may have arrived, but have no receipt. So every row is announced before
it leaves, and a later `send` gives it the same origin again, by which the deployment drops it as a repeat.
"""

from array import array
from collections import defaultdict
from collections.abc import AsyncIterator

import msgspec
import numpy as np
from xxhash import xxh3_64_intdigest, xxh3_128_hexdigest

from rulestream.events import BadEventError, Event, EventDecoder, record_key
from rulestream_service.files.columns import FACTS
from rulestream_service.files.history import History
from rulestream_service.files.notes import NOTE_FORMAT, Note


def counts_once(event: Event) -> bool:
    """Setting a fact twice is harmless, and a stock list may well return to what it said last week."""
    return event.type != "request" and not (event.type in FACTS and event.time is None)


def _receipted(event: Event) -> bytes:
    """Return an event in the form that stored receipts hash, which has an order as its session."""
    if event.order or event.list or event.value is not None:
        session = event.session or event.order
        event = msgspec.structs.replace(event, session=session, order=None, value=None, list=None)
    return msgspec.json.encode(event)


class Ledger:
    """Each array has an entry for every row of the history. A row that may be sent again has the hash 0."""

    def __init__(self, history: History) -> None:
        self.history = history
        decode, hashes, moments = EventDecoder(history.settings).decode, array("Q"), array("I")
        latest: dict[int, tuple[float, int, int]] = {}  # each file's time, hash and moment
        anonymous: set[str] = set()
        self._users: dict[str, str] = {}  # by anonymous session, who first logs in to it
        for row in history.rows("Checking"):
            digest, moment = 0, row.offset
            try:
                event = decode(row.value)
            except BadEventError:
                event = None
            if event and counts_once(event):
                if row.file in latest and latest[row.file][0] == row.timestamp:
                    _, digest, moment = latest[row.file]
                digest = xxh3_64_intdigest(row.origin or _receipted(event), digest)
                latest[row.file] = row.timestamp, digest, moment
            if event and event.session and not event.user:
                anonymous.add(event.session)
            elif event and event.user and event.session in anonymous:
                self._users.setdefault(event.session, event.user)
            hashes.append(digest)
            moments.append(moment)
        self._hashes, self._moments = np.asarray(hashes), np.asarray(moments)
        self.name = xxh3_128_hexdigest(hashes).encode()  # of exactly these events in this order
        ends = self._last(self._hashes != 0) == np.arange(1, len(hashes) + 1)
        self._receipts = np.where(ends, self._hashes, 0).astype("<u8")
        self.sent = np.zeros(len(hashes), bool)
        self._names = [self.name]  # ours, and then those of unfinished sends that announced some of our rows
        self._announcers = np.zeros(len(hashes), np.uint32)  # each row's entry in `_names`
        self._places = 2 * np.arange(len(hashes), dtype="<u8")  # as in a Note

    async def look_up(self, notes: AsyncIterator[bytes]) -> None:
        """Learn what was sent or announced. Memory goes by this history's size, not by the notes'."""
        order = np.argsort(self._hashes)
        ours, found = self._hashes[order], np.zeros(len(order), bool)
        announced = defaultdict(list)
        finished = {self.name}  # its rows have the same origins anyway
        async for stored in notes:
            note = NOTE_FORMAT.unpack(stored, Note)
            found[_matches(ours, note.receipts)[0]] = True
            at, matched = _matches(ours, note.hashes)
            if len(at):
                announced[note.name].append((order[at], np.frombuffer(note.places, "<u8")[matched]))
            if note.finished:
                finished.add(note.name)
        self.sent[order] = found[np.searchsorted(ours, ours)]  # files may overlap, so hashes may repeat
        self.sent = np.arange(len(order)) < self._last(self.sent)
        for name in sorted(announced.keys() - finished):
            for rows, places in announced[name]:
                self._announcers[rows] = len(self._names)
                self._places[rows] = places
            self._names.append(name)

    def address(self, number: int, event: Event) -> tuple[bytes | None, bytes | None]:
        """Return a row's record key and origin.

        A session's anonymous events take the key of the user who logs in, so that the login cannot
        overtake them. One that was announced before keeps its key, as repeats are told by partition.
        """
        announcer = self._announcers.item(number)
        user = None if event.user else self._users.get(event.session or "")
        if user and not announcer:
            self._places[number] |= 1
        row, by_login = divmod(self._places.item(number), 2)
        key = user.encode() if user and by_login else record_key(event)
        return key, b"%b:%d" % (self._names[announcer], row) if self._hashes.item(number) else None

    def note(self, arrived: list[int], leaving: list[int]) -> bytes:
        """Return the note to store between two rounds. With no rows leaving, it is the last."""
        receipts = self._receipts[arrived]
        rows = np.array(leaving, np.int64)
        rows = rows[(self._hashes[rows] != 0) & (self._announcers[rows] == 0)]
        hashes, places = self._hashes[rows].astype("<u8"), self._places[rows]
        parts = receipts[receipts != 0].tobytes(), self.name, hashes.tobytes(), places.tobytes()
        return NOTE_FORMAT.pack(Note(*parts, finished=not leaving))

    def _last(self, marked: np.ndarray) -> np.ndarray:
        """Return for each row how far into the history its moment has marked rows."""
        reach = np.zeros(len(marked), np.uint32)
        np.maximum.at(reach, self._moments[marked], np.flatnonzero(marked).astype(np.uint32) + 1)
        return reach[self._moments]


def _matches(ours: np.ndarray, stored: bytes) -> tuple[np.ndarray, np.ndarray]:
    """Return where our sorted hashes have the stored ones, and which of those they have."""
    theirs = np.frombuffer(stored, "<u8")
    at = np.searchsorted(ours, theirs)
    matched = at < np.searchsorted(ours, theirs, "right")
    return at[matched], matched
