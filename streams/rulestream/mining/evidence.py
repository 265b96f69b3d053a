"""What a mining method says of a candidate."""

import numpy as np

MAX_BODY = 7

EVIDENCE = np.dtype(
    [
        ("item", "u8"),
        ("body", "u8", (MAX_BODY,)),  # keys that the model has names for, then zeros; never users
        ("query", "i4"),
        ("strength", "f4"),  # above 0, and about 1 for the best that the source ever finds
        ("support", "u4"),  # the rule's true figures, for `because`
        ("confidence", "f4"),
    ]
)
