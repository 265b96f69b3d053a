"""The limit on posts that have been read but not yet stored."""

from collections.abc import Iterator
from contextlib import contextmanager

from rulestream_service.web.http.messages import ApiError

MOST_BYTES = 8 << 20
SMALLEST = 1024  # a post counts as at least this, so that their number is bounded too


class WaitingPosts:
    def __init__(self) -> None:
        self._bytes = 0

    @contextmanager
    def holding(self, body: bytes) -> Iterator[None]:
        """Count a post as waiting, or refuse it. One that waits alone may have any size."""
        size = max(len(body), SMALLEST)
        if self._bytes and self._bytes + size > MOST_BYTES:
            message = f"{MOST_BYTES >> 20} MiB of posts are waiting to be stored: post this again later"
            raise ApiError(429, "busy", message, Retry_After="1")
        self._bytes += size
        try:
            yield
        finally:
            self._bytes -= size
