"""The table of actions: what a click's `action` means, however it is spelled and wherever it came in."""

import logging
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

NAMED_IN_LOG = 100  # unknown actions; a site that puts ids in the field must not flood the log

log = logging.getLogger(__name__)


class Action(NamedTuple):
    name: str
    code: int  # stored with each click, so a row keeps its code for good
    weight: float  # how much it teaches; --action-weight changes it
    spellings: str  # split by spaces, each as `plain` writes it
    seen: bool = True  # it joins the session, and so keeps its item out of that session's lists
    bought: bool = False
    takes_back: bool = False  # it undoes a purchase


VIEW = Action("view", 0, 1.0, "view views click clicks pageview viewitem productviewed pv")
CART = Action("cart", 1, 2.0, "cart carts addtocart productadded")
PURCHASE = Action(
    "purchase",
    2,
    3.0,
    "purchase purchases purchased buy order orders transaction ordercompleted",
    bought=True,
)
REFUND = Action(
    "refund",
    3,
    0.0,
    "refund refunded return returned cancel cancelled canceled cancellation orderrefunded ordercancelled",
    seen=False,
    takes_back=True,
)
REMOVE = Action("remove_from_cart", 4, 0.0, "removefromcart productremoved", seen=False)
IMPRESSION = Action(
    "impression", 5, 0.0, "impression impressions viewitemlist productlistviewed viewpromotion", seen=False
)
DISLIKE = Action("dislike", 6, 0.0, "dislike")
WISHLIST = Action("wishlist", 7, 1.0, "wishlist addtowishlist productaddedtowishlist")
LIKE = Action("like", 8, 1.0, "like")
OTHER = Action("other", 255, 1.0, "")  # whatever no row spells

ACTIONS = (VIEW, CART, PURCHASE, REFUND, REMOVE, IMPRESSION, DISLIKE, WISHLIST, LIKE)
SPELLINGS = {spelling: action for action in ACTIONS for spelling in action.spellings.split()}


@lru_cache(4096)
def plain(name: str) -> str:
    """`User-ID`, `user_id` and `userId` are one name."""
    return re.sub(r"[\W_]", "", name.casefold())


def action_of(spelling: str | None) -> Action:
    """Return an action's row. An event keeps its own spelling, which is part of its fingerprint.

    >>> action_of("Add-To-Cart").name, action_of(None).name, action_of("share").name
    ('cart', 'view', 'other')
    """
    return SPELLINGS.get(plain(spelling), OTHER) if spelling else VIEW


class Actions:
    """The table with a site's own weights. Only an action that is in neither comes back as OTHER."""

    def __init__(self, weights: Mapping[str, float]) -> None:
        self._by_spelling = dict(SPELLINGS)
        for name, weight in weights.items():
            action = SPELLINGS.get(plain(name)) or OTHER._replace(name=name, spellings=plain(name))
            # What teaches is in the session, and a weight of 0 means that the click tells nothing.
            weighed = action._replace(weight=weight, seen=weight > 0)
            self._by_spelling |= dict.fromkeys(action.spellings.split(), weighed)
        self.default = self._by_spelling["view"]

    def of(self, spelling: str) -> Action:
        if action := self._by_spelling.get(plain(spelling)):
            return action
        if spelling not in _named and len(_named) < NAMED_IN_LOG:
            _named.add(spelling)
            log.warning("the action %.60r is unknown and weighs as a view; see --action-weight", spelling)
        return OTHER


_named: set[str] = set()  # by this process, whichever partition met them
