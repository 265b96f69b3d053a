"""Whether a catalogue's row is for sale, by the columns that shops keep for that."""

import re
from collections.abc import Callable, Collection, Iterable
from typing import Any

from rulestream.events.actions import plain
from rulestream.inputs.cells import MISSING, TRUTH, number, readings
from rulestream.inputs.names import column_for, columns_for

STOCK_WORDS = dict.fromkeys(("instock", "preorder", "backorder", "onbackorder", "available"), True)
STOCK_WORDS |= dict.fromkeys(("limitedavailability", "availablefororder", "lowstock"), True)
STOCK_WORDS |= dict.fromkeys(("outofstock", "soldout", "discontinued", "unavailable", "notavailable"), False)
STATUS_WORDS = dict.fromkeys(("active", "publish", "published", "enabled", "live", "visible"), True)
STATUS_WORDS |= dict.fromkeys(("public", "catalog", "search", "catalogsearch"), True)
STATUS_WORDS |= dict.fromkeys(("draft", "pending", "private", "unpublished", "hidden", "unlisted"), False)
STATUS_WORDS |= dict.fromkeys(("archived", "trash", "deleted", "inactive", "disabled"), False)
STATUS_WORDS |= {"notvisibleindividually": False} | STOCK_WORDS

_ABOUT_SALE = re.compile(
    r"stock(?!code|ist|ing)|inventor|availab|visib|hidden|published|draft|delet|archiv|discontinu|status"
    r"|(?<!radio)active|enabled|disabled"
)
_YEAR = re.compile(r"(1\d|20)\d\d(?!\d)")

Verdict = bool | None  # None where a value says nothing, such as "ships in 3 days"


def in_stock(value: Any) -> Verdict:
    """Read yes or no, a product feed's word, or how many are left.

    >>> in_stock("Out of stock"), in_stock("https://schema.org/InStock"), in_stock(12), in_stock("soon")
    (False, True, True, None)
    """
    if found := readings(text := str(value)):
        return min(found.values()) > 0
    return STOCK_WORDS.get(plain(text.rpartition("/")[2]), TRUTH.get(text.lower()))


def _status(value: Any) -> Verdict:
    """Shops disagree on what a status of 0, 1 or 2 means, so only words count."""
    word = plain(str(value))
    return STATUS_WORDS.get(word, None if word.isdigit() else TRUTH.get(word))


def _shown(value: Any) -> Verdict:
    """WooCommerce writes -1 for a draft, and Magento 2 for a disabled product."""
    text = str(value).lower().lstrip("'")  # the quote keeps a spreadsheet from taking -1 for a formula
    return False if number(text) in (-1, 2) else TRUTH.get(text, _status(text))


def _not_gone(value: Any) -> Verdict:
    gone = TRUTH.get(str(value).lower())
    return None if gone is None else not gone


def _never_gone(value: Any) -> Verdict:
    """The column holds the time of deletion, or else a database's zero time."""
    return str(value).startswith(("0000-", "0001-")) or str(value) == "0"


class Stock:
    """The columns that have a say, each with its reader. `flag` is a stock column that the user named."""

    def __init__(self, names: Collection[str], flag: str | None = None) -> None:
        # One stock column is read, and a count comes last: an item with none left may still be on sale.
        flag = flag or column_for("available", names) or column_for("stock", names)
        self.columns: dict[str, Callable[[Any], Verdict]] = {}
        roles = {"status": _status, "shown": _shown, "gone": _not_gone, "gone_at": _never_gone}
        for role, read in roles.items():
            self.columns |= dict.fromkeys(columns_for(role, names), read)
        if flag:
            self.columns.setdefault(flag, in_stock)

    def for_sale(self, row: dict[str, Any]) -> Verdict:
        """One column that says no is enough.

        >>> row = {"Published": "-1", "In stock?": "1"}
        >>> Stock(row).for_sale(row)
        False
        """
        verdicts = set()
        for name, read in self.columns.items():
            if row[name] is not None and str(row[name]) not in MISSING:
                verdicts.add(read(row[name]))
            elif read is _never_gone:
                verdicts.add(True)  # so that a row can be restored
        verdicts.discard(None)
        return all(verdicts) if verdicts else None

    def leaves_unread(self, name: str, cells: Iterable[Any]) -> bool:
        """Say whether a column seems to be about what is for sale, yet has no say or is not understood.

        >>> Stock(["Stock UK"]).leaves_unread("Stock UK", [0]), Stock(["stock"]).leaves_unread("stock", [0])
        (True, False)
        """
        read = self.columns.get(name)
        texts = {str(cell) for cell in cells if cell is not None} - MISSING
        texts = {text for text in texts if not _YEAR.match(text)}  # as a day of publication is
        if read:
            return any(read(text) is None for text in texts)
        is_spare = name in columns_for("stock", [name])  # a likelier stock column is read in its place
        return bool(texts and not is_spare and _ABOUT_SALE.search(plain(name)))
