import random

import numpy as np
import pytest

from rulestream.arrays.rows import cells_of, empty_rows, header_type, put, remove, row_count, slots_of


@pytest.mark.parametrize("step", [8, 200, 1 << 20])
@pytest.mark.parametrize("seed", range(5))
def test_rows_behave_like_a_dict_of_lists(seed, step, monkeypatch):
    monkeypatch.setattr("rulestream.arrays.rows.STEP_BYTES", step)
    rng = random.Random(seed)
    keys = [rng.getrandbits(64) for _ in range(150)] + list(range(1, 30))  # the small ones all collide
    rows, expected = empty_rows(header_type(), "i4"), {}
    for _ in range(400):
        chosen = rng.sample(keys, rng.randrange(8))
        if rng.random() < 0.4:
            remove(rows, chosen)
            expected = {key: cells for key, cells in expected.items() if key not in chosen}
        else:
            new = {key: [rng.randrange(99) for _ in range(rng.randrange(40))] for key in chosen}
            headers = np.array([(key, 0, len(cells), 0) for key, cells in new.items()], header_type())
            rows = put(rows, headers, np.array([cell for cells in new.values() for cell in cells], "i4"))
            expected |= new
        found = {
            k: cells_of(rows, s).tolist() for k, s in zip(keys, slots_of(rows, keys), strict=True) if s >= 0
        }
        assert found == expected
        assert row_count(rows) == len(expected)
