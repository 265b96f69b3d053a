"""The tour that `rulestream demo` prints."""

import time
from collections import Counter
from itertools import islice

import msgspec
from rich.console import Console
from rich.table import Table

from rulestream.answers import Answer, Because
from rulestream.runtime.kernels import warm_up
from rulestream.runtime.local import LocalRuntime
from rulestream.settings import Settings
from rulestream_service.demo.shop import Event, Shop

EVENTS, BATCH = 30_000, 250
NEW_PRODUCT, NEW_PRODUCT_SHOPPERS = "Alpine solar charger", 60

WORDS = {
    "sequence": "{support} sessions went on to it from {body} ({confidence:.0%})",
    "session": "{support} sessions had it with {body} ({confidence:.0%})",
    "families": "{support} sessions had it with {body} ({confidence:.0%})",
    "second_hop": "it goes with {body}, which suits this visit ({support} sessions)",
    "likes": "{support} people who like {body} like it too",
    "similar": "it is like {body}",
    "trending": "trending ({support} sessions)",
    "new": "new in the shop",
}


def _in_words(because: Because | None) -> str:
    if because is None:
        return ""
    words = WORDS.get(because.source, "{source}: {support} sessions with {body} ({confidence:.0%})")
    return words.format(**msgspec.structs.asdict(because) | {"body": " and ".join(because.body)})


class Tour:
    def __init__(self, settings: Settings, seed: int) -> None:
        self._console = Console(highlight=False)
        self._runtime, self._shop = LocalRuntime(settings), Shop(seed)
        self._now = 1_800_000_000.0
        self._decode = msgspec.json.Decoder(Answer).decode

    def run(self) -> None:
        self._console.print(
            "[bold]Rulestream demo.[/] The shop and all its traffic are generated; no broker is used."
        )
        warm_up(self._console.print)
        self._learn()
        self._follow_a_visitor()
        self._launch_a_product()
        self._console.print("\nNext: [bold]rulestream demo --serve[/] shows this live, on a page.")

    def _send(self, *events: Event) -> list[Answer]:
        self._now += 1
        out = self._runtime.feed(map(msgspec.json.encode, events), self._now)
        return [self._decode(answer) for _, answer in out.answers]

    def _show(self, title: str, answer: Answer, most: int = 5) -> None:
        table = Table("", "Product", "Score", "Because", box=None, header_style="dim")
        for rank, entry in enumerate(answer.items[:most], 1):
            style = "bold green" if entry.item == NEW_PRODUCT else None
            table.add_row(str(rank), entry.item, f"{entry.score:.2f}", _in_words(entry.because), style=style)
        self._console.print(f"\n{title}", table)

    def _learn(self) -> None:
        self._console.rule("1. Starting from the catalogue, and learning from clicks")
        self._send(*self._shop.catalogue())
        events = list(islice(self._shop.events(), EVENTS))
        tally: Counter[tuple[str, str]] = Counter()
        answers, seconds = 0, 0.0
        for start in range(0, EVENTS, BATCH):
            values = [msgspec.json.encode(event) for event in events[start : start + BATCH]]
            began = time.perf_counter()
            self._now += 5
            out = self._runtime.feed(values, self._now)
            seconds += time.perf_counter() - began
            answers += len(out.answers)
            tally += out.tally
            if start + BATCH in (500, 2000, 10_000, EVENTS):
                hits = sum(count for (metric, _), count in tally.items() if metric == "hits")
                rate = hits / max(tally["predictions", ""], 1)
                self._console.print(
                    f"up to event {start + BATCH:>6,}: the next click was in the list {rate:4.0%} of the time"
                )
                tally.clear()
        self._console.print(
            f"Measured here: {answers / seconds:,.0f} events learned from and answered a second."
        )

    def _follow_a_visitor(self) -> None:
        self._console.rule("2. One visitor's list follows their clicks")
        for item in ("Alpine tent", "Alpine stove", "Nordic espresso maker"):
            self._show(
                f"They click [bold]{item}[/]:", self._send({"type": "click", "user": "you", "item": item})[-1]
            )

    def _launch_a_product(self) -> None:
        self._console.rule("3. A new product is picked up")
        request = {"type": "request", "items": ["Summit lantern"]}
        self._show("The list for [bold]Summit lantern[/]:", self._send(request)[-1])
        for shopper in range(1, NEW_PRODUCT_SHOPPERS + 1):
            for item in ("Summit lantern", NEW_PRODUCT):
                self._send({"type": "click", "user": f"early-{shopper}", "item": item})
            answer = self._send(request)[-1]
            if any(entry.item == NEW_PRODUCT for entry in answer.items[:5]):
                break
        self._show(f"After {shopper} shoppers went on from it to the new [bold]{NEW_PRODUCT}[/]:", answer)
