"""The limits on one event, and the error that refuses one."""

MAX_BYTES = 256 * 1024
MAX_DEPTH = 32
MAX_ID_LENGTH = 1024
MAX_BASKET = 2000
MAX_LISTED = 20_000
MAX_ATTRIBUTES = 256
EARLIEST_TIME = -2_208_988_800  # a time before the year 1900 was never set, as with Go's zero time
LATEST_TIME = 2_840_140_800  # a time from the year 2060 on comes from a broken clock


class BadEventError(ValueError):
    """An event is refused. `cause` is one of a few fixed words; the message gives the detail."""

    def __init__(self, cause: str, detail: str) -> None:
        super().__init__(detail)
        self.cause = cause
