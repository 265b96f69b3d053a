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
        if self._wants_example(before, in_session=bool(before.clicks)):
            occasion = ON_CLICK if before.clicks else ON_REQUEST
            self._replies.example(before, occasion, _items(new), include_seen=True)
        # A basket has no next click, so a second example is to find that item from the rest.
        if len(new) > CLICK_BYTES and self._recommender.wants_example(in_session=True):
            at = chosen * CLICK_BYTES
            rest = replace(before, clicks=before.clicks + new[:at] + new[at + CLICK_BYTES :])
            self._replies.example(rest, ON_CLICK, [_items(new)[chosen]], include_seen=False)

    def liked(self, before: Context, item: int) -> None:
        if self._wants_example(before, in_session=False):
            # What is rated has often just been clicked, and must not be left out of the example for that.
            history = before.history + before.clicks
            unseen = replace(before, history=history, clicks=b"", passed=b"", purchases=b"")
            self._replies.example(unseen, ON_RATING, [item], include_seen=False)

    def _wants_example(self, before: Context, in_session: bool) -> bool:
        known = before.clicks or before.history or before.ratings or before.visitor in self._profiles
        return bool(known) and self._recommender.wants_example(in_session)


def _items(clicks: bytes) -> list[int]:
    return [click[0] for click in Click.packer.iter_unpack(clicks)]
