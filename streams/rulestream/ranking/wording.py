"""Writing lists as the JSON of `answers.Entry`. Building them as objects would cost more than ranking."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rulestream.arrays.compiled import Array, Row, i8, inline, tight, u8
from rulestream.arrays.rows import Rows, find, prefetch_row
from rulestream.events import MAX_ID_LENGTH
from rulestream.ranking.lists import Lists
from rulestream.ranking.queries import MAX_BODY

LONGEST_ENTRY = (MAX_BODY + 1) * (6 * MAX_ID_LENGTH + 3) + 512
LONGEST_LIST = 800_000  # a list of absurdly long ids is cut short, so that its answer fits a Kafka record

PHRASE_BYTES = 64
PHRASES = ('{"item":', ',"score":', '],"support":', ',"confidence":')
ITEM, SCORE, SUPPORT, CONFIDENCE, FIRST_SOURCE = range(len(PHRASES) + 1)
OPEN, CLOSE, END, COMMA, POINT, ZERO = b"[]},.0"


class Page(NamedTuple):
    text: Array
    phrases: Array  # each padded to PHRASE_BYTES
    lengths: Array
    because: bool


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


@tight
def _entry(page: Page, at: int, names: Rows, pick: Row) -> int:
    at = _copy(page, _phrase(page, at, ITEM), names, find(names, pick.item))
    at = _decimal(page, _phrase(page, at, SCORE), max(1, _millionths(pick.score)))
    if page.because:
        at = start = _phrase(page, at, FIRST_SOURCE + pick.source)
        for n in range(MAX_BODY):
            if not pick.body[n]:
                break
            slot = find(names, pick.body[n])
            if slot >= 0:
                at = _copy(page, _put(page, at, COMMA) if at > start else at, names, slot)
        at = _integer(page, _phrase(page, at, SUPPORT), i8(pick.support))
        at = _put(page, _decimal(page, _phrase(page, at, CONFIDENCE), _millionths(pick.confidence)), END)
    return _put(page, at, END)


@tight
def _write(page: Page, names: Rows, lists: Lists, first: int, ends: Array) -> int:
    """Write lists from the `first` on while the page has room, and return the number of the next."""
    at = 0
    for number in range(first, len(lists.ends)):
        if at + LONGEST_LIST + LONGEST_ENTRY > len(page.text):
            return number
        at = start = _put(page, at, OPEN)
        entries = range(lists.ends[number - 1] if number else 0, lists.ends[number])
        for depth in range(3):
            for n in entries:
                prefetch_row(names, lists.entries[n].item, depth)
        for n in entries:
            if at - start < LONGEST_LIST:
                at = _entry(page, _put(page, at, COMMA) if at > start else at, names, lists.entries[n])
        at = ends[number] = _put(page, at, CLOSE)
    return len(lists.ends)


class Writer:
    def __init__(self, sources: Sequence[str], because: bool) -> None:
        phrases = [*PHRASES, *(f',"because":{{"source":"{source}","if":[' for source in sources)]
        padded = np.array(phrases, f"S{PHRASE_BYTES}").view("u1")
        self._page = Page(np.zeros(2 * LONGEST_LIST, "u1"), padded, np.array([*map(len, phrases)]), because)

    def write(self, names: Rows, lists: Lists) -> list[bytes]:
        """Return each list as a JSON array."""
        written: list[bytes] = []
        ends, text = np.empty(len(lists.ends), "i8"), self._page.text.data
        while len(written) < len(ends):
            cuts = ends[len(written) : _write(self._page, names, lists, len(written), ends)].tolist()
            written += [text[start:end].tobytes() for start, end in zip([0, *cuts], cuts, strict=False)]
        return written
