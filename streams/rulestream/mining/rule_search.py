"""The search inside ASARM: the best supported rules for one head, over bitsets of transactions.

It goes depth first, and raises the minimum support to that of the worst rule in a full heap.
Whenever its budget ends, the heap holds true rules: the best of those seen so far.
"""

from typing import Any, NamedTuple

import numpy as np

from rulestream.arrays.bits import popcount
from rulestream.arrays.compiled import inline, inner, kernel
from rulestream.arrays.typed import (
    Bits,
    Ints,
)

# A rule is a row of integers, laid out so that the better of two rows sorts first.
MINUS_COUNT, COVERED, LENGTH, BODY = range(4)
STEP = 6  # the work of trying one body, beside one unit for each word of a bitset


class Problem(NamedTuple):
    bits: Bits  # for each item, the transactions that hold it
    head: Bits  # the transactions that hold the head; the search is faster if they come first
    scope: Bits  # the transactions that count
    items: Ints  # those that bodies are made of; the search is faster if the best supported come first


class Limits(NamedTuple):
    confidence: tuple[int, int]  # the minimum, as numerator and denominator
    max_rules: int
    max_body: int
    work: int
    min_count: int = 1


class _Stack(NamedTuple):
    """For each length of body, the items that extend the current body of that length."""

    cover: Bits  # the transactions that hold the current body
    common: Bits  # those that also hold every extension taken so far
    items: Ints
    counts: Ints
    size: Ints
    taken: Ints


@inline
def better(rules: Ints, a: int, b: int, columns: int) -> Any:
    for column in range(columns):
        if rules[a, column] != rules[b, column]:
            return rules[a, column] < rules[b, column]
    return False


@inner
def _keep(heap: Ints) -> None:
    """Let the rule in the heap's spare last row replace the worst, which is in the first."""
    spare, columns, at = len(heap) - 1, heap.shape[1], 0
    if not better(heap, spare, 0, columns):
        return
    while True:
        child = 2 * at + 1
        if child + 1 < spare and heap[child, MINUS_COUNT] and better(heap, child, child + 1, columns):
            child += 1
        source = child if child < spare and better(heap, spare, child, columns) else spare
        for column in range(columns):
            heap[at, column] = heap[source, column]
        if source == spare:
            return
        at = child


@inline
def _may_enter(heap: Ints, limits: Limits, count: int, covered: int, length: int) -> Any:
    """Put a rule's figures in the spare row, and say whether they could win it a place."""
    spare = len(heap) - 1
    heap[spare, MINUS_COUNT], heap[spare, COVERED], heap[spare, LENGTH] = -count, covered, length
    confident = count * limits.confidence[1] >= covered * limits.confidence[0]
    return confident and not better(heap, 0, spare, BODY)


@inline
def _write_body(heap: Ints, stack: _Stack, depth: int, last: int) -> None:
    spare = len(heap) - 1
    for n in range(heap.shape[1] - BODY):
        item = stack.items[n, stack.taken[n] - 1] if n < depth else last if n == depth else 0
        at = BODY + n
        while n <= depth and at > BODY and heap[spare, at - 1] > item:
            heap[spare, at] = heap[spare, at - 1]
            at -= 1
        heap[spare, at] = item


@inline
def _floor(heap: Ints, limits: Limits) -> Any:
    return max(limits.min_count, -heap[0, MINUS_COUNT])


@inner
def _extend(problem: Problem, limits: Limits, stack: _Stack, heap: Ints, depth: int, head_words: int) -> Any:
    """Count the current body with each item that came before its last one. Return the work done."""
    bits, cover, size, work = problem.bits, stack.cover, 0, 0
    for n in range(stack.taken[depth - 1] - 1 if depth else len(problem.items)):
        work += 1
        if depth and stack.counts[depth - 1, n] < _floor(heap, limits):
            continue
        item = stack.items[depth - 1, n] if depth else problem.items[n]
        count = covered = 0
        for word in range(head_words):
            count += popcount(cover[depth, word] & bits[item, word] & problem.head[word])
        work += STEP + head_words
        if count < _floor(heap, limits):
            continue
        for word in range(bits.shape[1]):
            covered += popcount(cover[depth, word] & bits[item, word])
        work += STEP + bits.shape[1]
        stack.items[depth, size], stack.counts[depth, size] = item, count
        size += 1
        if _may_enter(heap, limits, count, covered, depth + 1):
            _write_body(heap, stack, depth, item)
            _keep(heap)
            work += 20 * STEP
    stack.size[depth], stack.taken[depth] = size, 0
    for word in range(bits.shape[1]):
        stack.common[depth, word] = cover[depth, word]
    return work


@inner
def _descend(problem: Problem, limits: Limits, stack: _Stack, heap: Ints) -> Any:
    words, head_words = len(problem.head), 0
    for word in range(words):
        stack.cover[0, word] = problem.scope[word]
        head_words = word + 1 if problem.head[word] else head_words
    depth: Any = np.int64(0)
    work = _extend(problem, limits, stack, heap, depth, head_words)
    while depth >= 0 and work <= limits.work:
        at = stack.taken[depth]
        if at == stack.size[depth] or depth + 1 == limits.max_body:
            depth -= 1
            continue
        stack.taken[depth] += 1
        item, count = stack.items[depth, at], stack.counts[depth, at]
        if count < _floor(heap, limits):
            continue
        # No longer body escapes a transaction that lacks the head and holds every item on offer.
        against = 0
        for word in range(words):
            stack.cover[depth + 1, word] = stack.cover[depth, word] & problem.bits[item, word]
            stack.common[depth, word] &= problem.bits[item, word]
            against += popcount(stack.common[depth, word] & ~problem.head[word])
        work += STEP + 2 * words
        if at > 0 and _may_enter(heap, limits, count, count + against, depth + 2):
            depth += 1
            work += _extend(problem, limits, stack, heap, depth, head_words)
    return work


@kernel
def search(problem: Problem, limits: Limits) -> tuple[Ints, int]:
    """Return `max_rules` rows, the worst first, and the work done. A row with a count of 0 is no rule.

    The rules are exactly the best unless the work done is above the limit.
    """
    depths, words, items = limits.max_body, len(problem.head), len(problem.items)
    stack = _Stack(
        np.empty((depths, words), np.uint64),
        np.empty((depths, words), np.uint64),
        np.empty((depths, items), np.int64),
        np.empty((depths, items), np.int64),
        np.empty(depths, np.int64),
        np.empty(depths, np.int64),
    )
    heap = np.zeros((limits.max_rules + 1, BODY + limits.max_body), np.int64)
    work = _descend(problem, limits, stack, heap)
    return heap[: limits.max_rules], work
