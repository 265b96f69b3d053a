"""ASARM over ratings, among a user's nearest collaborators.

User associations have the user's rated items as transactions: "what these users like, you like".
Item associations have the collaborators who rated an item: "who likes these, likes that".
One pass over the collaborators' ratings gives each item a word with a bit for each of them,
which is the bitset of the second kind and, turned over, of the first.
"""

import math
from typing import Any

import numpy as np

from rulestream.arrays.bits import popcount
from rulestream.arrays.compiled import f4, inline, inner, kernel, u8
from rulestream.arrays.typed import (
    ArrayOf,
    Bits,
    Floats,
    Ints,
)
from rulestream.mining.asarm import MAX_LENGTH, MAX_RULES, MIN_CONFIDENCE, MIN_RULES, exact_ratio
from rulestream.mining.evidence import Evidence
from rulestream.mining.ratings.matrix import Link, Matrix
from rulestream.mining.ratings.nearby import (
    ALL_THEIRS,
    THEIRS,
    Rater,
    Scratch,
    Walk,
    afford,
    keep_best,
    mark,
    nearest,
    newest,
    wipe,
    wipe_all,
)
from rulestream.mining.rule_search import BODY, COVERED, LENGTH, MINUS_COUNT, Limits, Problem, better, search

CONFIDENCE = exact_ratio(MIN_CONFIDENCE)
SWITCH, LEAST_COUNT = 0.075, 3  # if too few user rules reach both, item associations take over
WALK = Walk(ratings=20, fade=10.0, dislike=0.3, neighbours=64)
TRANSACTIONS = 128  # the user's newest ratings
BODY_ITEMS = 6  # the user's newest likes
HEADS = 24  # the items most liked by those who share one of these
ONE = u8(1)


@inner
def _collect(matrix: Matrix, scratch: Scratch, rater: Rater) -> tuple[int, int]:
    """Note who likes and who rated each item. Return the numbers of collaborators and items."""
    users = nearest(matrix, scratch, rater, WALK)
    notes, count, read = scratch.items, 0, 0
    for n in range(users):
        theirs = matrix.users.cells[newest(matrix.users, scratch.users.slots[n], THEIRS)]
        read += len(theirs)
        if read > ALL_THEIRS or (not afford(scratch, len(theirs)) and n):
            break
        for link in theirs:
            note = notes.of[u8(link.other)]
            notes.slots[u8(count)] = link.other
            count += note.rated == 0
            note.rated |= ONE << u8(n)
            note.liked |= u8(link.liked) << u8(n)
    wipe_all(scratch.users, users)
    return users, count


@inline
def _limits(scratch: Scratch, max_rules: int, min_count: int) -> Limits:
    return Limits(CONFIDENCE, max_rules, MAX_LENGTH - 1, scratch.work[0], min_count)


@inline
def _worth(rules: Ints, n: int, transactions: int) -> Any:
    """Support times confidence."""
    return rules[n, MINUS_COUNT] ** 2 / (transactions * max(1, rules[n, COVERED]))


@kernel
def _user_rules(scratch: Scratch, mine: ArrayOf[Link], users: int) -> Ints:
    words = (len(mine) + 63) // 64
    bits, order = np.zeros((users + 2, words), np.uint64), np.empty(users, np.int64)
    head, scope = bits[users], bits[users + 1]
    for n in range(len(mine)):
        word, bit = n >> 6, u8(n & 63)
        scope[word] |= ONE << bit
        head[word] |= u8(mine[n].liked) << bit
        fans = scratch.items.of[mine[n].other].liked
        for user in range(users):
            bits[user, word] |= (fans >> u8(user) & ONE) << bit
    for user in range(users):
        order[user] = user
    rules, work = search(
        Problem(bits, head, scope, order),
        _limits(scratch, MAX_RULES, max(LEAST_COUNT, math.ceil(SWITCH * len(mine)))),
    )
    scratch.work[0] -= work
    return rules


