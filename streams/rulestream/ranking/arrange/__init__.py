"""The steps after scoring. To add one, write a function of a draft and a request, and list it here."""

from rulestream.ranking.arrange.fill import fill
from rulestream.ranking.arrange.predict import add_predictions
from rulestream.ranking.arrange.step import Draft, Step
from rulestream.ranking.arrange.strangers import add_strangers
from rulestream.ranking.batch import Request
from rulestream.ranking.pool import Best

STEPS = (
    Step("candidates", add_strangers),
    Step("predict", add_predictions),
)


def arrange(draft: Draft, requests: list[Request], best: Best) -> None:
    fill(draft.view, draft.queries, draft.lists, draft.barred, best)
    for request in requests:
        for step in STEPS:
            if getattr(request.event, step.field):
                step.apply(draft, request)
