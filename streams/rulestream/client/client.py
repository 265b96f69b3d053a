"""The calls that a web server makes."""

import os
import time
from collections.abc import Callable, Mapping
from typing import Any, Self

import msgspec

from rulestream.client.following import Answers
from rulestream.client.sending import CLOSE_SECONDS, Sender
from rulestream.events import LATEST_TIME, BadEventError, Event, EventDecoder, record_key
from rulestream.runtime.kafka.settings import KafkaSettings
from rulestream.settings import Settings

_encode = msgspec.json.Encoder().encode


class Client:
    """Make one for the whole program. Threads, coroutines and forked children may all use it.

    Events wait in memory, up to `buffer_mb`, until Kafka has them. One that must be given up is
    counted in `dropped`, logged, and passed as JSON to `on_drop`.
    """

    def __init__(
        self,
        kafka: KafkaSettings | str = "127.0.0.1:9092",
        *,
        buffer_mb: float = 32,
        on_drop: Callable[[bytes], object] | None = None,
    ) -> None:
        self.kafka = KafkaSettings(broker=kafka) if isinstance(kafka, str) else kafka
        # aiokafka logs every retry, and at its own pace it would flood the site's log in an outage.
        self._connection = self.kafka.connection() | {"retry_backoff_ms": 1000}
        self._buffer_bytes, self._on_drop = int(buffer_mb * 2**20), on_drop
        # Only the workers know the scale, and which ids are placeholders.
        self._check = EventDecoder(Settings(max_rating=1e6, placeholder_ids=())).decode
        # By process id. A child leaves its parent's untouched: those events and sockets are not its own.
        self._senders: dict[int, Sender] = {}

    @property
    def _sender(self) -> Sender:
        return self._senders.get(os.getpid()) or self._senders.setdefault(
            os.getpid(),
            Sender(self.kafka, self._buffer_bytes, self._on_drop),
        )

    def send(self, event: Event | Mapping[str, Any]) -> str:
        """Queue an event and return its id at once. Raise BadEventError if it would be refused.

        It is given an id and a time if it has none, so that a retry counts once and a delay changes nothing.
        """
        try:
            checked = self._check(_encode(event))
        except (TypeError, UnicodeError, RecursionError) as error:
            raise BadEventError("bad_type", str(error)) from None
        identity = checked.id = checked.id or os.urandom(12).hex()
        if checked.time is None:
            checked.time = time.time()
        if isinstance(checked.expires, float):  # in seconds, the year 9999 would pass for milliseconds
            checked.expires = min(checked.expires, LATEST_TIME)
        self._sender.add(record_key(checked), _encode(checked))
        return identity

    def click(
        self,
        item: str | int,
        *,
        user: str | int | None = None,
        session: str | None = None,
        action: str | None = None,
    ) -> str:
        return self.send({"type": "click", "item": item, "user": user, "session": session, "action": action})

    def rate(self, item: str | int, rating: float, *, user: str | int) -> str:
        return self.send({"type": "rating", "item": item, "rating": rating, "user": user})

    def follow(self, *, from_start: bool = False) -> Answers:
        """Return the recommendations topic, to be opened by `with` or `async with`."""
        return Answers(self.kafka, self._connection, from_start)

    @property
    def pending(self) -> int:
        """This process's events that Kafka has not yet acknowledged."""
        return self._sender.pending

    @property
    def dropped(self) -> int:
        """This process's events that were given up."""
        return self._sender.dropped

    def flush(self, timeout: float = CLOSE_SECONDS) -> bool:
        """Wait until no event is pending, and say whether that came about in time."""
        return self._sender.flush(timeout)

    def close(self, timeout: float = CLOSE_SECONDS) -> None:
        """Flush, drop what is left, and disconnect. It happens by itself when the process exits."""
        self._sender.close(timeout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
