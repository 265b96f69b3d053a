"""The sequence model's vectors, as they were last fitted."""

from collections.abc import Sequence

import numpy as np

from rulestream.arrays.rows import empty_rows, header_type, put
from rulestream.formats import Record
from rulestream.mining.embeddings import SIZE, Embeddings
from rulestream.model.records import EMBEDDINGS, EMBEDDINGS_FORMAT

HALF = "<f2"  # vectors are stored at half precision


def record_of(fitted: Embeddings) -> Record:
    vectors = np.array([fitted.before, fitted.after], HALF)
    return EMBEDDINGS, EMBEDDINGS_FORMAT.pack(
        (fitted.keys.tobytes(), vectors.tobytes(), fitted.squares.tobytes())
    )


class ItemVectors:
    def __init__(self) -> None:
        self.apply([(EMBEDDINGS, None)])

    def apply(self, records: Sequence[Record]) -> None:
        value = records[-1][1]
        keys, vectors, squares = EMBEDDINGS_FORMAT.unpack(value) if value else (b"", b"", b"")
        before, after = np.frombuffer(vectors, HALF).astype("f4").reshape(2, len(keys) // 8, SIZE)
        self.fitted = Embeddings(
            np.frombuffer(keys, "u8").copy(),
            before,
            after,
            np.frombuffer(squares, "f4").reshape(-1, 2).copy(),
        )
        #: Empty rows, whose slots are the items' places among the vectors.
        self.places = empty_rows(header_type(), "u1")
        if len(keys):
            headers = np.zeros(len(before), header_type())
            headers["key"] = self.fitted.keys
            self.places = put(self.places, headers, np.frombuffer(b"", "u1"))
