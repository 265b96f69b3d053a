"""The ranker's weights as they are stored: for each of its two networks, every input's under its name."""

import msgspec
import numpy as np

UNITS = 33  # the hidden units, and the linear term
EXTRA_INPUTS = ("(bias)", "(output)")  # stored like features


class StoredInput(msgspec.Struct, array_like=True, gc=False):
    weights: bytes  # these three have a float32 for each unit
    average: bytes
    squares: bytes
    centre: float


class StoredNetwork(msgspec.Struct, array_like=True, gc=False):
    examples: int
    steps: int
    inputs: dict[str, StoredInput]


read_weights = msgspec.msgpack.Decoder(tuple[StoredNetwork, StoredNetwork]).decode

# Version 1 was two of these, with the features in this order.
_FEATURES_1 = """
    last_forward last_backward previous forward backward together cosine recent fresh hop hop_cosine hop_seeds
    background disliked asarm neighbours links families classifier similar_items fired clicks support trend
    trend_longer trend_longest staleness recency is_latest repeat_rate earlier dislike_rate length
    body_support coherence came_back repeats
""".split()  # noqa: SIM905
_NETWORK_1 = np.dtype(
    [
        ("examples", "<i8"),
        ("steps", "<i8"),
        ("tables", "<f4", (3, len(_FEATURES_1) + 2, 33)),
        ("centre", "<f4", (len(_FEATURES_1),)),
    ],
    align=True,
)


def by_name(version_1: bytes) -> bytes:
    networks = []
    for examples, steps, tables, centre in np.frombuffer(version_1, _NETWORK_1).tolist():
        centres = [*centre.tolist(), 0.0, 0.0]
        inputs = {}
        for row, name in enumerate([*_FEATURES_1, *EXTRA_INPUTS]):
            weights, average, squares = (table[row].tobytes() for table in tables)
            inputs[name] = StoredInput(weights, average, squares, centres[row])
        networks.append(StoredNetwork(examples, steps, inputs))
    return msgspec.msgpack.encode(networks)
