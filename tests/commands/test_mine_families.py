import json

import pytest
from click.testing import CliRunner

from rulestream_service.cli import main

EXAMPLE = "A B C\nA B C\nA B\nA B\nD E\nD E\nC D E\n"


def run(*options, text=EXAMPLE):
    return CliRunner().invoke(main, ["mine", "families", "-", *options], input=text)


@pytest.mark.parametrize("support", ["2", "0.25", "25%"])
def test_each_line_is_a_family_with_its_leader_first(support):
    families = list(
        map(json.loads, run("--min-support", support, "--min-confidence", "1").stdout.splitlines())
    )
    assert [len(family["rules"]) for family in families] == [4, 2]
    assert families[1]["rules"][0] == {"if": ["D"], "then": ["E"], "count": 3, "confidence": 1}


def test_ctrl_c_in_a_kernel_ends_without_a_traceback(monkeypatch):
    def interrupted(*_):
        raise SystemError("returned a result with an exception set") from KeyboardInterrupt()

    monkeypatch.setattr("rulestream.mining.families.Families", interrupted)
    assert run().stderr.strip() == "Aborted!"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--min-support", "2.5"], "a share from 0 to 1"),
        (["--min-support", "many"], "--min-support"),
        (["--min-confidence", "50"], "confidence from 0 to 1"),
        (["--max-rules", "5"], "more than 5 rules"),
    ],
)
def test_a_bad_threshold_is_named(options, cause):
    result = run(*options)
    assert result.exit_code == 2 and cause in result.stderr
