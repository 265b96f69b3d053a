"""What the safe defaults make of state that release 0.1.0 wrote."""

import msgspec
import pytest

from rulestream.events import Event
from rulestream.formats import stored_key
from rulestream.model.records import LISTING
from tests.golden import state
from tests.golden.test_golden import open_serve

TOLD = state.report("serve")


@pytest.fixture(scope="module")
def ask(tmp_path_factory):
    """The site is made one that announced nothing."""
    engine, *_ = open_serve(TOLD["time"], tmp_path_factory.mktemp("golden"))
    engine.model.apply([(stored_key(LISTING, key), None) for key in engine.model.catalogue.listings])

    def ask(user=None, **fields):
        [answer] = engine.answer([Event("request", user, top=50, **fields)], TOLD["time"] + 2 * 86_400)
        return {entry["item"]: entry["because"] for entry in msgspec.json.decode(answer)["items"]}

    return ask


def test_its_lists_are_not_emptied(ask):
    assert set(ask()) == {line["item"] for line in TOLD["counts"] if line.get("sessions", 0) >= 5} != set()


def test_its_merged_counts_serve_together(ask):
    counts = {line["then"]: line["together"] for line in TOLD["counts"] if line.get("if") == "tea 0"}
    found = {item: because["support"] for item, because in ask(kind="together", items=["tea 0"]).items()}
    assert found == {item: count for item, count in counts.items() if count}


def test_its_purchases_are_left_out(ask):
    bought = set(ask("user 1", include_seen=True)) - set(
        ask("user 1", include_seen=True, exclude_bought=True)
    )
    assert bought and bought <= TOLD["visitors"]["user 1"]["ratings"].keys()
    assert not bought & set(ask("user 1"))
