"""Writing lists as the JSON of `answers.Entry`. Building them as objects would cost more than ranking."""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from rulestream.arrays.compiled import direct, i8, inline, inner, u8
from rulestream.arrays.rows import Rows, find, prefetch_row
from rulestream.arrays.typed import ArrayOf, Bytes, Ints
from rulestream.events import MAX_ID_LENGTH
from rulestream.mining.evidence import MAX_BODY
from rulestream.ranking.explain import Reason
from rulestream.ranking.lists import Lists, Pick

LONGEST_ENTRY = (MAX_BODY + 1) * (6 * MAX_ID_LENGTH + 3) + 512
LONGEST_LIST = 800_000  # a list of absurdly long ids is cut short, so that its answer fits a Kafka record

PHRASE_BYTES = 64
PHRASES = ('{"item":', ',"score":', '],"support":', ',"confidence":')
ITEM, SCORE, SUPPORT, CONFIDENCE, FIRST_SOURCE = range(len(PHRASES) + 1)
OPEN, CLOSE, END, COMMA, POINT, ZERO = b"[]},.0"


class Page(NamedTuple):
    text: Bytes
    phrases: Bytes  # each padded to PHRASE_BYTES
    lengths: Ints
    because: bool


class Notes(NamedTuple):
    """Ready JSON from the steps after scoring: a name for a pick that has none, and more fields."""

    text: Bytes
    bounds: Ints


NAME, FIELDS, NOTES_A_PICK = range(3)
NO_NOTES = Notes(np.zeros(0, "u1"), np.zeros(0, "i8"))


def notes_of(lists: Lists, names: Mapping[int, bytes], fields: Mapping[int, bytes]) -> Notes:
    """`names` are by key, and `fields` by the place of the pick."""
    if not (names or fields):
        return NO_NOTES
    texts = [b""] * (NOTES_A_PICK * len(lists.picks))
    if names:
        texts[NAME::NOTES_A_PICK] = [names.get(key, b"") for key in lists.picks["item"].tolist()]
    for place, text in fields.items():
        texts[NOTES_A_PICK * place + FIELDS] = text
    return Notes(np.frombuffer(bytearray().join(texts), "u1"), np.array([0, *accumulate(map(len, texts))]))


@inline
def _put(page: Page, at: int, byte: int) -> int:
    page.text[u8(at)] = byte
    return at + 1


@inline
def _copy(page: Page, at: int, texts: Rows, slot: int) -> int:
    start, size = texts.headers[slot].start, texts.headers[slot].size
    for n in range(size):
        page.text[u8(at + n)] = texts.cells[u8(start + n)]
    return at + size


@inline
def _phrase(page: Page, at: int, phrase: int) -> int:
    for n in range(PHRASE_BYTES):  # a fixed length is copied at a stroke; the surplus is written over
        page.text[u8(at + n)] = page.phrases[u8(phrase * PHRASE_BYTES + n)]
    return at + page.lengths[phrase]


@inline
def _digits(page: Page, at: int, number: int, width: int) -> int:
    rest = u8(number)
    for n in range(width - 1, -1, -1):
        _put(page, at + n, u8(ZERO) + rest % u8(10))
        rest //= u8(10)
    return at + width


@inline
def _integer(page: Page, at: int, number: int) -> int:
    width, limit = 1, 10
    while number >= limit:
        width, limit = width + 1, limit * 10
    return _digits(page, at, number, width)


