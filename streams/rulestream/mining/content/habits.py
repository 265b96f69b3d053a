"""What a site's item rules say about terms: which ones visitors stay with, and which value leads to which.

An item rule says that its head was wanted after its body. Summed over the items that have a term,
that gives the term's weight, and rules between the values of one attribute. Both hold for any item
with those terms, including one that nobody has met yet.
"""

from typing import NamedTuple

import numpy as np

from rulestream.arrays.compiled import Array
from rulestream.arrays.rows import Rows, cell_places, header_type, live_slots, slots_of, spans
from rulestream.mining.content.index import Index
from rulestream.mining.content.terms import GROUP, WORD
from rulestream.mining.rules.observations import UNIT

MOST_PAIRS = 50_000  # item rules that a fit reads
MOST_EXPANDED = 1_000_000  # and the pairs of values that it may make of them
MOST_TERMS, MOST_RULES, RULES_EACH = 6000, 10_000, 8  # that a fit keeps, so that it fits a Kafka record
FEWEST_MEETINGS, LEAST_LIFT = 3, 1.3  # of a rule between values
TRUST = 20  # a term's own figures count as much as its field's once it has been met this often
DOUBT = 2  # added to both sides of a lift, so that chance meetings make no rule

# The loyalty of a term is the chance that the next item has it *because* this one does. Until a
# site's traffic says otherwise, it is this, by kind of term.
USUAL_LOYALTY = (0.3, 0.05, 0.1, 0.0)

# One for a term or for a whole field. `share` is the term's share of the traffic, and 0 for a field.
HABIT = header_type(("loyalty", "f4"), ("share", "f4"))
# A HABIT's cells. `support` counts meetings of an item with the one value and an item with the other.
VALUE_RULE = np.dtype([("head", "u8"), ("lift", "f4"), ("confidence", "f4"), ("support", "u4")])


class Sample(NamedTuple):
    """Item rules with their items' terms, copied so that the model may change during the fit."""

    bodies: Array  # by rule: numbers of items
    heads: Array
    meetings: Array  # sessions and users that back it
    weights: Array  # the same, with near and later heads counting more
    items: Array  # DESCRIBED, with `start` pointing into `held`
    held: Array  # numbers of terms
    terms: Array  # TERM


def sample_of(counts: Rows, index: Index) -> Sample:
    """Take item rules evenly from all those whose two items have terms."""
    rows = _evenly(live_slots(counts), MOST_PAIRS)
    sizes = counts.headers["size"][rows].astype("i8")
    ends = sizes.cumsum()
    # The golden ratio spreads the draws over each row's strong and weak rules alike.
    total = int(sizes.sum())
    drawn = np.unique((np.arange(MOST_PAIRS) * (5**0.5 - 1) / 2 % 1 * total).astype("i8"))
    drawn = drawn if total > MOST_PAIRS else np.arange(total)
    owners = np.searchsorted(ends, drawn, "right")
    rules = counts.cells.take(counts.headers["start"][rows[owners]] + drawn - (ends - sizes)[owners])
    bodies = slots_of(index.items, counts.headers["key"][rows[owners]])
    heads = slots_of(index.items, rules["head"])
    known = (bodies >= 0) & (heads >= 0)
    rules = rules[known]

    slots, numbers = np.unique([bodies[known], heads[known]], return_inverse=True)
    items = index.items.headers.take(slots)
    items["start"] = items["size"].cumsum() - items["size"]
    terms, held = np.unique(index.items.cells[cell_places(index.items, slots)], return_inverse=True)
    meetings = rules["together"].astype("f8") + rules["liked"]
    weights = (rules["forward"] + rules["backward"] / 4) / UNIT
    bodies, heads = numbers.reshape(2, -1)
    return Sample(bodies, heads, meetings, weights, items, held, index.terms.headers.take(terms))


