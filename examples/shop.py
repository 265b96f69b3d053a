"""A small shop on Rulestream: it announces its goods, shows shelves, and reports clicks and orders.

    python examples/shop.py                            # with `rulestream serve`
    python examples/shop.py --broker 127.0.0.1:9092    # with a worker: all goes through Kafka

Its goods and its pages are in shop_pages.py. With --broker and no --url, shop_topic.py gets the shelves.
"""

import argparse
import os
import secrets

import shop_pages as pages
from aiohttp import web
from shop_pages import GOODS
from shop_topic import TopicShelves

from rulestream.client import Client, KafkaSettings

URL = "http://127.0.0.1:8080"
# A placement is a shelf that the console can change and report on, with no change to this code.
PLACEMENTS = {
    "shop-home": {"ours": {"top": 4, "max_per": {"aisle": 2}}},
    "shop-product": {"ours": {"top": 4}},
    "shop-cart": {"ours": {"top": 4, "where": {"price": {"max": 40}}}},
}


def announce(client):
    """An article that is announced may be shown at once, so the very first visitor gets full shelves."""
    for item, attributes in GOODS.items():
        client.item(item, attributes)
    for name, variants in PLACEMENTS.items():
        # It is dated long ago, so that an edit in the console wins.
        client.placement(name, variants, time="2020-01-01")
    client.flush(30)


class Shop:
    def __init__(self, client, lists):
        self.client = client
        self.lists = lists  # the client itself, unless the lists come by Kafka

    async def shelves(self, request, shelves, **shared):
        """One call gets all the shelves of a page. If it is late, the page goes without."""
        only_ours = {"candidates": list(GOODS), "session": session_of(request)}
        answers = await self.lists.ashelves(list(shelves.values()), **only_ours, **shared)
        return "".join(pages.shelf(title, answer) for title, answer in zip(shelves, answers, strict=True))

    async def home(self, request):
        shelves = {
            "You looked at": {"kind": "recent", "top": 4},
            "Picked for you": {"placement": "shop-home"},
            "Best sellers": {"kind": "best_sellers", "top": 4},
        }
        return page(
            request, "Good things for going out", await self.shelves(request, shelves) + pages.aisles()
        )

    async def product(self, request):
        item = item_of(request)
        # `list` says which shelf the visitor came from, so that the report can credit it.
        self.client.click(item, session=session_of(request), list=request.query.get("list", "")[:200])
        shelves = {
            "Bought together": {"kind": "together", "top": 4},
            "Alternatives": {"kind": "similar", "top": 4},
            "You may also like": {"placement": "shop-product"},
        }
        return page(request, "", pages.product(item) + await self.shelves(request, shelves, items=[item]))

    async def add_to_cart(self, request):
        item = item_of(request)
        self.client.click(item, session=session_of(request), action="cart")
        raise to_page(request, "/cart", cart={*cart_of(request), item})

    async def cart(self, request):
        cart = cart_of(request)
        shelves = await self.shelves(request, {"Do not forget": {"placement": "shop-cart"}}, items=cart)
        return page(request, "Your cart", pages.cart(cart) + shelves)

    async def order(self, request):
        if cart := cart_of(request):
            total = sum(GOODS[item]["price"] for item in cart)
            self.client.purchase(cart, session=session_of(request), order=secrets.token_hex(8), value=total)
        raise to_page(request, "/thanks", cart=[])

    async def thanks(self, request):
        return page(
            request, "Thank you for your order", await self.shelves(request, {"For next time": {"top": 4}})
        )


def session_of(request):
    if "session" not in request:
        request["session"] = request.cookies.get("session", "")[:64] or secrets.token_hex(16)
    return request["session"]


def item_of(request):
    if request.match_info["item"] not in GOODS:
        raise web.HTTPNotFound
    return request.match_info["item"]


def cart_of(request):
    return [item for item in request.cookies.get("cart", "").split(".") if item in GOODS]


def with_session(request, response):
    response.set_cookie("session", session_of(request), httponly=True, samesite="Lax")
    return response


def page(request, title, body):
    text = pages.frame(title, body, len(cart_of(request)))
    return with_session(request, web.Response(text=text, content_type="text/html"))


def to_page(request, path, cart):
    response = web.HTTPSeeOther(path)
    response.set_cookie("cart", ".".join(sorted(cart)), httponly=True, samesite="Lax")
    return with_session(request, response)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--url", help=f"of `serve` or of any worker; without --broker, {URL}")
    parser.add_argument("--broker")
    parser.add_argument("--topic-prefix", default="rulestream")
    parser.add_argument("--port", type=int, default=8000)
    parser.add_argument(
        "--timeout", type=float, default=0.25, help="seconds that a page waits for its shelves"
    )
    flags = parser.parse_args()
    kafka = KafkaSettings(broker=flags.broker, topic_prefix=flags.topic_prefix) if flags.broker else None
    url = flags.url or (None if kafka else URL)
    with Client(kafka, url=url, key=os.environ.get("RULESTREAM_API_KEY"), timeout=flags.timeout) as client:
        announce(client)
        app = web.Application()
        shop = Shop(client, client if url else TopicShelves(client))
        if not url:
            app.cleanup_ctx.append(shop.lists.follow)
        app.add_routes(
            [
                web.get("/", shop.home),
                web.get("/goods/{item}", shop.product),
                web.post("/cart/{item}", shop.add_to_cart),
                web.get("/cart", shop.cart),
                web.post("/order", shop.order),
                web.get("/thanks", shop.thanks),
            ]
        )
        web.run_app(app, host="127.0.0.1", port=flags.port)


if __name__ == "__main__":
    main()