@inline
def _decimal(page: Page, at: int, millionths: int) -> int:
    at = _put(page, _integer(page, at, millionths // 1_000_000), POINT)
    at = _digits(page, at, millionths % 1_000_000, 6)
    while page.text[at - 1] == ZERO and page.text[at - 2] != POINT:
        at -= 1
    return at


@inline
def _millionths(value: float) -> int:
    return int(min(value, 1e6) * 1e6 + 0.5) if value > 0 else 0


@inline
def _note(page: Page, at: int, notes: Notes, note: int) -> int:
    start, end = notes.bounds[note], notes.bounds[note + 1]
    for n in range(end - start):
        page.text[u8(at + n)] = notes.text[u8(start + n)]
    return at + end - start


@inline
def _because(page: Page, at: int, names: Rows, reason: Reason) -> int:
    at = start = _phrase(page, at, FIRST_SOURCE + reason.source)
    for n in range(MAX_BODY):
        if not reason.body[n]:
            break
        slot = find(names, reason.body[n])
        if slot >= 0:
            at = _copy(page, _put(page, at, COMMA) if at > start else at, names, slot)
    at = _integer(page, _phrase(page, at, SUPPORT), i8(reason.support))
    at = _decimal(page, _phrase(page, at, CONFIDENCE), _millionths(reason.confidence))
    return _put(page, at, END)


@inner
def _entry(page: Page, at: int, names: Rows, notes: Notes, note: int, pick: Pick, reason: Reason) -> int:
    """`note` is the number of the pick's first note, or -1 if the batch has none."""
    at = _phrase(page, at, ITEM)
    slot = find(names, pick.item)
    if slot >= 0:
        at = _copy(page, at, names, slot)
    elif note >= 0:
        at = _note(page, at, notes, note + NAME)
    at = _decimal(page, _phrase(page, at, SCORE), max(1, _millionths(pick.score)))
    if note >= 0:
        at = _note(page, at, notes, note + FIELDS)
    if page.because:
        at = _because(page, at, names, reason)
    return _put(page, at, END)


@direct
def _write(
    page: Page, names: Rows, lists: Lists, reasons: ArrayOf[Reason], notes: Notes, first: int, ends: Ints
) -> int:
    """Write lists from the `first` on while the page has room, and return the number of the next."""
    at = 0
    for number in range(first, len(lists.spans)):
        if at + LONGEST_LIST + LONGEST_ENTRY > len(page.text):
            return number
        span = lists.spans[number]
        at = start = _put(page, at, OPEN)
        for depth in range(3):
            for n in range(span.start, span.start + span.size):
                prefetch_row(names, lists.picks[n].item, depth)
        for n in range(span.start, span.start + span.size):
            note = NOTES_A_PICK * n if len(notes.bounds) else -1
            noted = notes.bounds[note + NOTES_A_PICK] - notes.bounds[note] if note >= 0 else 0
            if at - start + noted >= LONGEST_LIST:
                break
            has_noted_name = note >= 0 and notes.bounds[note + NAME] < notes.bounds[note + NAME + 1]
            if not has_noted_name and find(names, lists.picks[n].item) < 0:
                continue  # it was evicted, and a late change to its counts has made a row with no name
            at = _put(page, at, COMMA) if at > start else at
            at = _entry(page, at, names, notes, note, lists.picks[n], reasons[n])
        at = ends[number] = _put(page, at, CLOSE)
    return len(lists.spans)


class Writer:
    def __init__(self, reasons: Sequence[str], because: bool) -> None:
        phrases = [*PHRASES, *(f',"because":{{"source":"{reason}","if":[' for reason in reasons)]
        padded = np.array(phrases, f"S{PHRASE_BYTES}").view("u1")
        self._page = Page(np.zeros(2 * LONGEST_LIST, "u1"), padded, np.array([*map(len, phrases)]), because)

    def write(self, names: Rows, lists: Lists, reasons: ArrayOf[Reason], notes: Notes) -> list[bytes]:
        """Return each list as a JSON array."""
        written: list[bytes] = []
        ends = np.empty(len(lists.spans), "i8")
        text = self._page.text.data
        while len(written) < len(ends):
            reached = _write(self._page, names, lists, reasons, notes, len(written), ends)
            cuts = ends[len(written) : reached].tolist()
            written += [text[start:end].tobytes() for start, end in zip([0, *cuts], cuts, strict=False)]
        return written