def _evenly(values: Array, most: int) -> Array:
    return values[:: len(values) // most + 1]


def _held_by(sample: Sample, items: Array) -> tuple[Array, Array]:
    """Return the rule and the term for each term of these items, of which there is one for each rule."""
    sizes = sample.items["size"][items]
    return np.repeat(np.arange(len(items)), sizes), sample.held[spans(sample.items["start"][items], sizes)]


def _loyalties(sample: Sample, share: Array) -> tuple[Array, Array]:
    """Return the HABITs of the terms and of their fields."""
    count = len(sample.terms)
    rule, term = _held_by(sample, sample.bodies)
    holdings = np.sort(np.repeat(np.arange(len(sample.items)), sample.items["size"]) * count + sample.held)
    wanted = sample.heads[rule] * count + term
    stayed = holdings.take(np.searchsorted(holdings, wanted), mode="clip") == wanted
    met = np.bincount(term, sample.weights[rule], count)
    beyond_chance = np.bincount(term, sample.weights[rule] * stayed, count) - met * share
    possible = met * (1 - share) * (sample.terms["holders"] > 1)

    keys, first, field = np.unique(sample.terms["field"], return_index=True, return_inverse=True)
    usual = np.array(USUAL_LOYALTY)[sample.terms["kind"][first]]
    beyond_chance *= possible > 0
    fields, terms = np.zeros(len(keys), HABIT), np.zeros(count, HABIT)
    fields["key"], terms["key"], terms["share"] = keys, sample.terms["key"], share
    fields["loyalty"] = (np.bincount(field, beyond_chance) + TRUST * usual) / (
        np.bincount(field, possible) + TRUST
    )
    terms["loyalty"] = (beyond_chance + TRUST * fields["loyalty"][field]) / (possible + TRUST)
    return terms, fields


def _value_pairs(sample: Sample) -> tuple[Array, Array, Array]:
    """Return the rule, the body's term and the head's, for each two values of one attribute."""
    terms = sample.terms
    is_value = (terms["kind"] != WORD) & (terms["kind"] != GROUP) & (terms["holders"] > 1)
    field = np.unique(terms["field"], return_inverse=True)[1]
    sides = []
    for items in (sample.bodies, sample.heads):
        rule, term = _held_by(sample, items)
        rule, term = rule[is_value[term]], term[is_value[term]]
        sides.append((rule, term, rule * len(terms) + field[term]))
    (rule, body, wanted), (_, head, offered) = sides
    order = np.argsort(offered, kind="stable")
    starts = np.searchsorted(offered[order], wanted)
    sizes = np.searchsorted(offered[order], wanted, "right") - starts
    sizes[sizes.cumsum() > MOST_EXPANDED] = 0
    return rule.repeat(sizes), body.repeat(sizes), head[order[spans(starts, sizes)]]


def _value_rules(sample: Sample, share: Array) -> tuple[Array, Array]:
    """Return the bodies, in order, and the VALUE_RULEs. Staying with a value is its loyalty, and no rule."""
    count = len(sample.terms)
    rule, body, head = _value_pairs(sample)
    pairs, pair = np.unique(body * count + head, return_inverse=True)
    support, weight = np.bincount(pair, sample.meetings[rule]), np.bincount(pair, sample.weights[rule])
    bodies, heads = np.divmod(pairs, count)
    rule, term = _held_by(sample, sample.bodies)
    expected = np.bincount(term, sample.weights[rule], count)[bodies] * share[heads]
    rules = np.zeros(len(pairs), VALUE_RULE)
    rules["head"], rules["support"] = sample.terms["key"][heads], support
    rules["confidence"] = support / np.bincount(term, sample.meetings[rule], count)[bodies].clip(1)
    rules["lift"] = (weight + DOUBT) / (expected + DOUBT)

    sound = np.flatnonzero((bodies != heads) & (support >= FEWEST_MEETINGS) & (rules["lift"] >= LEAST_LIFT))
    gain = weight[sound] * np.log(rules["lift"][sound])
    best = sound[np.argsort(-gain, kind="stable")[:MOST_RULES]]
    best = best[np.argsort(bodies[best], kind="stable")]
    best = best[np.arange(len(best)) - np.searchsorted(bodies[best], bodies[best]) < RULES_EACH]
    return bodies[best], rules[best]


def fit(sample: Sample) -> tuple[Array, Array]:
    """Return HABITs and their VALUE_RULEs, as `rows.put` takes them."""
    rule, term = _held_by(sample, sample.heads)
    share = np.bincount(term, sample.weights[rule], len(sample.terms)) / max(sample.weights.sum(), 1)
    terms, fields = _loyalties(sample, share)
    bodies, rules = _value_rules(sample, share)
    terms["size"] = np.bincount(bodies, minlength=len(terms))
    often_met = share * sample.weights.sum() >= TRUST / 4
    worth = np.where(terms["size"] > 0, 1 + share, share * often_met)
    kept = np.zeros(len(terms), bool)
    kept[np.argsort(-worth, kind="stable")[: min(MOST_TERMS, np.count_nonzero(worth))]] = True
    return np.concatenate([terms[kept], fields[:MOST_TERMS]], dtype=HABIT), rules[kept[bodies]]
