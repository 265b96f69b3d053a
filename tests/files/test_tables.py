import pytest

from rulestream_service.files.opening import FileError, Source
from rulestream_service.files.tables import read_table

ROWS = [["red", "1", "a b"], ["blue", "2", "c"]]


@pytest.fixture
def table(tmp_path):
    def table(text, **options):
        (tmp_path / "t").write_bytes(text.encode())
        return read_table(Source(tmp_path / "t", "t"), **options)

    return table


@pytest.mark.parametrize(
    "text",
    [
        "x,y,z\nred,1,a b\nblue,2,c",
        "\ufeffx;y;z\r\nred;1;a b\r\nblue;2;c\r\n;;\r\n",
        "x\ty\tz\rred\t1\ta b\t\rblue\t2\tc\t\r",
        "x::y::z\nred::1::a b\nblue::2::c\n",
        'x  y  z\nred 1 "a b"\nblue 2 c\n',
        '"x", "y", "z"\n"red", "1", "a b"\n\n"blue", "2", "c"\n',
        "sep=|\nx|y|z\nred|1|a b\nblue|2|c\n",
        "Monthly export,,\nMade:,today,\n,,\nx,y,z\nred,1,a b\nx,y,z\n# a note\nblue,2,c\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(table, text):
    found = table(text)
    assert found.header == ["x", "y", "z"]
    assert [cells for _, cells in found.rows()] == ROWS


def test_a_quoted_cell_may_span_lines_and_later_rows_keep_their_numbers(table):
    rows = table('x,y\n1,"a,\n\n""b"""\n2,c\n').rows()
    assert list(rows) == [(2, ["1", 'a,\n\n"b"']), (5, ["2", "c"])]


def test_a_stray_quote_spoils_only_its_own_row(table):
    broken = []
    rows = list(table('x,y\n1,"a\n2,b\n3,"c"\n4,"d').rows(lambda line, _: broken.append(line)))
    assert rows == [(3, ["2", "b"]), (4, ["3", "c"])]
    assert broken == [2, 5]


def test_a_row_of_the_wrong_width_is_an_error_with_its_line(table):
    with pytest.raises(FileError, match="t:4: the row has 3 cells, but the header has 2"):
        list(table("x,y\n1,a\n2,b\n3,c,d\n").rows())


def test_given_columns_make_the_first_line_a_row(table):
    assert next(table("red,1,a b\nblue,2,c\n", columns=("x", "y", "z")).rows()) == (1, ROWS[0])
