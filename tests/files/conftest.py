import gzip

import msgspec
import pytest

from rulestream.events import BadEventError, EventDecoder
from rulestream.settings import Settings
from rulestream_service.files.history import read_history
from rulestream_service.files.settings import FileSettings


@pytest.fixture
def read(tmp_path, monkeypatch):
    """Return the clean events of files with these contents, which are named 1, 2 and so on."""
    monkeypatch.chdir(tmp_path)

    def read(*contents, field=None, zipped=False, **reading):
        paths = [(tmp_path / str(n + 1)).relative_to(tmp_path) for n in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            data = content.encode() if isinstance(content, str) else content
            path.write_bytes(gzip.compress(data) if zipped else data)
        events = []
        with read_history(paths, Settings(field=field or {}), FileSettings(**reading)) as history:
            for row in history.rows(""):
                try:
                    event = msgspec.to_builtins(EventDecoder(history.settings).decode(row.value))
                    events.append({"time": row.timestamp / 1000} | event)
                except BadEventError as error:
                    history.refuse([(row, error)])
        return events

    return read
