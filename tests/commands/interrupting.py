from contextlib import contextmanager
from itertools import islice
from unittest.mock import patch

from rulestream_service.files import sending


@contextmanager
def interrupted_after(count):
    """Press Ctrl-C in `send`, once it has taken so many events from its files."""
    whole = sending.messages

    def cut_short(*arguments):
        yield from islice(whole(*arguments), count)
        raise KeyboardInterrupt

    with patch.object(sending, "messages", cut_short):
        yield
