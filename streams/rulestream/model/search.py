"""Finding items by any part of their id or title.

Each item's text lies in one flat array, under a few bits that say which letters and pairs of letters it
has. A search reads those bits for every item, and the text of only the few that could match.
"""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from rulestream.arrays.compiled import Row, direct, inline, prefetch, tight
from rulestream.arrays.rows import Rows, empty_rows, find, header_type, put, remove, slots_of
from rulestream.arrays.select import offer
from rulestream.arrays.typed import Bytes, Doubles, Ints, Keys
from rulestream.events.actions import plain
from rulestream.mining.rules.support import support_of
from rulestream.model.catalogue import Catalogue, is_public
from rulestream.model.items import Items
from rulestream.settings import Settings

# The first of these that an item has is its title. They are spelled as `plain` writes a name.
TITLES = ("title", "name", "productname", "producttitle", "itemname", "description")
LONGEST_TITLE = 200
MOST_WORDS = 12
INDEXED_TOGETHER = 512
SEARCHED_TOGETHER = 4096  # about a tenth of a millisecond's work, at worst
AHEAD = 16  # texts, whose items are fetched from memory before they are read

TEXT = header_type(("letters", "u8"), ("pairs", "u8", (2,)), ("item_slot", "i8"))


class Wanted(NamedTuple):
    words: Rows  # each with its bits, like an item's text
    word_count: int
    min_visitors: int


class Found(NamedTuple):
    """The best matches so far."""

    popularity: Doubles
    slots: Ints  # among the texts
    likely: Ints  # scratch: the slots of one step whose bits fit the words


def title_of(attributes: dict[str, Any]) -> str:
    """
    >>> title_of({"Description": "Sleeps two", "Product Name": "Dome tent"})
    'Dome tent'
    """
    by_plain_name = {plain(name): value for name, value in attributes.items()}
    for name in TITLES:
        value = by_plain_name.get(name)
        value = value[0] if isinstance(value, list) and value else value
        if type(value) in (str, int, float) and str(value).strip():
            return str(value)[:LONGEST_TITLE]
    return ""


def folded(text: str) -> bytes:
    """Drop what people do not type exactly.

    >>> folded("Crème BRÛLÉE")
    b'creme brulee'
    """
    if not text.isascii():
        letters = unicodedata.normalize("NFKD", text)
        text = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return text.casefold().encode(errors="replace")


