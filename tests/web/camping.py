"""A small shop's history, for the tests of the look-ups and of the console."""

from pathlib import Path

from tests.servers import call, clicks

SHOP = Path(__file__).parents[2] / "examples/shop.py"
FULL, READ = "full-secret", "read-secret"
FLAGS = [f"--api-key={FULL}", f"--read-key={READ}", "--picture-hosts=pictures.example", "--min-visitors=5"]
MARKUP = "<img src=x onerror=\"document.title='ran'\">"
GOODS = {
    "t1": {"title": "Dome tent", "price": 120, "image": "https://pictures.example/t1.png"},
    "s1": {"title": "Gas stove", "price": 35, "image": "https://other.example/s1.png"},
    "l1": {"Product Name": "Storm lantern", "price": 24},
    "m1": {"Description": "Camp mug", "UnitPrice": 4},
    "POST": {"title": "Postage", "price": 18},
    "<script>": {"title": MARKUP, MARKUP: MARKUP},
}
VISITS = [(["t1", "s1"], 9), (["t1", "l1"], 3), (["s1", "l1", "POST"], 6), (["m1", "<script>"], 1)]


def stock(server):
    events = [{"type": "item", "item": item, "attributes": about} for item, about in GOODS.items()]
    for kind, (items, times) in enumerate(VISITS):
        for n in range(times):
            events += clicks(f"camper {kind}.{n}", *items)
    assert call(server.wait_ready(), "/v1/events", events, FULL)[0] == 202
    return server


def open_console(page, server, place="", key=FULL):
    page.goto(f"http://127.0.0.1:{server.port}/#/{place}")
    page.fill("#key", key)
    page.press("#key", "Enter")


def enter(box, text):
    box.fill(text)
    box.press("Enter")
