import random

import numpy as np
import pytest

from rulestream.arrays import rows
from rulestream.arrays.compiled import tight
from rulestream.formats import key_of
from rulestream.mining.ratings.matrix import NEWEST, RatingChange, empty_matrix, place_in_row, update

KEYS = [key_of(str(n)) for n in range(1000)]


def change(user, item, value, time=0):
    return KEYS[user], KEYS[item], time, value or 0, (value or 0) >= 4, 1, value is not None


def contents(side, across):
    found = {}
    for slot in rows.live_slots(side):
        header, cells = side.headers[slot], rows.cells_of(side, slot)
        assert len(cells) == header["typed"] > 0
        assert (header["total"], header["likes"]) == (cells["value"].sum(), (cells["value"] >= 4).sum())
        others = across.headers["key"][cells["other"]].tolist()
        found |= {(int(header["key"]), other): v for other, v in zip(others, cells["value"], strict=True)}
    return found


def test_both_sides_follow_a_dict_through_rerating_and_deletion():
    rng, matrix, expected = random.Random(0), empty_matrix(), {}
    for turn in range(60):
        values = [1, 3, 4, 5, None] if turn % 20 < 10 else [2, *[None] * 20]
        changes = [change(rng.randrange(25), rng.randrange(20), rng.choice(values)) for _ in range(200)]
        matrix = update(matrix, np.array(changes, RatingChange.dtype))
        expected |= {(user, item): value for user, item, _, value, *_ in changes}
        expected = {pair: value for pair, value in expected.items() if value}
        assert contents(matrix.users, matrix.items) == expected
        assert contents(matrix.items, matrix.users) == {pair[::-1]: value for pair, value in expected.items()}
        assert matrix.overall["total"][0] == pytest.approx(sum(expected.values()))


def test_the_memory_of_deleted_ratings_is_used_again():
    matrix, sizes = empty_matrix(), []
    for user in range(300):
        changes = [change(user, user + item, value) for value in (5, None) for item in range(100)]
        matrix = update(matrix, np.array(changes, RatingChange.dtype))
        sizes.append(sum(array.nbytes for side in matrix[:2] for array in side))
    assert rows.row_count(matrix.users) == rows.row_count(matrix.items) == 0
    assert sizes[-1] <= 2 * sizes[2]


def test_an_items_row_ends_with_its_newest_ratings_in_any_order_of_arrival():
    times = random.Random(0).sample(range(1000), 1000)
    matrix = update(
        empty_matrix(), np.array([change(n, 0, 5, time) for n, time in enumerate(times)], RatingChange.dtype)
    )
    assert rows.cells_of(matrix.items, 0)["time"][-NEWEST:].tolist() == list(range(1000 - NEWEST, 1000))


def test_a_rating_is_found_in_its_users_row_after_their_oldest_were_dropped():
    changes = [*(change(0, item, 5) for item in range(9)), change(0, 0, None), change(0, 4, 1)]
    matrix = update(empty_matrix(), np.array(changes, RatingChange.dtype))
    link = rows.cells_of(matrix.items, rows.slots_of(matrix.items, [KEYS[4]])[0])[0]
    assert tight(place_in_row)(matrix.users.headers[0], link["serial"]) == 3
