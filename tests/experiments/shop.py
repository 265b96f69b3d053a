"""A site with placements, for tests with no broker."""

import msgspec

from rulestream.events import Event
from rulestream.experiments.report import report
from rulestream.model.experiments import decode_totals
from rulestream.stages.stage import Output
from tests.site import Site

HALVES = {"a": {"share": 50, "top": 2}, "b": {"share": 50, "top": 3}}


def report_of(engine, now, days=None):
    experiments = engine.model.experiments
    rows = map(decode_totals, experiments.totals.values())
    return msgspec.to_builtins(report(experiments.placements.running.values(), rows, now, days))


class Shop(Site):
    def __init__(self, variants=HALVES, **settings):
        super().__init__(**settings)
        self.feed(*({"type": "item", "item": item, "attributes": {"low": item < "e"}} for item in "abcdefgh"))
        self.define(variants)

    def define(self, variants, placement="home", **fields):
        self.send("placement", placement=placement, variants=variants, **fields)

    def show(self, user=None, **fields):
        return self.ask(user, **{"placement": "home", **fields})

    def show_over_http(self, **fields):
        """Return the answer, and a function that lets the news of it reach the log."""
        self.now += 1
        engine = self.runtime.engine
        request = msgspec.convert({"type": "request", "placement": "home", **fields}, Event)
        [answer] = engine.answer([request], self.now)
        news = engine.serving.news(request, answer, self.now)
        return msgspec.json.decode(answer), lambda: self.runtime.settle(self.now, Output(visit=list(news)))

    def variants_of(self, users):
        answers = self.feed(*({"type": "request", "user": user, "placement": "home"} for user in users))
        return {answer["user"]: answer["variant"] for answer in answers}

    def buy(self, user, item="a", **fields):
        return self.click(user, item, action="purchase", **fields)

    def refund(self, user, **fields):
        return self.send("click", user=user, action="refund", **fields)

    def report(self, days=None, placement="home"):
        self.wait(1)
        return report_of(self.runtime.engine, self.now, days)[placement]

    def totals(self, *names, days=None):
        """Return some figures, summed over the variants."""
        variants = self.report(days)["variants"].values()
        return tuple(round(sum(variant[name] for variant in variants), 6) for name in names)
