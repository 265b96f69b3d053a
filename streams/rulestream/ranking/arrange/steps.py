"""The steps after scoring. To add one, write a function of a draft and a request, and list it here."""

from rulestream.ranking.arrange.attributes import add_attributes
from rulestream.ranking.arrange.fill import choose_lists
from rulestream.ranking.arrange.fresh import offer_fresh
from rulestream.ranking.arrange.pins import offer_pins, place_pins, skip
from rulestream.ranking.arrange.predict import add_predictions
from rulestream.ranking.arrange.reorder import boost, rotate
from rulestream.ranking.arrange.step import Draft, Step
from rulestream.ranking.arrange.strangers import add_strangers
from rulestream.ranking.batch import Batch, Request

# These work on a request's ranked candidates.
BEFORE_CHOOSING = (
    Step("boost", boost),
    Step("rotate", rotate),
    Step("fresh", offer_fresh),
    Step("pin", offer_pins),
)
# Then its list is chosen from those, under `max_per` and with one variant of a product, and filled up.
AFTER_CHOOSING = (
    Step("candidates", add_strangers),
    Step("pin", place_pins),
    Step("offset", skip),
    Step("predict", add_predictions),
    Step("with_", add_attributes),
)


def arrange(draft: Draft, batch: Batch, explore: bool) -> None:
    for request in batch.requests:
        _run(BEFORE_CHOOSING, draft, request)
    choose_lists(draft, batch, explore)
    for request in batch.requests:
        _run(AFTER_CHOOSING, draft, request)


def _run(steps: tuple[Step, ...], draft: Draft, request: Request) -> None:
    event = request.event
    for step in steps if request.options.top else ():
        if getattr(event, step.field):
            step.apply(draft, request)
