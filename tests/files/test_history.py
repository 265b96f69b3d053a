import io
import json
import lzma
import random
import uuid
from datetime import datetime
from decimal import Decimal

import pyarrow
import pyarrow.parquet
import pytest

from rulestream.settings import SettingError
from rulestream_service.files import ordering
from rulestream_service.files.history import START
from rulestream_service.files.opening import FileError

RATING = {"type": "rating", "user": "17850", "item": "007", "rating": 4.5, "time": 1_700_000_000}
CLICKS = "user,item,time\nu,a,100\n"


def lines(*events):
    return "".join(json.dumps(event) + "\n" for event in events)


def parquet(**columns):
    file = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.table(columns), file)
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (lines(RATING), {}),
        (lines(RATING), {"zipped": True}),
        (json.dumps([RATING]), {}),
        (json.dumps(RATING, indent=2), {}),
        (json.dumps([RATING], indent=2), {"zipped": True}),
        (
            lines(
                {
                    "user": {"$oid": "17850"},
                    "product": {"url": "/x", "id": "007"},
                    "stars": 4.5,
                    "ts": {"$date": 1.7e12},
                }
            ),
            {},
        ),
        ('user,item,rating,time\n="17850","=""007""",4.5,1700000000\n', {}),
        (lines({"userId": 17850, "movieId": "007", "rating": "4.5", "timestamp": 1.7e12, "x": []}), {}),
        (
            lines({"who": 17850, "p": {"id": "007", "r": 4.5}, "at": "14 Nov 2023 22:13:20"}),
            {"field": {"user": "who", "item": "p.id", "rating": "p.r", "time": "at"}},
        ),
        ("userId,movieId,rating,timestamp\n17850,007,4.5,1700000000\n", {"zipped": True}),
        ("Export\n\n;Customer ID;SKU;Stars;Date\n0;17850.0;007;4,5;14.11.2023 22:13:20\n", {}),
        ("17850::007::4.5::1700000000\n", {"columns": ("user", "item", "rating", "time")}),
        ("user,item,rating,time\n17850,007,4.5,1700000000\n".encode("utf-16"), {"encoding": "utf-16"}),
        ("user,item,time\n17850,007,1700000000\n", {"set": {"rating": "4.5"}}),
        ("item,user,rating,time\n17850,007,4.5,1700000000\n", {"field": {"user": "item", "item": "User"}}),
        (
            parquet(
                user_id=[17850.0],
                p=[{"id": "007"}],
                rating=[Decimal("4.5")],
                ts=[datetime(2023, 11, 14, 22, 13, 20)],
            ),
            {"field": {"item": "p.id"}},
        ),
    ],
)
def test_every_format_gives_the_same_event(read, content, options):
    assert read(content, **options) == [RATING]


def test_ids_stay_exact(read):
    big, name = 2**63 - 1, uuid.uuid4()
    files = [f"user,item\n{big},{name}\n", lines({"user": big, "item": str(name)})]
    files.append(parquet(user=[big], item=pyarrow.array([name.bytes], pyarrow.uuid())))
    assert [(e["user"], e["item"]) for e in read(*files)] == [(str(big), str(name))] * 3


def test_files_merge_by_time_and_equal_times_keep_file_order(read, monkeypatch):
    monkeypatch.setattr(ordering, "RUN_BYTES", 5000)
    monkeypatch.setattr(ordering, "BLOCK_ROWS", 7)
    chance = random.Random(1)
    events = [
        {"type": "click", "user": "u", "item": str(n), "time": chance.randrange(40)} for n in range(900)
    ]
    events[:300] = sorted(events[:300], key=lambda event: event["time"])
    assert read(lines(*events[:600]), lines(*events[600:])) == sorted(events, key=lambda event: event["time"])


def test_an_event_without_a_usable_time_has_the_previous_one(read):
    first = "user,item,time\nu,a,\nu,b,2000000\nu,c,9999-01-01\nu,d,1000000\nu,e,\n"
    found = {event["item"]: event["time"] for event in read(first, "user,item\nu,f\n")}
    assert found == {"a": START, "b": 2e6, "c": 2e6, "d": 1e6, "e": 1e6, "f": 2e6}


