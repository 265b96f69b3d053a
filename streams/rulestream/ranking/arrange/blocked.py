"""Dropping the candidates whose reason is a blocked rule.

A rule that starts from the visitor's own items has been dealt with by then, in `options.py`. This finds those
that start from elsewhere, such as from another candidate.
"""

from collections.abc import Callable
from itertools import takewhile

import numpy as np

from rulestream.arrays.typed import ArrayOf
from rulestream.model.blocks import Blocks
from rulestream.ranking.explain import Reason
from rulestream.ranking.lists import Lists


def drop_blocked(ranked: Lists, blocks: Blocks, explain: Callable[[Lists], ArrayOf[Reason]]) -> None:
    reasons = None
    for number, (start, size) in enumerate(ranked.spans.tolist()):
        picks = ranked.picks[start : start + size]
        items = picks["item"].tolist()
        if blocks.heads.isdisjoint(items):
            continue
        reasons = explain(ranked) if reasons is None else reasons
        kept = np.ones(size, bool)
        for place, item in enumerate(items):
            if item in blocks.heads:
                body = set(takewhile(bool, reasons["body"][start + place].tolist()))
                kept[place] = item not in blocks.heads_after(body)
        count = int(kept.sum())
        picks[:count] = picks[kept]
        ranked.spans["size"][number] = count
