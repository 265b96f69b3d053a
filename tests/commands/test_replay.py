import errno
import json
import subprocess
import sys
import tempfile

import pytest
from click.testing import CliRunner

from rulestream_service.cli import main

# Grouped by item, as an export might be, so the rows are out of time order.
CLICKS = "userId,itemId,timestamp\n" + "".join(
    f"u{n},{item},{1_700_000_000 + 100 * n + at}\n" for at, item in enumerate("ab") for n in range(3)
)


@pytest.fixture
def clicks(tmp_path):
    (tmp_path / "clicks.csv").write_text(CLICKS)
    return str(tmp_path / "clicks.csv")


def run(*arguments, **options):
    return CliRunner().invoke(main, arguments, catch_exceptions=False, **options)


def parsed(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_replay_answers_in_time_order_and_a_request_sees_the_history(clicks):
    answers = parsed(run("replay", clicks, "-", input='{"type": "request", "items": ["a"]}'))
    assert [answer["user"] for answer in answers] == ["u0", "u0", "u1", "u1", "u2", "u2", None]
    assert answers[0]["items"] == []
    (entry,) = answers[-1]["items"]
    assert (entry["item"], entry["because"]["support"]) == ("b", 3)


def test_a_row_that_the_engine_refuses_is_reported_with_its_line():
    result = run("replay", "-", input="user,item,rating\nu,a,5\nu,b,7\nu,c,1\n")
    assert (result.exit_code, len(parsed(result))) == (0, 2)
    assert "standard input:3: `rating` is 7, above --max-rating 5" in result.stderr


def test_out_gets_what_standard_output_would_and_never_overwrites_an_input(clicks, tmp_path):
    run("replay", clicks, "--out", str(tmp_path / "out"))
    assert (tmp_path / "out").read_text() == run("replay", clicks).stdout != ""
    assert run("replay", clicks, "--out", clicks).exit_code == 2
    assert (tmp_path / "clicks.csv").read_text() == CLICKS
    assert "cannot be written" in run("replay", clicks, "--out", str(tmp_path / "no" / "out")).stderr


def test_out_never_overwrites_the_file_on_standard_input(clicks):
    with open(clicks) as file:
        command = [sys.executable, "-m", "rulestream_service", "replay", "-", "--out", clicks]
        assert subprocess.run(command, stdin=file, capture_output=True, check=False).returncode == 2
        assert file.read() == CLICKS


def test_a_full_scratch_disk_is_named(clicks, monkeypatch):
    def full():
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(tempfile, "TemporaryFile", full)
    assert "TMPDIR" in run("replay", clicks).stderr


def test_an_empty_file_gives_no_answers_and_no_error():
    result = run("replay", "-", "-", input="")
    assert (result.exit_code, result.stdout) == (0, "")


def test_a_reader_that_stops_early_causes_no_traceback(clicks):
    command = [sys.executable, "-m", "rulestream_service", "replay", clicks]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        process.stdout.close()
        (summary,) = process.stderr.read().splitlines()
    assert "6 click events" in summary


def test_counts_are_those_of_the_sessions(clicks):
    lines = parsed(run("counts", clicks))
    assert {line["item"]: line["sessions"] for line in lines if "item" in line} == {"a": 3, "b": 3}
    assert {(line["if"], line["follows"]) for line in lines if "if" in line} == {("a", 3), ("b", 0)}


def test_counts_wants_files_or_a_broker_but_not_both(clicks):
    for arguments in ((), (clicks, "--broker", "127.0.0.1:1")):
        assert "either files or --broker" in run("counts", *arguments).stderr
