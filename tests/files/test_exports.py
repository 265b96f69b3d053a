"""Exports as shops' own systems write them. None may be misread in silence."""

import json

import pytest
from click.testing import CliRunner

from rulestream_service.cli import main
from rulestream_service.files.opening import FileError


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def facts(events, *names):
    return [tuple(event.get(name) for name in names) for event in events]


@pytest.mark.parametrize(
    ("header", "on_sale", "not_on_sale"),
    [
        ("Published,In stock?", "1,backorder", ["-1,1", "'-1,1", "(1),1", "0,1", "1,0"]),
        ("Visibility in catalog", "visible", ["hidden"]),
        ("product_online,qty,is_in_stock", "1,0,1", ["2,5,1", "1,5,0"]),
        ("availability", "https://schema.org/InStock", ["out_of_stock", "Out of stock"]),
        ("status,stock_quantity", "active,3", ["draft,3", "Archived,3", "active,0"]),
        ("Active (0/1),Qty Available", "1,3", ["0,3", "1,0"]),
        ("Product Visible?,Allow Purchases?,Current Stock Level", "Y,Y,2", ["N,Y,2", "Y,N,2", "Y,Y,0"]),
        ("is_deleted", "false", ["TRUE", "1"]),
        ("deleted_at", "", ["2027-01-02 09:00:00"]),
    ],
)
def test_what_is_sold_out_unpublished_or_deleted_is_not_for_sale(read, capsys, header, on_sale, not_on_sale):
    rows = "".join(f"p{n},Pan,{cells}\n" for n, cells in enumerate([on_sale, *not_on_sale]))
    events = read(f"sku,name,{header}\n{rows}")
    assert [event["available"] for event in events] == [True] + [False] * len(not_on_sale)
    assert f"not for sale: {len(not_on_sale)}" in capsys.readouterr().err


def test_a_column_that_only_has_such_a_name_hides_nothing(read):
    (event,) = read("isbn,published,status,draft,quantity\nb1,1999,0,2.1,500 ml\n")
    assert "available" not in event


@pytest.mark.parametrize(
    ("content", "named"),
    [
        ("sku,Stock in Leeds,publisher,published\na,0,Ink,2027-01-02\n", "Stock in Leeds"),
        ("sku,availability,qty\na,in stock,1\nb,ausverkauft,0\n", "availability"),
        ("sku,status\na,2\n", "status"),
        (lines({"sku": "a", "inventory": {"quantity": 0}}), "inventory"),
    ],
)
def test_a_stock_column_that_is_not_understood_is_named(read, capsys, content, named):
    read(content)
    assert capsys.readouterr().err.endswith(f"but were not understood: {named}\n")


def test_a_log_with_unusual_names_does_not_pass_for_a_catalogue(read):
    with pytest.raises(FileError, match="no user is among"):
        read("peer,url,result\n192.0.2.1,/a.css,404\n")


def test_naming_the_stock_column_does_not_show_drafts(read):
    events = read("sku,left,status\na,1,draft\nb,1,active\n", field={"available": "left"})
    assert facts(events, "available") == [(False,), (True,)]


def test_a_catalogue_may_have_a_row_for_each_attribute(read):
    events = read("timestamp,itemid,property,value\n1700000000,a,available,0\n1700000000,a,size,12\n")
    assert facts(events, "item", "available") == [("a", False), ("a", None)]
    assert events[1]["attributes"] == {"size": 12}


def test_a_product_feed_needs_no_flags(read):
    product = {"id": "a", "title": "Pan", "price": "15.00 USD", "expiration_date": "2027-01-02T00:00Z"}
    table = "\t".join(product) + "\n" + "\t".join(product.values()) + "\n"
    for event in read(table, lines(product)):
        assert facts([event], "item", "expires") == [("a", 1798848000)]
        assert event["attributes"] == {"title": "Pan", "price": 15}


