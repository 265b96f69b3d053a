"""The ranker's weights as they are stored: two networks, each with the names of its features."""

import msgspec
import numpy as np

UNITS = 33  # the hidden units, and the linear term


class StoredNetwork(msgspec.Struct, array_like=True, gc=False):
    """A table has a row of float32 for each named feature, then those of the bias and the output."""

    examples: int
    steps: int
    features: list[str]
    weights: bytes
    average: bytes
    squares: bytes
    centre: bytes  # one float32 for each feature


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
        arrays = [array.tobytes() for array in (*tables, centre)]
        networks.append(StoredNetwork(examples, steps, _FEATURES_1, *arrays))
    return msgspec.msgpack.encode(networks)
