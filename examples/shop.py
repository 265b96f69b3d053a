"""A tiny shop that sends its clicks to Rulestream and shows the lists that come back.

python examples/shop.py --broker 127.0.0.1:9092
"""

import argparse
import asyncio
import secrets
from contextlib import suppress
from html import escape
from urllib.parse import quote

from aiohttp import web

from rulestream.client import Client, KafkaSettings

GOODS = ["tent", "sleeping bag", "stove", "lantern", "grinder", "coffee beans", "milk jug"]
PATIENCE = 0.25  # seconds that a page waits for its list


def links(items):
    return "".join(f'<li><a href="/goods/{quote(item, safe="")}">{escape(item)}</a></li>' for item in items)


def page(title, body):
    return web.Response(
        text=f"<!doctype html><title>{title}</title><h1>{title}</h1>{body}", content_type="text/html"
    )


def shop(client):
    waiting = {}  # a future for each click whose page is being made

    async def follow(app):
        async def deliver():
            async for answer in answers:
                if (future := waiting.get(answer.event)) and not future.done():
                    future.set_result([entry.item for entry in answer.items])

        async with client.follow() as answers:
            task = asyncio.create_task(deliver())
            yield
            task.cancel()

    async def home(request):
        return page("Shop", f"<ul>{links(GOODS)}</ul>")

    async def product(request):
        if (item := request.match_info["item"]) not in GOODS:
            raise web.HTTPNotFound
        session = request.cookies.get("session", "")[:64] or secrets.token_hex(16)
        event = client.click(item, session=session)  # returns at once, whatever state Kafka is in
        waiting[event], items = asyncio.get_running_loop().create_future(), []
        with suppress(TimeoutError):
            items = await asyncio.wait_for(waiting[event], PATIENCE)
        del waiting[event]
        response = page(
            escape(item), f'<h2>You may also like</h2><ol>{links(items)}</ol><a href="/">All goods</a>'
        )
        response.set_cookie("session", session, httponly=True, samesite="Lax")
        return response

    app = web.Application()
    app.add_routes([web.get("/", home), web.get("/goods/{item}", product)])
    app.cleanup_ctx.append(follow)
    return app


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--broker", default="127.0.0.1:9092")
    parser.add_argument("--topic-prefix", default="rulestream")
    parser.add_argument("--port", type=int, default=8000)
    flags = parser.parse_args()
    with Client(KafkaSettings(broker=flags.broker, topic_prefix=flags.topic_prefix)) as client:
        web.run_app(shop(client), host="127.0.0.1", port=flags.port)
