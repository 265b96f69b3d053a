"""The exams that `benchmarks.quality` sets on timed logs with catalogues.

An exam is a list of events. A request among them carries `wanted`, the items that it should be
answered with, and `groups`, the figures that it counts toward.
"""

import csv
import gzip
import random
from collections import Counter, defaultdict
from operator import itemgetter

DAY = 86_400
END = 1_700_000_000  # of a log that has an order and no times
SAMPLED = 30_000  # about so many clicks of a log are asked for
FIRST_CHOICES = 10
NEW_BELOW = 5  # earlier events, under which an item counts as new


def read_table(path):
    if not path.exists():
        return []
    with gzip.open(path, "rt", newline="") as file:
        return [{column: cell for column, cell in row.items() if cell} for row in csv.DictReader(file)]


def with_catalogue(folder, events):
    """Announce users before the log starts, and items too unless they say when they were published."""
    eve = min(event["time"] for event in events) - 1
    announced = []
    for row in read_table(folder / "users.csv.gz"):
        announced.append({"type": "profile", "user": row.pop("user"), "time": eve, "attributes": row})
    for row in read_table(folder / "items.csv.gz"):
        row.update({number: float(row[number]) for number in ("price", "year") if number in row})
        if "|" in row.get("category", ""):
            row["category"] = row["category"].split("|")
        time = int(row.pop("published", eve))
        announced.append({"type": "item", "item": row.pop("item"), "time": time, "attributes": row})
    return sorted(announced + events, key=itemgetter("time"))


def question(wanted, groups, **fields):
    return {"type": "request", "wanted": set(wanted), "groups": groups, **fields}


def next_click(folder, validate):
    """Ask and then learn, over the last 30% of the log, or to validate over the 20% before that.

    `next` is a visit's next new item, asked for right after the click before it, and `new_item` those
    that are new to the site. `return` is the first click of a known user's visit.
    """
    clicks = read_table(folder / "events.csv.gz")
    first, last = len(clicks) * 7 // 10, len(clicks)
    if validate:
        first, last = len(clicks) // 2, first
    draws = random.Random(0)
    counts, known, visits = Counter(), set(), {}
    steps = []  # for each click, itself and the questions around it
    for n, click in enumerate(clicks[:last]):
        click.update(type="click", time=int(click["time"]))
        item, user, session = click["item"], click["user"], click["session"]
        is_sampled = draws.random() < SAMPLED / (last - first)
        seen, previous = visits.get((user, session), (set(), None))
        steps.append([click])
        if previous is None and n >= first and is_sampled and user in known:
            steps[n].insert(0, question([item], ["return"], user=user, session=session, time=click["time"]))
        elif previous is not None and previous >= first and item not in seen:
            groups = ["next"] * is_sampled + ["new_item"] * (counts[item] < NEW_BELOW)
            time = clicks[previous]["time"]
            if groups or clicks[previous]["is_new"]:
                steps[previous].append(question([item], groups, user=user, session=session, time=time))
        click["is_new"] = counts[item] < NEW_BELOW
        visits[user, session] = seen | {item}, n
        counts[item] += 1
        known.add(user)
    for click in clicks[:last]:
        del click["is_new"]
    return with_catalogue(folder, [event for step in steps for event in step])


def last_purchase(folder, validate):
    """Leave one out, ranking the whole catalogue. The purchase before the wanted one teaches nothing.

    A user's purchases are put a day apart, and all users end on the same day.
    """
    bought = defaultdict(list)
    for row in read_table(folder / "events.csv.gz"):
        bought[row["user"]].append(row["item"])
    if validate:
        for items in bought.values():
            items.pop()
    counts = Counter(item for items in bought.values() for item in items[:-2])
    draws, events = random.Random(0), []
    for user, items in bought.items():
        wanted, asked_at = items.pop(), END - DAY + draws.randrange(DAY)
        for days_before, item in zip(range(len(items), 0, -1), items, strict=True):
            fields = {
                "user": user,
                "item": item,
                "time": asked_at - days_before * DAY,
                "learn": days_before > 1,
            }
            events.append({"type": "click", "action": "purchase", **fields})
        groups = ["last"] + ["new_item"] * (counts[wanted] < NEW_BELOW)
        events.append(question([wanted], groups, user=user, exclude=items, time=asked_at))
    return with_catalogue(folder, events)


def next_basket(folder, validate):
    """Ask for the last basket of each customer who has three or more. It may hold what they bought before."""
    lines = defaultdict(set)
    for row in read_table(folder / "events.csv.gz"):
        lines[int(row["time"]), row["user"], row["session"]].add(row["item"])
    baskets = defaultdict(list)
    for (time, user, session), items in sorted(lines.items()):
        baskets[user].append({"user": user, "session": session, "items": sorted(items), "time": time})
    events = []
    for user, own in baskets.items():
        if len(own) >= 3:
            if validate:
                own.pop()
            last = own.pop()
            events.append(
                question(last["items"], ["basket"], user=user, include_seen=True, time=last["time"])
            )
        events += [{"type": "click", "action": "purchase", **basket} for basket in own]
    return with_catalogue(folder, events)


def newcomers(folder, validate):
    """Users arrive one by one and make their first choices. The last 30% are asked for those beforehand.

    To validate, the 20% before them are. All that is known of such a user is their profile.
    """
    chosen = defaultdict(list)
    for row in read_table(folder / "events.csv.gz"):
        chosen[row["user"]].append(row["item"])
    users = sorted(chosen)
    random.Random(0).shuffle(users)
    first, last = (len(users) // 2, len(users) * 7 // 10) if validate else (len(users) * 7 // 10, len(users))
    events = []
    for n, user in enumerate(users[:last]):
        items, time = chosen[user][:FIRST_CHOICES], END + 600 * n
        if n >= first:
            events.append(question(items, ["newcomer"], user=user, time=time))
        for place, item in enumerate(items, 1):
            events.append(
                {"type": "click", "action": "purchase", "user": user, "item": item, "time": time + place}
            )
    return with_catalogue(folder, events)


LOG_SETS = {
    "jd": next_click,
    "globo": next_click,
    "amazon-beauty": last_purchase,
    "ml-1m": last_purchase,
    "complete-journey": next_basket,
    "tafeng": next_basket,
}
