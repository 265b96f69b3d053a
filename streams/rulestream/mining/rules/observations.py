"""What a visitor has done, as packed elements, and the observations that Count is sent about it."""

from typing import Annotated, TypeAlias

from rulestream.arrays.typed import F4, F8, I2, I4, U1, U2, U4, U8, Element

WINDOW = 10  # a click pairs with this many before it
BASKET_WINDOW = 64  # or this many, within one basket
RATING_WINDOW = 20  # a like pairs with the likes this near in the user's ratings
UNIT = 60  # the weight of a view that comes right after the body; it falls as 1 / distance
BASKET_DISTANCE = 6  # a basket has no order, so its items are all this far apart
REORDERED = 2  # as a click's `taught`: the visitor has bought it already that day, so it adds to no trend

I1: TypeAlias = Annotated[int, "i1"]


class Click(Element):
    item: U8
    weight: F4
    basket: U2  # the clicks of one basket share a number above 0
    taught: U1  # a click that is not is in no count
    action: U1  # its code in the table of actions
    time: U4
    purchase: U1  # 1 for the visitor's first counted purchase of the item, 2 for their second; 0 for no sale


class Rated(Element):
    """A purchase is a like that nobody typed: it is not `explicit`, and has the top of the scale."""

    item: U8
    time: F8
    value: F4
    liked: U1
    explicit: U1
    taught: U1


class Purchase(Element):
    """What one customer has bought of one item."""

    item: U8
    times: U4  # the orders that held it
    counted: U4  # those of them that were learned from
    first: U4  # Unix time
    last: U4
    order: U4  # the number of the customer's last order that held it; one session's purchases are one order
    recent: U4  # bit n is set if the order n before that one held it


class Observation(Element):
    """Amounts to add to the counts of an item or, if there is a head, of the rule item → head."""

    item: U8
    head: U8
    time: U4
    # Of an item alone.
    visitor: U4  # a part of the hashed id of whoever has just met it, or 0
    trend: I2  # in UNITs
    repeats: I1
    dislikes: I1
    first_in_order: I1  # it is its session's first purchase, so these add up to all sessions with one
    sales: I1
    purchase: U1  # which of its buyer's purchases of the item the sale is, as in Click
    # Of either: what holds the item, or both the item and the head.
    sessions: I1
    likes: I1
    orders: I1
    # Of a rule alone.
    forward: I2
    backward: I2
    follows: I1


CLICKED, REFUNDED, RERATED = range(3)


class Change(Element):
    """One event, as a span of clicks or of ratings.

    CLICKED: a session's clicks, which are new from `at` on. REFUNDED: purchases to take back.
    RERATED: a user's ratings, of which the one at `at` has changed their likes and dislikes.
    """

    kind: U1
    start: I4
    at: I4
    end: I4
    time: U4
    visitor: U4
    likes: I1
    dislikes: I1


CLICK, PACK_CLICK = Click.dtype, Click.packer
RATED, PACK_RATED = Rated.dtype, Rated.packer