def test_catalogues_and_profiles_load_before_the_history(read):
    catalogue = (
        "movieId,title,genres,rating,zip,date,in_stock\n1,1984,A|B,7.5,01234,1999,no\n2,Up,C,,10115,,\n"
    )
    catalogue += "3,Heat,,,,,\n"
    events = read(CLICKS, catalogue, "User-ID,Age\nu,24\n", split=("genres",))
    assert [event["type"] for event in events] == ["item", "item", "item", "profile", "click"]
    attributes = {"title": "1984", "genres": ["A", "B"], "rating": 7.5, "zip": "01234", "date": 1999}
    assert (events[0]["attributes"], events[0]["available"]) == (attributes, False)
    assert events[1]["attributes"] == {"title": "Up", "genres": ["C"], "zip": "10115"}
    assert events[3]["attributes"] == {"Age": 24}


@pytest.mark.parametrize(
    "prices", [("1200", "-3.5"), ("$1,200", "(3.50)"), ("1.200 €", "3,5-"), ("1\xa0200", "\u22123,5")]
)
def test_prices_are_numbers_however_they_are_dressed(read, prices):
    events = read('item;price\na;"{}"\nb;"{}"\n'.format(*prices))
    assert [event["attributes"]["price"] for event in events] == [1200, -3.5]


def test_a_null_in_json_still_deletes_when_fields_are_mapped(read):
    (event,) = read(lines({"type": "item", "sku": "a", "expires": None, "attributes": {"colour": None}}))
    assert (event["item"], event["expires"], event["attributes"]) == ("a", None, {"colour": None})


def test_an_invoice_is_one_basket_and_returns_are_left_out(read):
    rows = "InvoiceNo,StockCode,Quantity,CustomerID\n1,a,1 200,u\n1,x,0,u\n1,b,1,u\nC2,a,(1),u\n3,c,2,NULL\n"
    bought = {"type": "click", "action": "purchase", "time": START}
    assert read(rows) == [
        bought | {"user": "u", "order": "1", "items": ["a", "b"]},
        bought | {"session": "3", "order": "3", "items": ["c"]},
    ]


def test_an_orders_lines_are_one_basket_though_the_clock_moves_but_a_resent_receipt_is_not(read):
    lines = ["a,1700000000,3", "b,1700000060,4", "a,1700000120,3", "b,1700000120,4"]
    events = read("order_id,sku,time,value\n" + "".join(f"7,{line}\n" for line in lines))
    assert [(event["items"], event["value"]) for event in events] == [(["a", "b"], 7)] * 2


def test_an_event_column_gives_actions_and_types(read):
    rows = "visitorid,event,itemid,rating\nu,addtocart,a,\nu,remove_from_cart,a,\nu,Rating,a,2\nu,click,b,\n"
    found = [(event["type"], event.get("action")) for event in read(rows)]
    assert found == [("click", "cart"), ("rating", None), ("click", None)]


@pytest.mark.parametrize("envelope", [{}, {"type": "track"}])
def test_an_analytics_export_gives_the_events_that_are_about_items(read, capsys, envelope):
    def track(event, **properties):
        return envelope | {"event": event, "userId": "u", "properties": properties}

    products = [{"id": 1, "product_id": "a"}, {"product_id": "b"}]
    export = lines(
        track("Signed Up"),
        track("Product List Viewed", products=products),
        track("Product Viewed", product_id="a"),
        track("Order Completed", products=products),
    )
    events = read(export, field={"item": "properties.product_id", "items": "properties.products"})
    assert [(e["action"], e.get("item") or e["items"]) for e in events] == [
        ("view", "a"),
        ("purchase", ["a", "b"]),
    ]
    (summary,) = capsys.readouterr().err.splitlines()
    assert ("1 Signed Up, 1 Product List Viewed" if envelope else "1 about no item, 1 impressions") in summary


def test_rows_of_a_type_that_needs_no_item_are_kept(read):
    assert len(read("user,event\nu,logout\n", set={"type": "session_close"})) == 1


