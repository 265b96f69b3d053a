"""`serve` with the generated shop's visitors on it."""

import asyncio
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from rulestream.answers import Answer
from rulestream.events import Event
from rulestream.runtime.durable import DurableRuntime
from rulestream.runtime.store import StoreError
from rulestream.settings import Settings
from rulestream_service.demo.experiment import DEFINITION, Shoppers
from rulestream_service.demo.shop import Shop
from rulestream_service.demo.traffic import STEP, paced


class ServedShop(DurableRuntime):
    def __init__(self, settings: Settings, folder: Path, seed: int, rate: float) -> None:
        super().__init__(settings, folder)
        shop = Shop(seed)
        self._traffic = paced(shop, rate)
        self._shoppers = Shoppers(shop, seed, self._ask)

    async def run(self) -> None:
        visitors = asyncio.create_task(self._visit())
        try:
            await super().run()
        finally:
            visitors.cancel()

    async def _visit(self) -> None:
        with suppress(StoreError):  # `run` reports it
            while not self.ready:
                await asyncio.sleep(STEP)
            await self._post([DEFINITION])
            while not self._stopping:
                await self._post(self._shoppers.react(next(self._traffic)))
                await asyncio.sleep(STEP)

    async def _post(self, events: list[dict[str, Any]]) -> None:
        await self.publish((None, msgspec.json.encode(event)) for event in events)

    def _ask(self, requests: list[Event]) -> list[Answer]:
        """Answer and count as the HTTP API does."""
        now = time.time()
        answers = self.engine.answer(requests, now)
        for request, answer in zip(requests, answers, strict=True):
            self.served(request, answer, now)
        return [msgspec.json.decode(answer, type=Answer) for answer in answers]