@pytest.mark.parametrize(
    "content",
    [
        "user,sku,Rating (1-5),ts\nu,a,1,1700000000\n",
        "reviewer,sku,rating_value,ts\nu,a,1,1700000000\n",
        "user_id:token\titem_id:token\trating:float\ttimestamp:float\nu\ta\t1\t1700000000\n",
        "USER_ID,ITEM_ID,TIMESTAMP,EVENT_TYPE,EVENT_VALUE\nu,a,1700000000,RATING,1\n",
    ],
)
def test_a_one_star_review_is_no_click(read, content):
    assert read(content) == [{"type": "rating", "user": "u", "item": "a", "rating": 1, "time": 1_700_000_000}]


def test_a_type_that_is_set_is_obeyed(read):
    assert facts(read("user,item,event\nu,a,rating\n", set={"type": "click"}), "type") == [("click",)]


def test_the_summary_names_the_columns_and_actions_that_it_did_not_use(read, capsys):
    events = read("user,item,feedback_type,mood\nu,a,dislike,sad\nu,b,shared,glad\nu,c,carts,glad\n")
    assert facts(events, "action") == [("dislike",), ("shared",), ("cart",)]
    summary = capsys.readouterr().err
    assert "columns not used: mood;" in summary
    assert summary.endswith("names them: 1 shared\n")


@pytest.mark.parametrize(
    ("content", "time"),
    [
        ("t_dat,customer_id,article_id,birthday\n2027-01-02,u,a,1990-01-01\n", 1798848000),
        ("user,item,clicked_ms,phone\nu,a,1798848000500,1798848001\n", 1798848000.5),
        ("user,item,day\nu,a,2 Jan 2027\n", 1798848000),
        ("session_id;item_id;timeframe;eventdate\n1;a;9000;2027-01-02\n", 1798848009),
        ('user,item,time\nu,a,"2027-01-02 01:00:00.5 +0100 CET"\n', 1798848000.5),
        (lines({"user": "u", "item": "a", "seen": "2027-01-02T00:00:00Z"}), 1798848000),
    ],
)
def test_a_time_is_found_under_any_name(read, content, time):
    assert read(content)[0]["time"] == time


def test_of_two_possible_times_neither_is_guessed(read, capsys):
    read("user,item,began,ended\nu,a,2027-01-02,2027-01-03\n")
    assert "--field time=began or --field time=ended" in capsys.readouterr().err


def test_an_empty_column_gives_way_to_a_filled_one(read):
    assert facts(read("user_id,visitor_id,item\n,v,a\n"), "user") == [("v",)]


def test_events_in_a_list_are_read_one_by_one(read):
    events = [{"aid": 11, "ts": 1.7e12, "type": "clicks"}, {"aid": 12, "ts": 1.8e12, "type": "orders"}]
    found = read(lines({"session": 1, "events": events}), field={"items": "events"})
    assert facts(found, "session", "item", "action", "time") == [
        ("1", "11", "view", 1.7e9),
        ("1", "12", "purchase", 1.8e9),
    ]


@pytest.mark.parametrize(
    ("column", "kept", "gone"),
    [
        ("status", "paid", "Cancelled by customer"),
        ("state", "partially_refunded", "returned"),
        ("order_state", "wc-completed", "payment_failed"),
        ("canceled_at", "", "x"),
    ],
)
def test_a_cancelled_order_is_left_out(read, column, kept, gone):
    events = read(f"order_id,sku,{column}\n1,a,{kept}\n1,b,{kept}\n2,a,{gone}\n2,c,{gone}\n")
    assert facts(events, "items") == [(["a", "b"],)]


SHOPIFY_ORDERS = """Name,Email,Financial Status,Subtotal,Created at,Lineitem name,Lineitem sku,Cancelled at,Id
#1,ann,paid,30.50,2027-01-02 01:00:00 +0100,Pan,pan,,71
#1,,,,,Lid,lid,,
#2,bo,paid,9.00,2027-01-02 02:00:00 +0100,Pan,pan,2027-01-02 03:00:00 +0100,72
#2,bo,,,2027-01-02 02:00:00 +0100,Cup,cup,,
"""


