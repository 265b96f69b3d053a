"""`with`: adding attributes to each entry, so that a page needs no look-up of its own."""

from rulestream.model.attributes import attribute_at
from rulestream.ranking.arrange.step import Draft
from rulestream.ranking.batch import Request


def add_attributes(draft: Draft, request: Request) -> None:
    listings = draft.model.catalogue.listings
    for rank, item in enumerate(draft.picks(request)["item"].tolist()):
        own = listings[item].attributes if item in listings else {}
        found = {name: attribute_at(own, name) for name in request.event.with_}
        present = {name: value for name, value in found.items() if value is not None}
        draft.add_field(request, rank, "attributes", present)
