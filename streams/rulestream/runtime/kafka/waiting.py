"""Makes a wait on Kafka say what it waits for. aiokafka retries most things for ever, and in silence."""

import asyncio
import logging
import time
from collections.abc import Iterable
from typing import Self

from aiokafka import TopicPartition

FIRST_SECONDS = 5.0
LONGEST_SILENCE = 60.0

TRANSACTION_COORDINATOR = (
    "Kafka's transaction coordinator. On fewer than three brokers it starts only with a lower "
    "transaction.state.log.replication.factor and transaction.state.log.min.isr"
)
GROUP_COORDINATOR = (
    "Kafka's group coordinator. On fewer than three brokers it starts only with a lower "
    "offsets.topic.replication.factor"
)

log = logging.getLogger(__name__)

_overdue: set["Wait"] = set()


class Wait:
    """Starts when it is made, and logs from time to time until it ends. Most are used with `with`."""

    def __init__(self, what: str) -> None:
        self.what = what
        self._began = time.monotonic()
        self._timer = asyncio.get_running_loop().call_later(FIRST_SECONDS, self._log)

    def _log(self) -> None:
        waited = time.monotonic() - self._began
        log.warning("waiting for %s (%d s so far)", self.what, round(waited))
        _overdue.add(self)
        self._timer = asyncio.get_running_loop().call_later(min(waited, LONGEST_SILENCE), self._log)

    def end(self) -> None:
        self._timer.cancel()
        _overdue.discard(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.end()


def is_overdue(what: str) -> bool:
    return any(wait.what == what for wait in _overdue)


def names_of(tps: Iterable[TopicPartition]) -> str:
    return ", ".join(sorted({tp.topic for tp in tps}))
