"""Logs as JSON Lines on standard error, with nothing of users' in them."""

import logging
import traceback
from datetime import UTC, datetime

import msgspec


class JsonFormatter(logging.Formatter):
    """An exception is logged by its type and its frames: its message may quote an event."""

    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, object] = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        if record.exc_info and (kind := record.exc_info[0]):
            frames = traceback.extract_tb(record.exc_info[2])
            line |= {"error": kind.__name__, "frames": [f"{f.filename}:{f.lineno} {f.name}" for f in frames]}
        return msgspec.json.encode(line).decode()


class Unrepeated(logging.Filter):
    """Lets a library's or the API's message through once in a while: there can be hundreds a second."""

    SECONDS = 10

    def __init__(self) -> None:
        super().__init__()
        self._last: dict[tuple[str, int], float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        place = record.pathname, record.lineno
        if record.created - self._last.get(place, 0) < self.SECONDS:
            return record.name.startswith("rulestream") and record.name != "rulestream.http"
        self._last[place] = record.created
        return True


def log_as_json() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    handler.addFilter(Unrepeated())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("rulestream").setLevel(logging.INFO)
    logging.captureWarnings(True)
