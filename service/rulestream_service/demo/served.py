"""`serve` with the generated shop's visitors on it."""

import asyncio
from contextlib import suppress
from pathlib import Path

import msgspec

from rulestream.runtime.durable import DurableRuntime
from rulestream.runtime.store import StoreError
from rulestream.settings import Settings
from rulestream_service.demo.shop import Shop
from rulestream_service.demo.traffic import STEP, paced


class ServedShop(DurableRuntime):
    def __init__(self, settings: Settings, folder: Path, shop: Shop, rate: float) -> None:
        super().__init__(settings, folder)
        self._traffic = paced(shop, rate)

    async def run(self) -> None:
        visitors = asyncio.create_task(self._visit())
        try:
            await super().run()
        finally:
            visitors.cancel()

    async def _visit(self) -> None:
        with suppress(StoreError):  # `run` reports it
            while not self._stopping:
                await asyncio.sleep(STEP)
                if self.ready:
                    await self.publish((None, msgspec.json.encode(event)) for event in next(self._traffic))
