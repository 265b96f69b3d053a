"""Reading an item's attributes as terms: whole values, bands of numbers, and words.

>>> [term.text for term in terms_of({"title": "Dome tent 帐篷架", "brand": "Alp", "price": 49.9})]
['brand=Alp', 'price=40..60', 'title~dome', 'title~tent', 'title~帐篷', 'title~篷架']
"""

import math
import re
import unicodedata
from bisect import bisect
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

# The kinds of term. A GROUP names the product that an item is a variant of.
VALUE, NUMBER, WORD, GROUP = range(4)

MOST_VALUES, MOST_WORDS = 24, 40  # of one item
MOST_TERMS = MOST_VALUES + MOST_WORDS + 1
LONGEST_VALUE, LONGEST_TEXT = 80, 400  # characters
LONGEST_LIST = 32  # a longer one is more likely an embedding than tags
DEEPEST = 3  # levels of nested attributes
TITLES = ("title", "name", "headline", "keywords")  # read as words, however short they are
PROSE_WORDS = 5  # any other text is read as words from this length on
BAND_EDGES = (1, 1.5, 2.5, 4, 6, 10)  # repeated in each power of ten
YEARS = range(1000, 2200)

# Scripts that put no spaces between words, or join endings to them: Thai, Lao, Burmese, Khmer,
# Japanese, Chinese and Korean. Their terms are overlapping pairs of characters.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
_UNSPACED += "\u3041-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff"
# Accents and vowel signs, which `\w` does not match: Latin, Hebrew, Arabic and the scripts of India.
_MARKS = "\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
_RUNS = re.compile(f"([{_UNSPACED}]+)|((?:[^\\W_{_UNSPACED}]+|[{_MARKS}])+)")
_ADDRESS = re.compile(r"/|\w+://")
_PRICE = re.compile(r"(\d{1,12}\.\d\d)(?: [A-Z]{3})?")  # as product feeds write it


class Term(NamedTuple):
    text: str
    field: str  # terms of one field are alike in how much they matter
    kind: int


def words_of(text: str) -> list[str]:
    words = []
    for unspaced, word in _RUNS.findall(unicodedata.normalize("NFKC", text[:LONGEST_TEXT]).casefold()):
        if len(unspaced) > 2:
            words += [unspaced[n : n + 2] for n in range(len(unspaced) - 1)]
        else:
            words.append(unspaced or word)
    return words


def _number_terms(name: str, number: float) -> list[Term]:
    """A whole number may be a code, a size or a year, so it is also a term as it stands."""
    terms = []
    if number == int(number):
        terms.append(Term(f"{name}={int(number)}", f"{name}=", NUMBER))
    if terms and int(number) in YEARS:
        low = int(number) // 5 * 5
        terms.append(Term(f"{name}={low}..{low + 5}", f"{name} years", NUMBER))
    if number > 0:
        power = 10.0 ** math.floor(math.log10(number))
        band = min(max(bisect(BAND_EDGES, number / power), 1), len(BAND_EDGES) - 1)
        edges = f"{BAND_EDGES[band - 1] * power:g}..{BAND_EDGES[band] * power:g}"
        terms.append(Term(f"{name}={edges}", f"{name} band", NUMBER))
    return terms


def _text_terms(name: str, text: str) -> list[Term]:
    if _ADDRESS.match(text):
        return []
    if price := _PRICE.fullmatch(text):
        return _number_terms(name, float(price[1]))
    if " > " in text:  # a path of categories
        steps = text[:LONGEST_TEXT].split(" > ")
        return [Term(f"{name}={step[:LONGEST_VALUE]}", name, VALUE) for step in steps]
    is_title, words = name.lower().endswith(TITLES), words_of(text)
    terms = []
    if words and len(text) <= LONGEST_VALUE and name.lower() not in TITLES:
        terms.append(Term(f"{name}={text}", name, VALUE))
    if is_title or name.lower().endswith("description") or len(words) >= PROSE_WORDS:
        field = f"{name}~"
        terms += [Term(field + word, field, WORD) for word in words]
    return terms


def _value_terms(name: str, value: str | float) -> list[Term]:
    if isinstance(value, str):
        return _text_terms(name, value)
    if isinstance(value, bool):
        return [Term(f"{name}={str(value).lower()}", name, VALUE)]
    return _number_terms(name, value) if value == 0 or 1e-9 < abs(value) < 1e15 else []


# A larger cache would lengthen the pauses of the garbage collector while a catalogue loads.
_common_value_terms = lru_cache(1 << 11, typed=True)(_value_terms)


def _terms(attributes: Mapping[str, Any], prefix: str, depth: int) -> Iterator[Term]:
    for name, value in sorted(attributes.items()):
        name = (prefix + name)[:LONGEST_VALUE]
        if isinstance(value, dict) and depth < DEEPEST and len(value) <= LONGEST_LIST:
            yield from _terms(value, f"{name}.", depth + 1)
        values = value if isinstance(value, list) else [value]
        for one in values[:LONGEST_LIST]:
            if isinstance(one, str) and (len(one) > LONGEST_VALUE or name in TITLES):
                yield from _text_terms(name, one)
            elif isinstance(one, str) or (isinstance(one, (int, float)) and len(values) <= LONGEST_LIST):
                yield from _common_value_terms(name, one)


def terms_of(attributes: Mapping[str, Any]) -> list[Term]:
    """Return the item's distinct terms. If there are too many, text values and titles are kept first."""
    by_kind: list[list[Term]] = [[], [], []]
    for term in dict.fromkeys(_terms(attributes, "", 1)):
        by_kind[term.kind].append(term)
    if len(by_kind[WORD]) > MOST_WORDS:
        by_kind[WORD].sort(key=lambda term: not term.field[:-1].lower().endswith(TITLES))
    return (by_kind[VALUE] + by_kind[NUMBER])[:MOST_VALUES] + by_kind[WORD][:MOST_WORDS]
