"""Every worker's copy of everyone's ratings."""

from collections.abc import Sequence

import numpy as np

from rulestream.formats import Record
from rulestream.mining.ratings.collaborative import Collaborative
from rulestream.mining.ratings.matrix import RatingChange
from rulestream.mining.rules.observations import RATED
from rulestream.model.records import RATING_FORMAT

KEY = np.dtype([("kind", "u1"), ("user", "<u8"), ("item", "<u8")])
DELETED = bytes(RATED.itemsize)


class Ratings(Collaborative):
    changes = 0  # records applied

    def apply(self, records: Sequence[Record]) -> None:
        latest = dict(records)
        keys = np.frombuffer(b"".join(latest), KEY)
        values = b"".join(
            DELETED if value is None else RATING_FORMAT.payload(value) for value in latest.values()
        )
        rated, changes = np.frombuffer(values, RATED), RatingChange.empty(len(latest))
        changes["user"], changes["item"], changes["present"] = keys["user"], keys["item"], rated["item"] != 0
        for field in ("time", "value", "liked", "explicit"):
            changes[field] = rated[field]
        # The methods read what a user rated next, and a store gives records back in order of key.
        self.update(changes.take(rated["time"].argsort(kind="stable")))
        self.changes += len(records)
