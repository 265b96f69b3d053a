"""The example shop's goods, and its pages as HTML."""

from html import escape
from pathlib import Path
from urllib.parse import urlencode

# By aisle: id, title, category, price, and a sign that stands in for a photograph.
AISLES = {
    "Camping": [
        ("tent", "Two-person tent", "tents", 120, "⛺"),
        ("family-tent", "Family tent", "tents", 240, "🏕️"),
        ("stove", "Camping stove", "cooking", 35, "🔥"),
        ("pan", "Camping pan", "cooking", 18, "🍳"),
        ("lantern", "Storm lantern", "lights", 24, "🏮"),
        ("torch", "Pocket torch", "lights", 12, "🔦"),
        ("chair", "Folding chair", "furniture", 29, "🪑"),
        ("cot", "Folding bed", "furniture", 68, "🛏️"),
    ],
    "Walking": [
        ("boots", "Mountain boots", "shoes", 110, "🥾"),
        ("trail-shoes", "Trail shoes", "shoes", 85, "👟"),
        ("socks", "Wool socks", "clothes", 11, "🧦"),
        ("gloves", "Wool gloves", "clothes", 16, "🧤"),
        ("rucksack", "Day rucksack", "bags", 55, "🎒"),
        ("holdall", "Weekend holdall", "bags", 72, "🧳"),
        ("compass", "Pocket compass", "finding the way", 19, "🧭"),
        ("map", "Waterproof map", "finding the way", 9, "🗺️"),
    ],
    "Picnic": [
        ("coffee", "Ground coffee", "drinks", 8, "☕"),
        ("tea", "Mountain tea", "drinks", 6, "🍵"),
        ("chocolate", "Dark chocolate", "snacks", 3, "🍫"),
        ("nuts", "Salted nuts", "snacks", 4, "🥜"),
        ("basket", "Picnic basket", "tableware", 42, "🧺"),
        ("cutlery", "Picnic cutlery", "tableware", 14, "🍴"),
        ("kite", "Pocket kite", "games", 17, "🪁"),
        ("disc", "Flying disc", "games", 10, "🥏"),
    ],
}
GOODS = {
    item: {"title": title, "aisle": aisle, "category": category, "price": price, "currency": "EUR"}
    for aisle, goods in AISLES.items()
    for item, title, category, price, _ in goods
}
SIGNS = {item: sign for goods in AISLES.values() for item, *_, sign in goods}
STYLE = Path(__file__).with_name("shop.css").read_text()


def frame(title, body, in_cart):
    return f"""<!doctype html><html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">
<title>Out & About</title><style>{STYLE}</style>
<header><a href="/">Out & About</a><a href="/cart">Cart ({in_cart})</a></header>
<main>{title and f"<h1>{title}</h1>"}{body}</main>"""


def _picture(item):
    return f'<span class="picture {GOODS[item]["aisle"]}" aria-hidden="true">{SIGNS[item]}</span>'


def _tile(item, query="", why=""):
    goods = GOODS[item]
    words = f"<b>{escape(goods['title'])}</b><span>€{goods['price']}</span><small>{escape(why)}</small>"
    return f'<li><a href="/goods/{item}{query}">{_picture(item)}{words}</a></li>'


def _section(title, tiles, kind):
    return f'<section class="{kind}"><h2>{title}</h2><ul>{"".join(tiles)}</ul></section>' if tiles else ""


def _why(because):
    """The shop's own words for a true reason."""
    titles = [GOODS[item]["title"] for item in because.body if item in GOODS] if because else []
    return f"Because of {' and '.join(titles)}" if titles else ""


def shelf(title, answer):
    """An empty list shows no shelf at all."""
    if answer is None:
        return ""
    query = f"?{urlencode({'list': answer.list_id})}" if answer.list_id else ""
    return _section(title, [_tile(entry.item, query, _why(entry.because)) for entry in answer.items], "shelf")


def aisles():
    return "".join(
        _section(name, [_tile(item) for item, *_ in goods], "aisle") for name, goods in AISLES.items()
    )


def product(item):
    goods = GOODS[item]
    return f"""<div class="product">{_picture(item)}<div><small>{goods["aisle"]} · {goods["category"]}</small>
<h1>{escape(goods["title"])}</h1><p>€{goods["price"]}</p>
<form method="post" action="/cart/{item}"><button>Add to cart</button></form></div></div>"""


def cart(items):
    if not items:
        return "<p>It is empty.</p>"
    total = sum(GOODS[item]["price"] for item in items)
    order = f'<form method="post" action="/order"><button>Order for €{total}</button></form>'
    return f"<ul>{''.join(map(_tile, items))}</ul>{order}"
