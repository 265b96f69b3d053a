"""From one `serve` to another."""

import asyncio
import time
from unittest.mock import patch

import pytest

from rulestream.formats import visitor_key
from rulestream.runtime.backup.of_folder import open_folder
from rulestream.runtime.backup.resharding import Resharder
from rulestream.runtime.folder import load
from rulestream.runtime.kafka.tables import lock_folder
from rulestream.runtime.local import LocalRuntime
from rulestream.runtime.store import StoreError
from rulestream.settings import SettingError, Settings
from tests.backup.commands import counts_in, lists_of, run
from tests.golden import state
from tests.runtime.serving import running
from tests.servers import clicks

REQUESTS = [{"user": f"user {n}", "include_seen": True} for n in range(30)] + [{"placement": "home"}]
NEWS = [
    {"type": "placement", "placement": "home", "variants": {"few": {"share": 100, "top": 2}}},
    {"type": "request", "user": "user 1", "placement": "home"},
    {"type": "rule", "item": "tea 1", "items": ["tea 2"], "available": False},
    {"type": "click", "user": "user 1", "item": "tea 3", "order": "o1", "value": 9.5},
]


def contents(engine):
    """Every row that is not about this process's own logs, without its stamp."""
    stages = {"visit": engine.visits[0], "count": engine.counts[0]}
    tables = [(name, table) for name, stage in stages.items() for table in stage.tables]
    return {(name, t.kind): {key: t.get(key) for key in t} for name, t in tables if t.kind not in b"#m"}


@pytest.fixture(scope="module")
def backed_up(tmp_path_factory):
    """The release's folder with some news, backed up while it is served."""
    folder = tmp_path_factory.mktemp("backup")

    async def scenario():
        async with running(state.unpack_serve(folder / "old"), Settings(max_session=77)) as post:
            await post(NEWS)
            await asyncio.sleep(2.5)  # for the weights and the fits to be published
            await post([])
            await asyncio.to_thread(run, "backup", "--data-dir", folder / "old", folder / "file")
            # Scores depend slightly on the order in which ratings were read, so take those of a restart.
            load(restarted := LocalRuntime(Settings()), open_folder(folder / "old"))
            now = time.time()
            return folder, now, lists_of(restarted.engine, REQUESTS, now), contents(post.runtime.engine)

    return asyncio.run(scenario())


def test_a_restored_server_holds_and_lists_the_same_and_learns_on(backed_up, tmp_path):
    folder, now, lists, held = backed_up
    assert (folder / "file").stat().st_mode & 0o077 == 0
    run("restore", folder / "file", "--data-dir", tmp_path)

    async def first_start():
        async with running(tmp_path / "serve") as post:
            engine = post.runtime.engine
            assert engine.settings.max_session == 77
            assert lists_of(engine, REQUESTS, now) == lists
            assert contents(engine) == held
            assert counts_in(tmp_path) == counts_in(folder / "old")

    async def second_start():
        async with running(tmp_path / "serve") as post:
            assert lists_of(post.runtime.engine, REQUESTS, now) == lists
            await post(clicks("newcomer", "fresh", "tea 1"))

    asyncio.run(first_start())
    asyncio.run(second_start())
    assert counts_in(tmp_path)["fresh", "tea 1"]["together"] == 1


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (lambda data: data[:-1], "cut short or damaged"),
        (lambda data: data[: len(data) // 2], "cut short or damaged"),
        (lambda data: b"", "cut short or damaged"),
        (lambda data: data[:999] + bytes([data[999] ^ 1]) + data[1000:], "cut short or damaged"),
        (lambda data: b"user,item\n" * 9, "not a Rulestream backup"),
    ],
)
def test_a_damaged_file_is_refused_before_anything_is_written(backed_up, tmp_path, damage, said):
    (tmp_path / "file").write_bytes(damage((backed_up[0] / "file").read_bytes()))
    assert said in run("restore", tmp_path / "file", "--data-dir", tmp_path / "new", fails=True)
    assert not (tmp_path / "new").exists()


def test_a_folder_that_is_not_empty_is_refused(backed_up):
    folder = backed_up[0]
    assert "is not empty" in run("restore", folder / "file", "--data-dir", folder / "old", fails=True)
    assert "is a file" in run("restore", folder / "file", "--data-dir", folder / "file", fails=True)


def test_an_interrupted_restore_is_not_served_and_can_be_run_again(backed_up, tmp_path):
    folder, whole = backed_up[0], Resharder.shares

    def cut_short(*arguments):
        yield next(whole(*arguments))
        raise KeyboardInterrupt

    async def serve():
        async with running(tmp_path / "serve"):
            pass

    with patch.object(Resharder, "shares", cut_short):
        run("restore", folder / "file", "--data-dir", tmp_path, fails=True)
    with pytest.raises(StoreError, match="has not finished"):
        asyncio.run(serve())
    run("restore", folder / "file", "--data-dir", tmp_path)
    assert counts_in(tmp_path) == counts_in(folder / "old")


def test_users_forgotten_since_are_forgotten_again_from_a_later_backup(backed_up, tmp_path):
    async def raters(data_dir, *events):
        async with running(data_dir / "serve") as post:
            await post(events)
            table = post.runtime.engine.visits[0].state.ratings.table
            return {n for n in range(60) if visitor_key(f"user {n}", None) in table}

    earlier, later = backed_up[0] / "file", tmp_path / "later"
    run("restore", earlier, "--data-dir", tmp_path / "first")
    left = asyncio.run(raters(tmp_path / "first", {"type": "forget", "user": "user 1"}))
    run("backup", "--data-dir", tmp_path / "first", later)
    run("restore", earlier, "--data-dir", tmp_path / "second", "--forget-from", later)
    assert asyncio.run(raters(tmp_path / "second")) == left
    assert 1 not in left and 2 in left


def test_a_failed_backup_leaves_the_last_one(tmp_path):
    (tmp_path / "file").write_text("last night's")
    assert "holds no state" in run("backup", "--data-dir", tmp_path, tmp_path / "file", fails=True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["last night's"]


def test_a_worker_refuses_the_folder_of_serve(backed_up):
    with pytest.raises(SettingError, match="rulestream backup"), lock_folder(backed_up[0] / "old"):
        pass
