"""The sequence model, as it was last fitted."""

from collections.abc import Sequence

import numpy as np

from rulestream.arrays.rows import empty_rows, header_type, put
from rulestream.formats import Record
from rulestream.mining.embeddings import Embeddings, Learned, untrained
from rulestream.model.records import EMBEDDINGS, EMBEDDINGS_FORMAT

HALF = "<f2"  # matrices are stored at half precision


def record_of(fitted: Embeddings) -> Record:
    keys, *parts = fitted
    packed = [(rows.astype(HALF).tobytes(), squares.tobytes()) for rows, squares in parts]
    return EMBEDDINGS, EMBEDDINGS_FORMAT.pack((keys.tobytes(), packed))


def _learned(rows: bytes, packed_squares: bytes) -> Learned:
    squares = np.frombuffer(packed_squares, "f4").copy()
    return Learned(np.frombuffer(rows, HALF).astype("f4").reshape(len(squares), -1), squares)


class ItemVectors:
    def __init__(self) -> None:
        self.apply([(EMBEDDINGS, None)])

    def apply(self, records: Sequence[Record]) -> None:
        #: Empty rows, whose slots are the items' places among the vectors.
        self.places = empty_rows(header_type(), "u1")
        value = records[-1][1]
        if not (value and EMBEDDINGS_FORMAT.payload(value)):
            self.fitted = untrained(np.zeros(0, "u8"))
            return
        keys, parts = EMBEDDINGS_FORMAT.unpack(value)
        self.fitted = Embeddings(np.frombuffer(keys, "u8").copy(), *(_learned(*part) for part in parts))
        headers = np.zeros(len(self.fitted.keys), header_type())
        headers["key"] = self.fitted.keys
        self.places = put(self.places, headers, np.frombuffer(b"", "u1"))
