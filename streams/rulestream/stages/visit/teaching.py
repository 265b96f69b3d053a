"""The training examples that a visitor's choices give the ranker."""

from msgspec.structs import replace

from rulestream.mining.rules.observations import Click
from rulestream.ranking.batch import Context
from rulestream.ranking.queries import ON_CLICK, ON_RATING, ON_REQUEST
from rulestream.ranking.recommender import Recommender
from rulestream.stages.visit.replies import Replies
from rulestream.stages.visit.sessions import CLICK_BYTES


class Teaching:
    def __init__(self, recommender: Recommender, replies: Replies) -> None:
        self._recommender, self._replies = recommender, replies
        self._profiles = recommender.model.profiles

    def clicked(self, before: Context, new: bytes, chosen: int) -> None:
        """`chosen` is the place of the one among the new clicks that stands for a basket."""
        at = chosen * CLICK_BYTES
        items = [click[0] for click in Click.packer.iter_unpack(new)]
        self._example(before, items, ON_CLICK if before.clicks else ON_REQUEST)
        # A basket has no next click, so a second example is to find that item from the rest.
        if len(new) > CLICK_BYTES and self._recommender.wants_lesson(in_session=True):
            rest = replace(before, clicks=before.clicks + new[:at] + new[at + CLICK_BYTES :])
            self._replies.lesson(rest, ON_CLICK, [items[chosen]], include_seen=False)

    def liked(self, before: Context, item: int) -> None:
        # What is rated has often just been clicked, and must not be left out of the example for that.
        unseen = replace(
            before, history=before.history + before.clicks, clicks=b"", passed=b"", purchases=b""
        )
        self._example(unseen, [item], ON_RATING)

    def _example(self, before: Context, items: list[int], occasion: int) -> None:
        known = before.clicks or before.history or before.ratings or before.visitor in self._profiles
        if known and self._recommender.wants_lesson(in_session=occasion == ON_CLICK):
            self._replies.lesson(before, occasion, items, include_seen=occasion != ON_RATING)
