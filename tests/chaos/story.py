"""The events of a run: the demo shop's, with baskets, catalogue changes, logins and forgets among them."""

import random
from collections import Counter
from itertools import count

from rulestream_service.demo.shop import Shop

START = 1_700_000_000
MAX_RATING = 10
# Longer than any stall: a forget that overtook a login would rightly leave its sessions unjoined.
FORGET_AFTER = 10_000
BOT_SESSION = 130  # clicks; it alone outgrows --max-session, so only its counts depend on when that changes


def story(seed):
    """Yield events for ever, a second apart. Every other one has no id, so only the marks guard it."""
    for number, event in enumerate(_untimed(seed)):
        yield event | {"time": START + number} | ({"id": f"e{number}"} if number % 2 else {})


def _untimed(seed):
    shop, chance, bot = Shop(seed), random.Random(seed), _bot()
    catalogue = shop.catalogue()
    names = [listing["item"] for listing in catalogue]
    anonymous_clicks = {}  # for each shopper on a visit, how many they make before they log in
    clicks = Counter()
    forgets = {}  # by the step at which each is due
    yield from catalogue
    for step, event in enumerate(event for event in shop.events() if "user" in event):
        user = event["user"]
        who = {"user": user, "session": f"device of {user}"}
        logs_in_after = anonymous_clicks.setdefault(user, chance.choice((0, 0, 1, 3)))
        if event["type"] == "click":
            clicks[user] += 1
            yield _without_user(event | who) if clicks[user] <= logs_in_after else event | who
        elif event["type"] == "rating":
            clicks[user] += logs_in_after  # a rating is a login
            yield event | who | {"rating": event["rating"] * MAX_RATING / 5}
        else:
            if chance.random() < 0.2:
                yield {"type": "click", "action": "purchase", "items": chance.sample(names, 3), **who}
            yield event | who
            if chance.random() < 0.1:
                forgets[step + (FORGET_AFTER if logs_in_after else 0)] = {"type": "forget", **who}
        if step in forgets:
            yield forgets.pop(step)
        if chance.random() < 0.03:
            change = {"available": chance.random() < 0.8, "attributes": {"price": chance.randrange(5, 300)}}
            yield {"type": "item", "item": chance.choice(names), **change}
        if chance.random() < 0.05:
            yield next(bot)


def _without_user(event):
    return {key: value for key, value in event.items() if key != "user"}


def _bot():
    for n in count():
        yield {"type": "click", "user": "bot", "item": f"bot page {n % 50}"}
        if n % BOT_SESSION == BOT_SESSION - 1:
            yield {"type": "session_close", "user": "bot"}
