import numpy as np
import pytest

from rulestream.formats import Format, UnknownFormatError
from rulestream.mining.rules import support
from rulestream.model.embeddings import ItemVectors
from rulestream.model.item_rows import loaded, stored
from rulestream.stages.table import Table, restore_all


def test_a_row_passes_through_each_upgrade_that_it_lacks():
    steps = [lambda row: row + b" two", lambda row: row + b" three"]
    rows = []
    for version in range(3):
        table = Table(b"x", Format("note", *steps[:version]))
        table.put(version, b"written", now=7.0)
        rows += table.changes()
    restore_all([table], rows)
    assert [table.get(key) for key in range(3)] == [b"written two three", b"written three", b"written"]
    assert table.written_at(0) == 7.0


def test_what_a_later_release_wrote_is_refused():
    later = Table(b"x", Format("note", bytes))
    later.put(1, b"")
    rows = later.changes()
    with pytest.raises(UnknownFormatError, match="note in format version 02"):
        restore_all([Table(b"x", Format("note"))], rows)
    with pytest.raises(UnknownFormatError, match="table b'x'"):
        restore_all([], rows)


def test_an_item_row_stores_all_of_its_header_but_its_place_in_memory():
    headers = np.ones(2, support.ITEM)
    back = loaded(stored(headers).tobytes())
    assert [name for name in support.ITEM.names if not back[name].all()] == ["start", "room", "since"]


def test_a_sequence_model_of_version_1_opens_as_none_and_so_is_fitted_anew():
    keys, vectors, squares = (1).to_bytes(8, "little"), bytes(2 * 40 * 2), bytes(2 * 4)
    model = ItemVectors()
    model.apply([(b"e", Format("set of embeddings").pack((keys, vectors, squares)))])
    assert len(model.fitted.keys) == 0
