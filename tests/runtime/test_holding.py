"""Under a crowd of `answer=true` clicks, `serve` stores what Count has yet to take."""

import asyncio
import shutil

import msgspec
import pytest

from rulestream.events import Event
from rulestream.runtime import durable
from rulestream.runtime.folder import COUNT, TO_COUNT
from rulestream.runtime.store import read_only
from rulestream.stages.count.lines import count_lines
from tests.runtime.serving import running
from tests.site import parse_counts

ROUNDS, CROWD = 3, 10


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    monkeypatch.setattr(durable, "LONGEST_HOLD", 1e9)
    monkeypatch.setattr(durable, "TICK_SECONDS", 1e9)


async def crowd_clicks(runtime):
    def click(user, item):
        event = Event("click", user, item=item)
        return runtime.publish_for_answer(event, msgspec.json.encode(event), 1)

    for number in range(ROUNDS):
        for item in ("tea", "cup"):
            await asyncio.gather(*(click(f"u{number}.{n}", item) for n in range(CROWD)))


def support(runtime):
    entries = msgspec.json.decode(runtime.engine.related("tea", 0.0))["items"]
    return sum(entry["because"]["support"] for entry in entries)


def test_what_is_held_counts_once_after_a_catch_up_a_stop_or_a_crash(tmp_path):
    async def scenario():
        async with running(tmp_path / "stopped") as post:
            await crowd_clicks(post.runtime)
            assert support(post.runtime) == 0
            shutil.copytree(tmp_path / "stopped", tmp_path / "crashed")
            post.runtime.catch_up()
            assert support(post.runtime) == ROUNDS * CROWD
        for folder in ("stopped", "crashed", "crashed"):
            async with running(tmp_path / folder) as post:
                assert support(post.runtime) == ROUNDS * CROWD
            assert not list(read_only(tmp_path / folder).rows(TO_COUNT))

    asyncio.run(scenario())


def test_a_stop_leaves_nothing_held(tmp_path):
    async def scenario():
        async with running(tmp_path) as post:
            await crowd_clicks(post.runtime)

    asyncio.run(scenario())
    assert (
        parse_counts(count_lines(read_only(tmp_path).rows(COUNT)))["tea", "cup"]["together"] == ROUNDS * CROWD
    )
