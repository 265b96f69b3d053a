import asyncio

import pytest

from rulestream.ranking.recommender import Recommender
from rulestream_service.web.http.messages import ApiError
from rulestream_service.web.waiting import WaitingPosts
from tests.runtime.serving import running
from tests.servers import clicks


def test_a_post_of_large_baskets_holds_up_no_other(tmp_path):
    items = [f"{n:0100}" for n in range(100)]
    baskets = [{"type": "click", "user": f"u{n}", "items": items} for n in range(60)]

    async def scenario():
        async with running(tmp_path) as post:
            large = asyncio.create_task(post(baskets))
            await asyncio.sleep(0)
            await post(clicks("one click", "a"))
            await post(clicks("a hundred clicks", *range(100)))
            taken_meanwhile = post.runtime.metrics.tally["events", "click"] - 101
            await large
            return taken_meanwhile, post.runtime.metrics.tally["events", "click"]

    taken_meanwhile, taken = asyncio.run(scenario())
    assert taken_meanwhile < 10
    assert taken == 161


def test_past_the_limit_a_post_is_refused_until_there_is_room():
    waiting = WaitingPosts()
    with waiting.holding(bytes(7 << 20)), waiting.holding(bytes(1 << 20)):
        with pytest.raises(ApiError) as refusal, waiting.holding(b"{}"):
            pass
        assert refusal.value.status == 429
    with waiting.holding(bytes(9 << 20)):
        pass


def test_a_failed_fit_does_not_end_the_server(tmp_path, monkeypatch, caplog):
    failing = [lambda: 1 / 0]

    async def scenario():
        async with running(tmp_path) as post:
            monkeypatch.setattr(Recommender, "jobs", lambda _: [failing.pop()] if failing else [])
            while "a background job failed" not in caplog.text:
                await post(clicks("u", "a"))
            await post(clicks("u", "b"))

    asyncio.run(scenario())
