"""The commands, run in the test's own process, and what a folder holds."""

import msgspec
from click.testing import CliRunner

from rulestream.runtime.backup.of_folder import open_folder
from rulestream.runtime.folder import COUNT
from rulestream.stages.count.lines import count_lines
from rulestream_service.cli import main
from tests.site import parse_counts


def run(*arguments, fails=False):
    """Return what the command said."""
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert bool(result.exit_code) == fails, result.output
    return result.stdout + result.stderr


def counts_in(data_dir):
    return parse_counts(count_lines(open_folder(data_dir).rows(COUNT)))


def lists_of(engine, requests, now):
    events = [engine.route.decoder.decode(msgspec.json.encode(one), "request") for one in requests]
    return [msgspec.json.decode(answer)["items"] for answer in engine.answer(events, now)]