@kernel
def _fire_user_rules(
    matrix: Matrix, scratch: Scratch, rules: Ints, transactions: int, count: int, out: ArrayOf[Evidence]
) -> int:
    bodies, worth = np.zeros(len(rules), np.uint64), np.zeros(len(rules), np.float32)
    whole, anyone = 0.0, u8(0)
    for n in range(len(rules)):
        for k in range(rules[n, LENGTH]):
            bodies[n] |= ONE << u8(rules[n, BODY + k])
        worth[n] = _worth(rules, n, transactions)
        whole += worth[n]
        anyone |= bodies[n]
    notes = scratch.items
    _score(scratch, bodies, worth, anyone, count)
    kept = keep_best(notes, count, len(out))
    for n in range(kept):
        note, best, most = notes.of[notes.slots[n]], 0, f4(0)
        for k in range(len(rules)):
            if bodies[k] & ~note.liked == 0 and worth[k] > most:
                best, most = k, worth[k]
        out[n].item, out[n].strength = matrix.items.headers[notes.slots[n]].key, note.weight / whole
        _quote(rules, best, out, n)
        wipe(note)
    return kept


@inner
def _score(scratch: Scratch, bodies: Bits, worth: Floats, anyone: Any, count: int) -> None:
    for n in range(count):
        note = scratch.items.of[scratch.items.slots[n]]
        if note.liked & anyone and not note.place:
            score, missing = f4(0), ~note.liked
            for k in range(len(bodies)):
                score += worth[k] * f4(bodies[k] & missing == 0)
            note.weight = score


@inline
def _quote(rules: Ints, rule: int, out: ArrayOf[Evidence], n: int) -> None:
    out[n].support = -rules[rule, MINUS_COUNT]
    out[n].confidence = -rules[rule, MINUS_COUNT] / rules[rule, COVERED]


@kernel
def _item_rules(
    matrix: Matrix, scratch: Scratch, mine: ArrayOf[Link], users: int, count: int, out: ArrayOf[Evidence]
) -> int:
    """Mine each likely item as a head. Bodies are made of the user's likes, so every rule fires."""
    notes, bits, likes = scratch.items, np.zeros((BODY_ITEMS + 2, 1), np.uint64), 0
    keys, order = np.empty(BODY_ITEMS, np.uint64), np.empty(BODY_ITEMS, np.int64)
    anyone = u8(0)
    for n in range(len(mine) - 1, -1, -1):
        fans = notes.of[mine[n].other].liked
        if likes < BODY_ITEMS and mine[n].liked and fans:
            bits[likes, 0], keys[likes], order[likes] = fans, matrix.items.headers[mine[n].other].key, likes
            anyone |= fans
            likes += 1
    for n in range(count):
        note = notes.of[notes.slots[n]]
        note.weight = 0 if note.place else popcount(note.liked & anyone)
    problem, found = Problem(bits, bits[-2], bits[-1], order[:likes]), 0
    for n in range(keep_best(notes, count, HEADS)):
        note = notes.of[notes.slots[n]]
        problem.head[0], problem.scope[0] = note.liked, note.rated
        wipe(note)
        rules, work = search(problem, _limits(scratch, MIN_RULES, 1))
        scratch.work[0] -= work
        best, score = 0, 0.0
        for k in range(len(rules)):
            score += _worth(rules, k, users)
            best = k if better(rules, k, best, rules.shape[1]) else best
        if score > 0:
            out[found].item, out[found].strength = (
                matrix.items.headers[notes.slots[n]].key,
                score / MIN_RULES,
            )
            for k in range(rules[best, LENGTH]):
                out[found].body[k] = keys[rules[best, BODY + k]]
            _quote(rules, best, out, found)
            found += 1
    return found


@kernel
def associated(matrix: Matrix, scratch: Scratch, rater: Rater, out: ArrayOf[Evidence]) -> int:
    """Write evidence over zeros and return how much."""
    users, count = _collect(matrix, scratch, rater)
    mine = rater.mine[max(0, len(rater.mine) - TRANSACTIONS) :]
    rules = _user_rules(scratch, mine, users)
    number = 0
    for n in range(len(rules)):
        number += rules[n, MINUS_COUNT] < 0
    mark(scratch, rater, True)
    if number >= MIN_RULES:
        found = _fire_user_rules(matrix, scratch, rules, len(mine), count, out)
    else:
        found = _item_rules(matrix, scratch, mine, users, count, out)
    mark(scratch, rater, False)
    return found
