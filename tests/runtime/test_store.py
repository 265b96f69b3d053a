"""A write-ahead log that has lost acknowledged writes is refused, and a torn last write is not."""

import random
import shutil
from contextlib import closing

import pytest

from rulestream.runtime.store import Store, StoreError

WRITES = 20


@pytest.fixture
def killed(tmp_path):
    """The folder as kill -9 leaves it, with every write in the log alone."""
    with closing(Store(tmp_path / "live")) as store:
        for n in range(WRITES):
            store.write({b"t": [(bytes([n]), random.Random(n).randbytes(1000))]})
            store.sync()
        return shutil.copytree(tmp_path / "live", tmp_path / "killed")


def log_of(folder):
    (log,) = folder.glob("*.log")
    return log


def flip(log, at):
    data = bytearray(log.read_bytes())
    data[at] ^= 1
    log.write_bytes(data)


def cut(log, count):
    log.write_bytes(log.read_bytes()[:-count])


def rows_in(folder):
    with closing(Store(folder)) as store:
        return len(list(store.rows(b"t")))


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if not path.name.startswith("LOG")}


DAMAGE = {
    "a bit flipped in the middle": lambda log: flip(log, 10_000),
    "a bit flipped in the last write": lambda log: flip(log, -10),
    "cut in half": lambda log: cut(log, 10_000),
    "missing": lambda log: log.unlink(),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_log_that_lost_acknowledged_writes_is_refused_and_kept(killed, damage):
    DAMAGE[damage](log_of(killed))
    before = files(killed)
    for _ in range(2):
        with pytest.raises(StoreError, match="write-ahead log is damaged or missing"):
            Store(killed)
    assert files(killed) == before
    (killed / "ACKNOWLEDGED").write_bytes(b"")
    assert rows_in(killed) < WRITES


def test_damage_is_found_in_a_folder_of_the_first_release_too(killed):
    (killed / "ACKNOWLEDGED").unlink()
    flip(log_of(killed), 10_000)
    with pytest.raises(StoreError, match="write-ahead log is damaged"):
        Store(killed)


def test_a_torn_last_write_recovers_by_itself(killed, caplog):
    cut(log_of(killed), 100)
    assert rows_in(killed) == rows_in(killed) == WRITES - 1
    assert caplog.text.count("was torn") == 1


def test_rubbish_after_the_last_acknowledged_write_is_no_loss(killed):
    log = log_of(killed)
    log.write_bytes(log.read_bytes() + log.read_bytes()[1:3000])
    assert rows_in(killed) == WRITES
