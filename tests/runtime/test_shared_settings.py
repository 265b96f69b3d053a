import asyncio

from rulestream.settings import Settings
from tests.backup.commands import counts_in
from tests.runtime.serving import running


def test_serve_keeps_a_shared_setting_until_another_value_is_given(tmp_path):
    async def rate(item, **settings):
        async with running(tmp_path / "serve", Settings(**settings)) as post:
            await post([{"type": "rating", "user": "ann", "item": item, "rating": 4}])

    asyncio.run(rate("of ten", max_rating=10))
    asyncio.run(rate("still of ten"))
    asyncio.run(rate("of four", max_rating=4))
    likes = {item: row["likes"] for item, row in counts_in(tmp_path).items()}
    assert likes == {"of ten": 0, "still of ten": 0, "of four": 1}
