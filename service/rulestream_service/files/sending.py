"""Sends a history to a deployment in rounds, leaving out what was sent before."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import AbstractAsyncContextManager

import msgspec

from rulestream.events import LATEST_TIME, BadEventError, EventDecoder
from rulestream_service.files.destinations import Destination, Message
from rulestream_service.files.ledger import Ledger

ROUND_EVENTS = 5000  # when no rate is set
ROUND_BYTES = 500_000  # with its keys, origins and note, a round fits the API's default limit on a body
PACING_SECONDS = 0.01


def messages(ledger: Ledger, backfill: bool) -> Iterator[tuple[int, Message]]:
    """Yield what the ledger lacks, with each row's number in the history."""
    history = ledger.history
    decode = EventDecoder(history.settings).decode
    for row, sent in zip(history.rows("Sending"), ledger.sent, strict=True):
        if sent:
            continue
        try:
            event = decode(row.value)
        except BadEventError as error:
            history.refuse([(row, error)])
            continue
        key, origin = ledger.address(row.offset, event)
        if event.time is None:
            event.time = row.timestamp / 1000
        if isinstance(event.expires, float):
            event.expires = min(event.expires, LATEST_TIME)  # or the year 9999 would pass for milliseconds
        if backfill:
            event.respond = False
        if not (backfill and event.type == "request"):
            yield row.offset, Message(key, msgspec.json.encode(event), origin)


def _rounds(ledger: Ledger, backfill: bool, most: int) -> Iterator[dict[int, Message]]:
    some: dict[int, Message] = {}
    size = 0
    for number, message in messages(ledger, backfill):
        some[number] = message
        size += len(message.value) + len(message.key or b"")
        if len(some) == most or size > ROUND_BYTES:
            yield some
            some, size = {}, 0
    if some:
        yield some


async def send_new(
    reaching: AbstractAsyncContextManager[Destination], ledger: Ledger, backfill: bool, rate: float | None
) -> int:
    """Send the new events, at most `rate` a second, and return their number once all are acknowledged."""
    most = min(max(1, int(rate * PACING_SECONDS)), ROUND_EVENTS) if rate else ROUND_EVENTS
    arrived: list[int] = []
    sent, due = 0, 0.0
    async with reaching as destination:
        await ledger.look_up(destination.notes())
        for some in _rounds(ledger, backfill, most):
            if rate:
                await asyncio.sleep(due - time.monotonic())
                due = max(due, time.monotonic() - PACING_SECONDS) + most / rate  # no burst after a stall
            await destination.deliver(ledger.note(arrived, leaving=list(some)), list(some.values()))
            arrived = list(some)
            sent += len(some)
        if sent:
            await destination.deliver(ledger.note(arrived, leaving=[]), [])
    return sent
