"""Ratings as a sparse matrix that is kept both ways, by user and by item, and changes a rating at a time."""

from typing import Any, NamedTuple

import numpy as np

from rulestream.arrays import rows
from rulestream.arrays.compiled import inline, tight
from rulestream.arrays.rows import Rows
from rulestream.arrays.typed import (
    F4,
    F8,
    I4,
    I8,
    U1,
    U2,
    U8,
    ArrayOf,
    Doubles,
    Element,
)
from rulestream.mining.rules.observations import Rated


class Link(Element):
    """One rating, as a cell of its user's row or of its item's."""

    other: I4  # the slot of the item in a user's row, and of the user in an item's
    value: F4
    time: F4
    serial: U2  # counts the user's ratings, so that the item's row leads to the same rating in the user's
    liked: U1
    explicit: U1


class Sums(rows.Header):
    """Over a row, or over the whole matrix. All but `likes` leave out ratings that nobody typed."""

    total: F8
    liked_total: F8
    typed: I8
    typed_likes: I8
    likes: I8
    serial: I8


class RatingChange(Element):
    user: U8
    item: U8
    time: F8
    value: F4
    liked: U1
    explicit: U1
    present: U1  # 0 deletes the rating


NEWEST = 256  # an item's row ends with this many of its newest ratings, in order of time


class Matrix(NamedTuple):
    users: Rows  # each in the order first rated
    items: Rows
    overall: ArrayOf[Sums]  # one element
    scale: Doubles  # the lowest and the highest rating ever typed


def empty_matrix() -> Matrix:
    users, items = rows.empty_rows(Sums.dtype, Link.dtype), rows.empty_rows(Sums.dtype, Link.dtype)
    return Matrix(users, items, Sums.zeros(1), np.array([np.inf, -np.inf]))


@inline
def place_in_row(user: Sums, serial: int) -> Any:
    """Where a rating lies in its user's row. Deleting a later one shifts this by one."""
    return max(0, user.size - 1 - ((user.serial - serial) & 0xFFFF))


@inline
def _count(header: Sums, link: Link, sign: int) -> None:
    header.likes += sign * link.liked
    if link.explicit:
        header.typed += sign
        header.total += sign * link.value
        header.typed_likes += sign * link.liked
        header.liked_total += sign * link.liked * link.value


@inline
def _count_everywhere(matrix: Matrix, user: int, link: Link, sign: int) -> None:
    _count(matrix.users.headers[user], link, sign)
    _count(matrix.items.headers[link.other], link, sign)
    _count(matrix.overall[0], link, sign)


@inline
def _cell(side: Rows, slot: int, other: int) -> Any:
    header = side.headers[slot]
    for at in range(header.start + header.size - 1, header.start - 1, -1):
        if side.cells[at].other == other:
            return at
    return -1


@inline
def _has(matrix: Matrix, user: int, item: int) -> Any:
    if user < 0 or item < 0:
        return False
    if matrix.users.headers[user].size <= matrix.items.headers[item].size:
        return _cell(matrix.users, user, item) >= 0
    return _cell(matrix.items, item, user) >= 0


@inline
def _drop(side: Rows, slot: int, other: int) -> None:
    header = side.headers[slot]
    for at in range(_cell(side, slot, other), header.start + header.size - 1):
        side.cells[at] = side.cells[at + 1]
    header.size -= 1


@inline
def _add_cell(side: Rows, slot: int) -> Any:
    header = side.headers[slot]
    rows.resize(side, slot, header.size + 1)
    return header.start + header.size - 1


@inline
def _write(matrix: Matrix, change: RatingChange, known: bool) -> None:
    users, items = matrix.users, matrix.items
    user, item = rows.insert(users, change.user), rows.insert(items, change.item)
    link = users.cells[_cell(users, user, item) if known else _add_cell(users, user)]
    if known:
        _drop(items, item, user)
    else:
        users.headers[user].serial += 1
        link.serial = users.headers[user].serial
    link.other, link.value, link.time = item, change.value, change.time
    link.liked, link.explicit = change.liked, change.explicit
    _count_everywhere(matrix, user, link, 1)
    if link.explicit:
        matrix.scale[0], matrix.scale[1] = min(matrix.scale[0], link.value), max(matrix.scale[1], link.value)
    at = _add_cell(items, item)
    first = max(items.headers[item].start, at - NEWEST)
    while at > first and items.cells[at - 1].time > link.time:
        items.cells[at] = items.cells[at - 1]
        at -= 1
    items.cells[at] = link
    items.cells[at].other = user


@inline
def _room_needed(side: Rows, slot: int) -> Any:
    return rows.room_for(side.headers[slot].size + 1 if slot >= 0 else 1)


@tight
def _apply(matrix: Matrix, changes: ArrayOf[RatingChange]) -> tuple[int, int, int]:
    """Return how many changes were made, and the cells that the next one needs on each side."""
    users, items = matrix.users, matrix.items
    for n in range(len(changes)):
        change = changes[n]
        user, item = rows.find(users, change.user), rows.find(items, change.item)
        user_room, item_room = _room_needed(users, user), _room_needed(items, item)
        if change.present and not (rows.fits(users, 1, user_room) and rows.fits(items, 1, item_room)):
            return n, user_room, item_room
        known = _has(matrix, user, item)
        if known:
            _count_everywhere(matrix, user, users.cells[_cell(users, user, item)], -1)
        if change.present:
            _write(matrix, change, known)
        elif known:
            _drop(users, user, item)
            _drop(items, item, user)
    return len(changes), 0, 0


@tight
def locate(matrix: Matrix, user: Any, ratings: ArrayOf[Rated], links: ArrayOf[Link]) -> tuple[int, int]:
    """Write a user's ratings as Links, but for items that the matrix lacks. Return their slot and count."""
    count = 0
    for rating in ratings:
        link = links[count]
        link.other, link.value = rows.find(matrix.items, rating.item), rating.value
        link.liked, link.explicit = rating.liked, rating.explicit
        count += link.other >= 0
    return rows.find(matrix.users, user), count


def update(matrix: Matrix, changes: ArrayOf[RatingChange]) -> Matrix:
    """Add, replace and delete ratings, in order. The arrays of the matrix returned may be new."""
    deleted = changes[changes["present"] == 0]
    while len(changes):
        done, user_room, item_room = _apply(matrix, changes)
        if len(changes := changes[done:]):
            users, items = rows.reserve(matrix.users, 1, user_room), rows.reserve(matrix.items, 1, item_room)
            matrix = matrix._replace(users=users, items=items)
    if len(deleted):
        for side, keys in (matrix.users, deleted["user"]), (matrix.items, deleted["item"]):
            rows.remove(side, keys[side.headers["size"][rows.slots_of(side, keys)] == 0])
    return matrix
