import gzip
import json

import pytest
from click.testing import CliRunner

from rulestream_service.cli import main

EXAMPLE = "a b c t\na b t\na b t\na c t\nb c\nc t\na\n"


def mine(text, *options):
    command = ["mine", "asarm", "-", "--target", "t", "--min-confidence", "0.75", "--rules", "2", "3"]
    return CliRunner().invoke(main, [*command, *options], input=text)


@pytest.mark.parametrize(
    "text",
    [
        EXAMPLE,
        gzip.compress(EXAMPLE.encode(), mtime=0),
        "\ufeff" + EXAMPLE.replace("\n", " \r\n\r\n"),
        *(EXAMPLE.replace(" ", mark) for mark in (",", ", ", ";", "\t")),
    ],
)
def test_rules_come_best_first_however_the_file_was_saved(text):
    assert [json.loads(line) for line in mine(text).stdout.splitlines()] == [
        {"if": ["a"], "then": "t", "count": 4, "confidence": 0.8},
        {"if": ["a", "b"], "then": "t", "count": 3, "confidence": 1},
        {"if": ["b"], "then": "t", "count": 3, "confidence": 0.75},
    ]


def test_another_encoding_can_be_named():
    assert json.loads(mine("café t\n".encode("cp1252"), "--encoding", "cp1252").stdout)["if"] == ["café"]


def test_a_named_separator_lets_items_hold_spaces():
    assert json.loads(mine("whole milk,t\n", "--separator", ",").stdout)["if"] == ["whole milk"]


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("whole milk,t\n", [], "--separator"),
        (b"\xff t\n", [], "--encoding"),
        ("a b\n", [], "holds 't'"),
        (EXAMPLE, ["--min-confidence", "75"], "from 0 to 1"),
        (EXAMPLE, ["--rules", "5", "2"], "range of rules"),
        (EXAMPLE, ["--max-length", "1"], "length"),
    ],
)
def test_bad_input_is_refused_with_its_cause(text, options, cause):
    result = mine(text, *options)
    assert result.exit_code and cause in result.stderr
