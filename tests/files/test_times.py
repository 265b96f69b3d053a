import pytest

from rulestream_service.files.opening import FileError

FIRST, SECOND = 1_704_463_530, 1_705_276_800  # 5 January 2024 14:05:30 and 15 January 2024, UTC


def times(read, *cells, **reading):
    rows = "".join(f'u,a,"{cell}"\n' for cell in cells)
    return [event["time"] for event in read("user,item,time\n" + rows, **reading)]


@pytest.mark.parametrize(
    ("cells", "reading"),
    [
        (("2024-01-05T19:35:30+05:30", "2024-01-15"), {}),
        (("1704463530000", "1705276800.0"), {}),
        (("05/01/2024 14:05:30", "15/01/2024"), {}),
        (("1/5/24 2:05:30 PM", "1/15/24 12:00 AM"), {}),
        (("5.1.2024 14:05:30", "15.01.2024 0:00"), {}),
        (("2024/01/05 14:05:30 UTC", "15 Jan 2024"), {}),
        (("05/Jan/2024:09:05:30 -0500", "January 15, 2024"), {}),
        (("Fri Jan 05 2024 15:05:30 GMT+0100 (CET)", "15-01-2024"), {}),
        (("5 Jan 2024 14:05:30,000", "15 Jan 2024 12 am +00:00"), {}),
        (("20240105140530", "20240115"), {}),
        (("45296.5871527778", "45306"), {"date_format": "excel"}),
        (("24-01-05 14:05:30", "24-01-15"), {"date_format": "ymd"}),
        (("005 2024 140530", "015 2024 000000"), {"date_format": "%j %Y %H%M%S"}),
        (("2024-01-05 15:05:30", "2024-01-15T00:00Z"), {"timezone": "Europe/Paris"}),
    ],
)
def test_every_spelling_gives_the_same_time(read, cells, reading):
    assert times(read, *cells, **reading) == [FIRST, SECOND]


def test_the_minutes_of_a_zone_are_not_those_of_the_clock(read):
    assert times(read, "15 Jan 2024 5 am +05:30") == [SECOND - 1800]


def test_a_date_far_down_the_file_settles_day_and_month(read):
    assert times(read, *["05/01/2024 14:05:30"] * 1000, "15/01/2024")[0] == FIRST


@pytest.mark.parametrize("cell", ["05/01/2024", "24-01-05", "45296.5"])
def test_an_ambiguous_column_stops_with_line_value_and_fix(read, cell):
    with pytest.raises(FileError, match=f"1:2: {cell} could .* --date-format"):
        times(read, cell)


@pytest.mark.parametrize(
    "cell", ["01/15/2024", "14:05", "May 2024", "soon", "1.70446E+12", "5 Jan 2024 1:00 CST"]
)
def test_a_time_that_would_need_a_guess_refuses_its_row(read, capsys, cell):
    assert times(read, "15/01/2024", cell) == [SECOND]
    assert "1:3: " in capsys.readouterr().err


def test_a_date_and_a_time_of_day_in_two_columns_are_joined(read):
    assert read("Date,Time,User,Item\n2024-01-05,14:05:30,u,a\n")[0]["time"] == FIRST