@pytest.mark.parametrize("header", [str, str.upper])
def test_shopifys_orders_have_their_customer_and_value_and_no_cancelled_lines(read, header):
    first, rest = SHOPIFY_ORDERS.split("\n", 1)
    events = read(f"{header(first)}\n{rest}")
    assert facts(events, "user", "items", "order", "value", "time") == [
        ("ann", ["pan", "lid"], "71", 30.5, 1798848000)
    ]


def test_an_empty_item_column_is_named_and_its_rows_are_no_events(read, capsys):
    with pytest.raises(FileError, match="no row could be used"):
        read(SHOPIFY_ORDERS.replace("pan", "").replace("lid", ""))
    reports = capsys.readouterr().err
    assert "1:2: `Lineitem sku` is empty" in reports
    assert "1: no events" in reports


def test_shopifys_variants_share_their_products_facts(read):
    events = read(
        "Handle,Title,Status,Variant SKU,Variant Inventory Tracker,"
        "Variant Inventory Qty,Variant Price,Image Src\n"
        "tee,Tee,active,tee-s,shopify,0,10.00,a.png\ntee,,,tee-m,shopify,4,12.00,\ntee,,,,,,,b.png\n"
        "cap,Cap,draft,cap-s,,0,5.00,\ncap,,,cap-m,,0,5.00,\nbag,Bag,active,bag,,0,5.00,\n"
    )
    assert [event["item"] for event in events if event["available"]] == ["tee-m", "bag"]
    assert len(events) == 5
    assert events[1]["attributes"].items() >= {"title": "Tee", "group": "tee", "price": 12}.items()


def test_a_snowplow_table_gives_pages_once_they_are_said_to_be_items(read):
    table = "event,user_id,domain_sessionid,page_urlpath,derived_tstamp\n"
    table += "page_view,,s,/a,2027-01-02 00:00:00.000\n"
    events = read(table, field={"item": "page_urlpath"})
    assert facts(events, "session", "item", "time") == [("s", "/a", 1798848000)]
    with pytest.raises(FileError, match="--field item="):
        read(table)


def test_what_metarank_only_showed_teaches_nothing(read):
    who = {"id": "e", "user": "u", "timestamp": "1700000000000"}
    shown = who | {"event": "ranking", "items": [{"id": "a"}, {"id": "b"}]}
    events = read(lines(shown, who | {"event": "interaction", "type": "click", "item": "b"}))
    assert facts(events, "item") == [("b",)]


@pytest.mark.parametrize(
    ("content", "kinds"),
    [
        ("sku,title,order\na,Pan,1\nb,Lid,2\n", [("item", None)] * 2),
        ("user,item,order\nu,a,1\nv,b,1\n", [("click", None)] * 2),
        ("user,item,order\nu,a,1\nv,b,2\n", [("click", "purchase")] * 2),
        (lines({"sku": "a", "type": "simple"}), [("item", None)]),
    ],
)
def test_a_column_may_only_share_its_name_with_a_field(read, content, kinds):
    assert facts(read(content), "type", "action") == kinds


def test_a_requests_word_is_an_attribute_in_a_catalogue(read):
    assert read("type,item,kind,days\nitem,a,pan,3\n")[0]["attributes"] == {"kind": "pan", "days": 3}


def test_a_value_that_is_no_revenue_is_named_as_unused(read, capsys):
    read("user,item,value\nu,a,1\n")
    assert "columns not used: value" in capsys.readouterr().err


def test_a_request_keeps_its_controls_and_its_unknown_fields(read):
    (event,) = read(lines({"type": "request", "pin": {"id": 1}, "colour": "red"}))
    assert (event["pin"], event["ignored"]) == ({"id": 1}, ["colour"])


def test_peek_advises_every_flag_that_the_file_was_read_with(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "marks.csv").write_text("u,a,9\n")
    flags = "--columns user,item,rating --max-rating 10.0"
    shown = CliRunner().invoke(main, ["peek", "marks.csv", *flags.split()]).stdout
    assert shown.endswith(f"Use: rulestream replay marks.csv {flags}\n")
