"""Running slow fits off the event loop."""

import asyncio
import logging
from collections.abc import Callable

from rulestream.formats import Record

log = logging.getLogger(__name__)


class Jobs:
    """They run one at a time and in order, or an older fit could end last and replace a newer one."""

    def __init__(self, publish: Callable[[list[Record]], None]) -> None:
        self._publish = publish
        self._turn = asyncio.Lock()

    async def run(self, job: Callable[[], list[Record]]) -> None:
        try:
            async with self._turn:
                records = await asyncio.to_thread(job)
        except Exception:
            log.exception("a background job failed; the model keeps its last result")
        else:
            self._publish(records)