def test_google_analytics_visitors_need_no_login(read):
    row = {"event_name": "view_item", "user_id": None, "user_pseudo_id": "1.2", "items": [{"item_id": "a"}]}
    (event,) = read(lines(row, row | {"event_name": "page_view", "items": []}))
    assert (event["session"], event["item"]) == ("1.2", "a")


def test_stock_may_be_a_word_or_a_count(read):
    events = read("sku,available\na,In stock\nb,out_of_stock\nc,12\nd,0\ne,-1\nf,TRUE\n")
    assert [event["item"] for event in events if event["available"]] == ["a", "c", "f"]
    assert len(events) == 6


def test_a_date_with_its_hour_is_no_unix_time(read):
    assert read("user,item,time\nu,a,2023111422\n")[0]["time"] == 1_700_000_000 - 800


def test_a_split_item_column_is_a_basket(read):
    assert read("session,item\ns,a|b\n", split=("item",), set={"action": "cart"})[0]["items"] == ["a", "b"]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (b"u,a,4,5,6", "5 cells"),
        (b"u,a,4", "3 cells"),
        (b"#1001,a,4", "3 cells"),
        (b"u,,4,5", "`item` is empty"),
        (b"u,a,9,5", "--max-rating"),
        (b"Total,x,9,", "totals"),
        (b'u,a,"4,500",5', "4,500 could be 4500 or 4.5; give --decimal-mark"),
        (b"u,9.78006E+12,4,5", "lost digits"),
        (b"u,caf\xe9,4,5", "--encoding"),
    ],
)
def test_a_broken_row_is_reported_with_its_line_and_the_others_are_kept(read, capsys, row, cause):
    events = read(b"user,item,rating,time\nu,x,1,1\n\n" + row + b"\nu,y,1,9\n")
    assert [event["item"] for event in events] == ["x", "y"]
    (report,) = [line for line in capsys.readouterr().err.splitlines() if line.startswith("1:4: ")]
    assert cause in report


def test_broken_json_lines_are_reported_and_the_others_are_kept(read, capsys):
    bad = ["{", "[1]", '{"type": "clik", "user": "u", "item": "a"}', '{"a":' * 50_000, '{"user": "u"}']
    assert read(lines(RATING) + "\n".join(bad) + "\n" + lines(RATING)) == [RATING] * 2
    reports = capsys.readouterr().err
    assert all(f"1:{line}: " in reports for line in range(2, 7))


@pytest.mark.parametrize(
    ("content", "options", "fix"),
    [
        ("shopper,item,timestamp\nu,a,1\n", {}, "--field user=NAME"),
        ("shopper,item\nu,a\nv,a\n", {}, "--field user=NAME"),
        ("user,thing,rating\nu,a,1\n", {}, "--field item=NAME"),
        ("1,2,3\n4,5,6\n", {}, "--columns"),
        (CLICKS, {"field": {"time": "whn"}}, "no file has the column 'whn'"),
        (CLICKS.encode("utf-16"), {}, "--encoding"),
        (json.dumps(RATING, indent=2) * 2, {}, "one JSON object a line"),
        (json.dumps([RATING])[:-1], {}, "not one JSON array"),
        (lzma.compress(CLICKS.encode()), {}, "Save it as CSV"),
        (lines({"type": "track", "userId": "u", "properties": {"sku": "a"}}), {}, "--field item="),
        pytest.param(
            "shopper,item\n" + "".join(f"u,{n % 500}\n" for n in range(1000)), {}, "user=", id="long"
        ),
        (b"\x1f\x8b\x08\0", {}, "cannot be read"),
        (b"PAR1 and no more", {}, "as Parquet"),
        ("user,item,rating\nu,a,9\n", {}, "no row could be used"),
    ],
)
def test_a_file_that_cannot_be_understood_stops_with_the_fix(read, content, options, fix):
    with pytest.raises(FileError, match=fix):
        read(content, **options)


@pytest.mark.parametrize("constants", [{"colour": "red"}, {"type": "clik"}, {"time": "soon"}])
def test_a_senseless_constant_is_refused(read, constants):
    with pytest.raises(SettingError, match="--set"):
        read(CLICKS, set=constants)
