"""The calls that a web server makes."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, Self

import msgspec

from rulestream.answers import Answer, Related
from rulestream.client import calls
from rulestream.client.carriers import Carrier, by_http, by_kafka
from rulestream.client.following import Answers
from rulestream.client.http import Asker, Server
from rulestream.client.reporting import Id, Reporting
from rulestream.client.sending import CLOSE_SECONDS, Sender
from rulestream.events import LATEST_TIME, Event, EventDecoder, record_key
from rulestream.runtime.kafka.settings import KafkaSettings
from rulestream.settings import SettingError, Settings

_encode = msgspec.json.Encoder().encode


class Client(Reporting):
    """Make one for the whole program. Threads, coroutines and forked children may all use it.

    Lists come from `url`. Events go to `kafka` or, if only `url` is given, there too. They wait in memory,
    up to `buffer_mb`, until they are stored. One that must be given up is counted in `dropped`, logged,
    and passed as JSON to `on_drop`.
    """

    def __init__(
        self,
        kafka: KafkaSettings | str | None = None,
        *,
        url: str | None = None,
        key: str | None = None,
        timeout: float = 0.25,
        buffer_mb: float = 32,
        on_drop: Callable[[bytes], object] | None = None,
    ) -> None:
        if isinstance(kafka, str) and kafka.startswith(("http://", "https://")):
            raise SettingError(f"{kafka} is no Kafka broker: write Client(url=...)")
        if url is not None and not url.startswith(("http://", "https://")):
            raise SettingError(f"`url` must start with http:// or https://, and {url!r} does not")
        self.kafka = KafkaSettings(broker=kafka) if isinstance(kafka, str) else kafka or KafkaSettings()
        self.timeout = timeout
        self._server = Server(url.rstrip("/"), key) if url else None
        carrier: Carrier = partial(by_kafka, self.kafka)
        destination = f"the topic {self.kafka.topic('events')}"
        if self._server and kafka is None:
            carrier = partial(by_http, self._server)
            destination = "the server"
        self._new_sender = partial(Sender, carrier, destination, int(buffer_mb * 2**20), on_drop)
        # Only the workers know the scale, and which ids are placeholders.
        self._check = EventDecoder(Settings(max_rating=1e6, placeholder_ids=())).decode
        # By process id. A child leaves its parent's untouched: those events and sockets are not its own.
        self._senders: dict[int, Sender] = {}
        self._askers: dict[int, Asker] = {}

    @property
    def _sender(self) -> Sender:
        return self._senders.get(os.getpid()) or self._senders.setdefault(os.getpid(), self._new_sender())

    @property
    def _asker(self) -> Asker:
        if self._server is None:
            raise SettingError("lists come over HTTP: write Client(..., url='http://127.0.0.1:8080')")
        return self._askers.get(os.getpid()) or self._askers.setdefault(os.getpid(), Asker(self._server))

    def _stamped(self, event: Event | Mapping[str, Any]) -> Event:
        """Give it an id and a time if it lacks them, so that a retry counts once and a delay is harmless."""
        checked = self._check(calls.as_json(event))
        checked.id = checked.id or os.urandom(12).hex()
        if checked.time is None:
            checked.time = time.time()
        if isinstance(checked.expires, float):  # in seconds, the year 9999 would pass for milliseconds
            checked.expires = min(checked.expires, LATEST_TIME)
        return checked

    def send(self, event: Event | Mapping[str, Any]) -> str:
        """Queue an event and return its id at once. Raise BadEventError if it would be refused."""
        stamped = self._stamped(event)
        self._sender.add(record_key(stamped), _encode(stamped))
        return stamped.id or ""

    # Each of these returns within `timeout` seconds: if need be with an empty list, marked `degraded`.

    def recommend(self, *, timeout: float | None = None, **fields: Any) -> Answer:
        """Return the list for a request with these fields."""
        return self._asker.ask(calls.recommend(fields, timeout or self.timeout))

    async def arecommend(self, *, timeout: float | None = None, **fields: Any) -> Answer:
        return await self._asker.aask(calls.recommend(fields, timeout or self.timeout))

    def shelves(
        self, requests: Sequence[Mapping[str, Any]], *, timeout: float | None = None, **shared: Any
    ) -> list[Answer]:
        """Return the lists of one page, with no item twice. The keywords hold for every request."""
        return self._asker.ask(calls.shelves(requests, shared, timeout or self.timeout))

    async def ashelves(
        self, requests: Sequence[Mapping[str, Any]], *, timeout: float | None = None, **shared: Any
    ) -> list[Answer]:
        return await self._asker.aask(calls.shelves(requests, shared, timeout or self.timeout))

    def related(self, item: Id, *, timeout: float | None = None, **fields: Any) -> Related:
        """Return the items that go with one. It takes `top`, `kind` and `where`."""
        return self._asker.ask(calls.related(item, fields, timeout or self.timeout))

    async def arelated(self, item: Id, *, timeout: float | None = None, **fields: Any) -> Related:
        return await self._asker.aask(calls.related(item, fields, timeout or self.timeout))

    def answer(self, event: Event | Mapping[str, Any], *, timeout: float | None = None) -> Answer:
        """Store an event, and return its list."""
        return self._asker.ask(calls.answer(self._stamped(event), self.send, timeout or self.timeout))

    async def aanswer(self, event: Event | Mapping[str, Any], *, timeout: float | None = None) -> Answer:
        return await self._asker.aask(calls.answer(self._stamped(event), self.send, timeout or self.timeout))

    def follow(self, *, from_start: bool = False) -> Answers:
        """Return the recommendations topic, to be opened by `with` or `async with`."""
        # aiokafka logs every retry, and at its own pace it would flood the site's log in an outage.
        return Answers(self.kafka, self.kafka.connection() | {"retry_backoff_ms": 1000}, from_start)

    @property
    def pending(self) -> int:
        """This process's events that have not yet been acknowledged."""
        return self._sender.pending

    @property
    def dropped(self) -> int:
        """This process's events that were given up."""
        return self._sender.dropped

    @property
    def failed(self) -> int:
        """This process's calls that got an empty list, as the server failed or was late."""
        return self._asker.failed

    def flush(self, timeout: float = CLOSE_SECONDS) -> bool:
        """Wait until no event is pending, and say whether that came about in time."""
        return self._sender.flush(timeout)

    def close(self, timeout: float = CLOSE_SECONDS) -> None:
        """Flush, drop what is left, and disconnect. It happens by itself when the process exits."""
        self._sender.close(timeout)
        if self._server:
            self._asker.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
