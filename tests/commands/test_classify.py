import json

import pytest
from click.testing import CliRunner

from rulestream.settings import CLASSIFIERS
from rulestream_service.cli import main

# Short films are liked, but for one, which any sound classifier must take for liked.
ROWS = [
    (genre, hours, "yes" if hours < 2 else "no")
    for genre in ("light comedy", "horror")
    for hours in (1.5, 2.5)
    for _ in range(20 if hours < 2 else 30)
]
ROWS[0] = ("light comedy", 1.5, "no")
CSV = "genre,hours,liked\n" + "".join(f"{genre},{hours},{liked}\n" for genre, hours, liked in ROWS)
ARFF = (
    "% films\n@RELATION films\n@attribute genre{'light comedy',horror}\n@attribute 'hours long' REAL [0,9]\n"
)
ARFF += "@attribute liked {yes,no}\n@data\n" + "".join(f"'{g}', {h},{liked} % seen\n" for g, h, liked in ROWS)


def run(text, *options):
    return CliRunner().invoke(main, ["classify", "-", *options], input=text)


def figures(text, *options):
    result = run(text, "--json", *options)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


@pytest.mark.parametrize("method", CLASSIFIERS)
def test_the_one_exception_is_the_one_false_positive(method):
    found = figures(CSV, "--method", method)
    assert (found["accuracy"], found["majority_accuracy"], found["false_positives"]) == (99, 61, 1)
    assert "1 of 61 taken for 'yes'" in run(CSV, "--method", method).stdout


@pytest.mark.parametrize(
    "text",
    [
        ARFF,
        "Films\n\n" + CSV.replace(",", ";").replace(".", ",") + ";;\n",
        CSV.replace("horror", "HORROR", 7).replace("yes", "Yes", 3),
        CSV + "horror,1.5,?\n",
        "".join(f"{n or ''},film {n},{line}\n" for n, line in enumerate(CSV.splitlines())),
    ],
    ids=["arff", "spreadsheet", "letter case", "no label", "row numbers and names"],
)
def test_another_form_of_the_file_gives_the_same_figures(text):
    assert figures(text) == figures(CSV)


def test_numbers_with_a_unit_are_numbers():
    rows = "".join(f"${n}.50,{n * 2} kg,{'yes' if n < 30 else 'no'}\n" for n in (*range(20), *range(40, 60)))
    for other in ("price", "weight"):
        assert figures("price,weight,liked\n" + rows, "--ignore", other)["accuracy"] == 100


def test_the_label_and_the_columns_to_ignore_can_be_named():
    assert "The label is 'liked'" in run(CSV).stderr
    assert set(figures(CSV, "--label", "Genre")["classes"]) == {"light comedy", "horror"}
    assert figures(CSV, "--ignore", "genre", "--ignore", "hours")["accuracy"] == 61


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        (CSV, ["--label", "stars"], "no column 'stars'"),
        (CSV, ["--positive", "maybe"], "the classes are no, yes"),
        ("1.5,2.5,yes\n" * 2 + "1.2,2.5,no\n" * 2, [], "starts with data"),
        ("a,a,b\nx,y,z\nx,y,z\n", [], "two columns named 'a'"),
        ("a,b\n" + "".join(f"x,{n}\n" for n in range(30)), [], "name the class with --label"),
        (
            "a,b\n" + "".join(f"{n},x\n" for n in range(30)) + "3O,x\n",
            [],
            ":32: in 'a', '3O' is not a number",
        ),
        (ARFF + "horror,1\n", [], ":107: 2 values for 3 attributes"),
        (ARFF + "horror,long,no\n", [], "'long' is not a number"),
        (ARFF + "{0 horror}\n", [], "sparse"),
        ("", [], "is empty"),
        ("a,b\nx,z\ny,z\n", [], "fewer than two different values"),
        (CSV.replace("horror", "café").encode("cp1252"), [], "--encoding"),
    ],
    ids=range(12),
)
def test_a_file_that_cannot_be_used_says_why(text, options, cause):
    result = run(text, *options)
    assert result.exit_code and cause in result.stderr
