"""What every kind of shelf has in common."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from rulestream.arrays.typed import ArrayOf
from rulestream.mining.evidence import Evidence
from rulestream.model.model import Model
from rulestream.ranking.arrange.step import Draft
from rulestream.ranking.batch import Request
from rulestream.ranking.explain import TRENDING
from rulestream.ranking.lists import BY_SOURCE, Proposals
from rulestream.settings import Settings


class Kind:
    """A kind says where a list's candidates come from. The filters and the steps are the same for all."""

    name: ClassVar[str]
    reasons: ClassVar[Sequence[str]] = ()  # `because.source`, for `Evidence.reason` to choose from
    is_learned: ClassVar[bool] = False  # the sources propose and the ranker scores, in place of `offer`
    fills_by: ClassVar[int | None] = None  # the order of `model.leaders` that fills a short list, if any
    fill_reason: ClassVar[int] = TRENDING
    shows_seen: ClassVar[bool] = False  # it leaves out only the items in hand, not all that was seen
    shows_own: ClassVar[bool] = False  # it offers only the visitor's own items, which need not be public
    follows_session: ClassVar[bool] = True  # if a request names no items, the latest click is in hand

    def __init__(self, settings: Settings, model: Model) -> None:
        self.settings, self.model = settings, model

    def offer(self, draft: Draft, request: Request) -> ArrayOf[Evidence]:
        """Return evidence for one request, in any order. Its strength is the entry's score.

        What may not be shown is dropped afterwards, and an item that comes twice keeps the stronger.
        A kind with very many items can ask `draft.showable` for the first `request.options.depth`.
        """
        return Evidence.zeros(0)

    def rank(self, draft: Draft, requests: list[Request]) -> None:
        """Fill `draft.ranked` for a batch, best first."""
        if self.shows_own:
            draft.view = draft.view._replace(options=draft.view.options._replace(min_visitors=1))
        offers = []
        offered = 0
        for request in requests:
            evidence = self.offer(draft, request)
            order = np.argsort(-evidence["strength"], kind="stable")
            order = order[draft.showable(request, evidence["item"][order], request.options.depth)]
            offers.append(evidence := Evidence.read(evidence.take(order)))
            picks = draft.new_picks(evidence["item"], BY_SOURCE, np.arange(offered, offered + len(order)))
            picks["score"] = evidence["strength"]
            draft.set_ranked(request, picks)
            offered += len(order)
        evidence = Evidence.read(np.concatenate([offer.view("u1") for offer in offers]))
        draft.proposals = Proposals(evidence, np.zeros(offered, "i8"))
