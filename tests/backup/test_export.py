import asyncio
import csv
import io
import json
import time

import pyarrow.parquet
import pytest

from rulestream.settings import Settings
from rulestream_service.export.writers import Layout, as_text, write_csv
from tests.backup.commands import lists_of, run
from tests.runtime.serving import running
from tests.servers import clicks

ITEMS = ["=1+1", "007", "tea", "42"]
HOME = {"only": {"share": 100, "top": 1, "with": ["title"]}}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    events = [
        {"type": "item", "item": item, "attributes": {"title": f"@{item}", "n": n}}
        for n, item in enumerate(ITEMS)
    ]
    events += [*clicks("ann", *ITEMS), *clicks("-bo", "tea"), *clicks("gone", "tea")]
    events += [
        {"type": "click", "session": "anonymous visit", "item": "tea"},
        {"type": "click", "session": "another", "item": "/reset?token=secret"},
        {"type": "rating", "user": "rater", "item": "007", "rating": 5},
        {"type": "forget", "user": "gone"},
        {"type": "placement", "placement": "home", "variants": HOME},
    ]

    async def scenario():
        async with running(folder / "serve", Settings()) as post:
            await post(events)
            return lists_of(post.runtime.engine, [{"user": "-bo"}], time.time())[0]

    return folder, asyncio.run(scenario())


def export(shop, path, *flags, **options):
    return run("export", "--data-dir", shop[0], "--out", path, "--min-visitors=5", *flags, **options)


def test_every_user_gets_the_list_that_a_request_would(shop, tmp_path):
    export(shop, tmp_path / "lists.jsonl")
    lists = {one["user"]: one["items"] for one in map(json.loads, (tmp_path / "lists.jsonl").open())}
    assert list(lists) == ["-bo", "ann", "rater"]
    assert sorted(entry["item"] for entry in lists["-bo"]) == sorted(entry["item"] for entry in shop[1])
    assert len(lists["-bo"]) == 3


def test_a_csv_of_a_placement_keeps_text_as_text(shop, tmp_path):
    export(shop, tmp_path / "lists.csv", "--placement=home", '--request={"where": {"n": 0}}')
    rows = list(csv.DictReader((tmp_path / "lists.csv").open()))
    found = [[row[name] for name in ("user", "rank", "item", "variant", "title")] for row in rows]
    assert found == [[user, "1", "'=1+1", "only", "'@=1+1"] for user in ("'-bo", "rater")]


def test_any_text_and_any_attribute_can_be_read_back_from_a_csv():
    attributes = {"title": 'a "b",\r\nc;=d é', "price": 4.5, "sizes": ["S", "M"]}
    entries = [{"item": "x,y", "score": 0.25, "attributes": attributes}, {"item": "z", "score": 1e-7}]
    batches = [[json.dumps({"user": "ann", "items": items}).encode()] for items in (entries, [])]
    sink = io.BytesIO()
    write_csv(batches, Layout("user", False, list(attributes)), sink)
    assert list(csv.reader(io.StringIO(sink.getvalue().decode(), newline=""))) == [
        ["user", "rank", "item", "score", "title", "price", "sizes"],
        ["ann", "1", "x,y", "0.25", attributes["title"], "4.5", '["S","M"]'],
        ["ann", "2", "z", "1e-7", "", "", ""],
    ]


def test_parquet_has_every_article_with_its_id_unchanged(shop, tmp_path):
    export(shop, tmp_path / "lists.parquet", "--items", "--top=2")
    rows = pyarrow.parquet.read_table(tmp_path / "lists.parquet").to_pylist()
    assert [(row["for_item"], row["rank"]) for row in rows] == [
        (one, n) for one in sorted(ITEMS) for n in (1, 2)
    ]
    assert all(row["item"] in ITEMS and row["item"] != row["for_item"] for row in rows)


@pytest.mark.parametrize(
    ("flag", "said"),
    [
        ("--placement=nowhere", "is not defined"),
        ('--request={"topp": 3}', "no field topp"),
        ("--request=[", "--request:"),
    ],
)
def test_a_mistake_is_named_and_leaves_no_file(shop, tmp_path, flag, said):
    assert said in export(shop, tmp_path / "lists.csv", flag, fails=True)
    assert not list(tmp_path.iterdir())


def test_only_what_a_spreadsheet_would_change_is_marked():
    changed = [
        "=A1",
        "+1",
        "-a",
        "@b",
        "\tx",
        "'q",
        "007",
        "123456789012",
        "1E5",
        "1.50",
        "3-4",
        "MAR1",
        "true",
        "5%",
    ]
    assert [one for one in changed if as_text(one) != "'" + one] == []
    assert [
        one for one in ["0", "42", "12345678901", "sku-9", "a=b", "march", "é"] if as_text(one) != one
    ] == []
