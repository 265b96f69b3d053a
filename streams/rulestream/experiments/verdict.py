"""What the outcomes of a comparison show, in figures and in words."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from rulestream.experiments import statistics
from rulestream.experiments.placements import Comparison, Variant
from rulestream.experiments.statistics import Sample
from rulestream.experiments.totals import Outcomes

MOST_OVERRIDDEN = 0.05  # of a variant's lists; a developer's few trials must not void a test
MOST_EMPTY = 0.5
MEASURES = {
    "revenue": "revenue per visitor, with the largest spenders capped,",
    "orders": "the share of visitors who order",
    "clicks": "the share of visitors who click",
}


class Evidence(msgspec.Struct):
    """The goal's mean per visitor. `difference`, its 95% `interval` and `lift` are against the baseline."""

    visitors: int
    mean: float
    difference: float | None = None
    interval: tuple[float, float] | None = None
    lift: float | None = None


class Verdict(NamedTuple):
    goal: str
    revenue_cap: float | None
    evidence: dict[str, Evidence]  # for each variant that has a share
    winner: str | None
    words: str
    warnings: list[str]


def judge(comparison: Comparison, outcomes: Sequence[Outcomes]) -> Verdict:
    """Take one Outcomes for each variant, of the latest period."""
    in_play = [number for number, share in enumerate(comparison.shares()) if share]
    variants = [comparison.variants[number] for number in in_play]
    names = [variant.name for variant in variants]
    shares = [comparison.shares()[number] for number in in_play]
    arms = [outcomes[number] for number in in_play]

    goal = comparison.goal or _goal_for(comparison, arms)
    samples = dict(zip(names, statistics.samples_for(goal, arms), strict=True))
    evidence = {name: _evidence(name, samples, comparison.baseline) for name in names}
    band = statistics.highest_band(arms) if goal == "revenue" else None
    cap = None if band is None else round(statistics.cap_of(band), 2)

    warnings = [text for pair in zip(variants, arms, strict=True) for text in _list_warnings(*pair)]
    visitors = [max(arm.visitors, 0) for arm in arms]
    if statistics.split_is_off(visitors, shares):
        words = "No winner can be named, as the split of visitors is not the one asked for."
        return Verdict(goal, cap, evidence, None, words, [_split_warning(names, visitors, shares), *warnings])
    if any(arm.overridden_lists > MOST_OVERRIDDEN * arm.lists for arm in arms):
        words = "No winner can be named, as the requests' own fields replace what sets the variants apart."
        return Verdict(goal, cap, evidence, None, words, warnings)
    best = statistics.winner(list(samples.values()))
    winner = None if best is None else names[best]
    return Verdict(goal, cap, evidence, winner, _words(goal, samples, winner), warnings)


def _goal_for(comparison: Comparison, arms: Sequence[Outcomes]) -> str:
    """The nearest thing to money that the site sends. Nobody can click on a hold-out."""
    if any(arm.spending for arm in arms):
        return "revenue"
    if any(arm.buyers for arm in arms) or any(variant.is_hold_out for variant in comparison.variants):
        return "orders"
    return "clicks"


def _evidence(name: str, samples: dict[str, Sample], baseline: str) -> Evidence:
    sample = samples[name]
    evidence = Evidence(sample.visitors, round(sample.mean, 6))
    base = samples.get(baseline)
    if base is None or name == baseline or not (sample.visitors and base.visitors):
        return evidence
    evidence.difference = round(sample.mean - base.mean, 6)
    if base.mean:
        evidence.lift = round(sample.mean / base.mean - 1, 4)
    if bounds := statistics.interval(sample, base, len(samples)):
        evidence.interval = round(bounds[0], 6), round(bounds[1], 6)
    return evidence


def _split_warning(names: list[str], visitors: list[int], shares: list[float]) -> str:
    parts = [
        f"{name} has {count / sum(visitors):.1%} for a share of {share:.1%}"
        for name, count, share in zip(names, visitors, shares, strict=True)
    ]
    return (
        f"The split of visitors is not the one asked for: {', '.join(parts)}. "
        "Look for a cache, a bot or an error that treats the variants differently."
    )


def _list_warnings(variant: Variant, arm: Outcomes) -> list[str]:
    """Say where a variant's visitors did not get what it defines."""
    warnings = []
    if arm.overridden_lists:
        replaced = "the `top` of 0 that makes a hold-out" if variant.is_hold_out else "a field that differs"
        warnings.append(
            f"In {arm.overridden_lists:,} of the {arm.lists:,} lists of {variant.name}, the request replaced "
            f"{replaced}. Leave out of your requests every field that the variants differ in."
        )
    if not variant.is_hold_out and arm.empty_lists > MOST_EMPTY * arm.lists:
        warnings.append(
            f"{arm.empty_lists:,} of the {arm.lists:,} lists of {variant.name} were empty. "
            "Check its filters, and whether its kind needs an article in hand or a user."
        )
    return warnings


def _words(goal: str, samples: dict[str, Sample], winner: str | None) -> str:
    if len(samples) < 2:
        return "No winner: there is only one variant, so nothing is compared."
    first, second, *_ = sorted(samples, key=lambda name: samples[name].mean, reverse=True)
    bounds = statistics.interval(samples[first], samples[second], len(samples))
    if bounds is None:
        return (
            f"No winner yet: there is not enough evidence. It takes at least {statistics.LEAST_VISITORS} "
            f"visitors in each variant, and {statistics.LEAST_RESPONDERS} in all who "
            f"{'click' if goal == 'clicks' else 'order'}."
        )
    numbers = samples[first].mean, samples[second].mean, *bounds
    ahead, behind, low, high = (_shown(goal, number) for number in numbers)
    facts = f"{MEASURES[goal]} is {ahead} for {first} and {behind} for {second}"
    span = f"The true difference lies between {low} and {high}, with 95% confidence."
    if winner:
        return f"{winner} wins: {facts}. {span}"
    return f"No winner yet: {facts}, but there is not enough evidence to rule out chance. {span}"


def _shown(goal: str, number: float) -> str:
    if goal != "revenue":
        return f"{number:.2%}"
    return f"{number:,.2f}" if abs(number) >= 0.1 or not number else f"{number:.2g}"