def _with_texts(rows: Rows, keys: Iterable[int], texts: list[bytes], item_slots: Ints | int = 0) -> Rows:
    """Add texts, none of them empty, with their bits."""
    headers = np.zeros(len(texts), TEXT)
    headers["key"] = list(keys)
    headers["size"] = [len(text) for text in texts]
    headers["item_slot"] = item_slots
    ends = np.cumsum(headers["size"])
    starts = ends - headers["size"]
    letters = np.frombuffer(b"".join(texts), "u1")
    wide = letters.astype("u8")
    one = np.uint64(1)
    pairs = (wide * 256 + np.roll(wide, -1)) * 40_503 // 512 % 128  # a multiplicative hash, to 7 bits
    headers["letters"] = np.bitwise_or.reduceat(one << wide % 64, starts)
    for half in range(2):
        bits = np.where(pairs // 64 == half, one << pairs % 64, 0)
        bits[ends - 1] = 0  # a last letter starts no pair
        headers["pairs"][:, half] = np.bitwise_or.reduceat(bits, starts)
    return put(rows, headers, letters)


@inline
def _may_hold(text: Row, word: Row) -> bool:
    missing = word.letters & ~text.letters
    for half in range(2):
        missing |= word.pairs[half] & ~text.pairs[half]
    return bool(missing == 0)


@inline
def _holds(texts: Bytes, text: Row, words: Bytes, word: Row) -> bool:
    for at in range(text.start, text.start + text.size - word.size + 1):
        same = 0
        while same < word.size and texts[at + same] == words[word.start + same]:
            same += 1
        if same == word.size:
            return True
    return False


@inline
def _find_likely(texts: Rows, wanted: Wanted, start: int, end: int, likely: Ints) -> int:
    count = 0
    for slot in range(start, end):
        text = texts.headers[slot]
        fits = text.key != 0
        for n in range(wanted.word_count):
            fits &= _may_hold(text, wanted.words.headers[n])
        likely[count] = slot
        count += fits
    return count


@direct
def _search(
    texts: Rows, items: Rows, listed: Rows, wanted: Wanted, start: int, end: int, found: Found, size: int
) -> int:
    most = len(found.slots)
    words = wanted.words
    count = _find_likely(texts, wanted, start, end, found.likely)
    for at in range(count):
        ahead = texts.headers[found.likely[min(at + AHEAD, count - 1)]]
        prefetch(items.headers, ahead.item_slot)
        prefetch(texts.cells, ahead.start)
        slot = found.likely[at]
        text = texts.headers[slot]
        item = items.headers[text.item_slot]
        popularity = support_of(item) + 1 / (1 + text.size)  # among equals, the shortest is the closest
        matches = size < most or popularity > found.popularity[most - 1]
        for n in range(wanted.word_count):
            matches = matches and _holds(texts.cells, text, words.cells, words.headers[n])
        if matches and is_public(listed, item, wanted.min_visitors):
            size = offer(found.popularity, found.slots, size, most, popularity, slot)
    return size


@tight
def _find_public(items: Rows, listed: Rows, min_visitors: int, keys: Keys, slots: Ints) -> None:
    for n in range(len(keys)):
        slot = find(items, keys[n])
        slots[n] = slot if slot >= 0 and is_public(listed, items.headers[slot], min_visitors) else -1


class Search:
    def __init__(self, items: Items, catalogue: Catalogue, settings: Settings) -> None:
        self._items = items
        self._catalogue = catalogue
        self._min_visitors = settings.min_visitors
        self._texts = empty_rows(TEXT, "u1")
        self._changed: set[int] = set()
        items.on_come_or_go = self.note

    def note(self, keys: Iterable[int]) -> None:
        """These items are new, or gone, or may have a new title."""
        self._changed.update(keys)
        if len(self._changed) >= INDEXED_TOGETHER:
            self._index()

    def _index(self) -> None:
        keys = np.array(list(self._changed), "u8")
        self._changed.clear()
        slots = slots_of(self._items.rows, keys)
        remove(self._texts, keys[slots < 0])
        keys = keys[slots >= 0]
        slots = slots[slots >= 0]
        texts = []
        for key, name in zip(keys.tolist(), self._items.names_of(keys), strict=True):
            listing = self._catalogue.listings.get(key)
            texts.append(folded(f"{name or ''} {title_of(listing.attributes) if listing else ''}"))
        if texts:
            self._texts = _with_texts(self._texts, keys.tolist(), texts, slots)

    def public_slots(self, keys: Sequence[int] | Keys) -> Ints:
        """Return each item's slot, or -1 if it is unknown or too few visitors have met it to name it."""
        slots = np.empty(len(keys), "i8")
        _find_public(self._items.rows, self._catalogue.rows, self._min_visitors, np.array(keys, "u8"), slots)
        return slots

    def steps(self, query: str, top: int) -> Iterator[Keys]:
        """Yield the most popular items so far that hold every word. The last is the result.

        The model may change between steps, so a caller can let other work go first.
        """
        words = folded(query).split()[:MOST_WORDS]
        rows = empty_rows(TEXT, "u1")
        if words:
            rows = _with_texts(rows, range(1, len(words) + 1), words)
        wanted = Wanted(rows, len(words), self._min_visitors)
        found = Found(np.zeros(top), np.zeros(top, "i8"), np.empty(SEARCHED_TOGETHER, "i8"))
        size = 0
        if self._changed:
            self._index()
        slots = int(self._texts.tally["slots"][0])
        for start in range(0, slots or 1, SEARCHED_TOGETHER):
            end = min(start + SEARCHED_TOGETHER, slots)
            size = _search(
                self._texts, self._items.rows, self._catalogue.rows, wanted, start, end, found, size
            )
            yield self._texts.headers["key"][found.slots[:size]]
