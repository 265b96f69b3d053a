import asyncio
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from http.client import HTTPException
from itertools import count

import pytest

from rulestream.runtime.store import Store, StoreError
from tests.runtime.serving import running
from tests.servers import Server, call, clicks, items_of, support
from tests.workers import RULESTREAM, until


def test_every_accepted_event_counts_once_after_kill_9(tmp_path):
    sent, accepted, numbers = [], [], count()

    def post_until_it_dies():
        while True:
            sent.append(user := f"u{next(numbers)}")
            try:
                assert call(server, "/v1/events", clicks(user, "tea", "cup"))[0] == 202
            except (OSError, HTTPException):
                return
            accepted.append(user)

    with Server(tmp_path / "data") as server, ThreadPoolExecutor(8) as pool:
        facts = [*clicks("ann", "tea"), {"type": "item", "item": "pot", "available": False}]
        call(server.wait_ready(), "/v1/events", facts + clicks("bo", "pot", "saucer"))
        for goal in (100, 200):
            posters = [pool.submit(post_until_it_dies) for _ in range(8)]
            until(lambda: len(accepted) >= goal)  # noqa: B023
            server.kill()
            for poster in posters:
                poster.result()
            server.start().wait_ready()
            assert len(accepted) <= support(server, "tea", "cup") <= len(sent)
        assert items_of(call(server, "/v1/recommend", {"user": "ann"})[1]) == ["cup", "saucer"]
        call(server, "/v1/events", [event for user in sent for event in clicks(user, "tea", "cup")])
        assert support(server, "tea", "cup") == len(sent)
        assert server.stop() == 0


def test_sigterm_ends_it_while_posts_keep_coming(tmp_path):
    numbers = count()

    def post_until_refused():
        with suppress(OSError, HTTPException):
            while call(server, "/v1/events", clicks(f"u{next(numbers)}", *range(50)))[0] == 202:
                pass

    with ThreadPoolExecutor(8) as pool, Server(tmp_path / "data") as server:
        server.wait_ready()
        for _ in range(8):
            pool.submit(post_until_refused)
        until(lambda: support(server, "0", "1") > 20)
        assert server.stop() == 0


def test_more_connections_than_the_shell_allows_files_are_served(tmp_path):
    server = Server(tmp_path / "data", program=["sh", "-c", 'ulimit -Sn 64; exec "$@"', "sh", *RULESTREAM])
    with server, ExitStack() as idle:
        server.wait_ready()
        for _ in range(100):
            idle.enter_context(socket.create_connection(("127.0.0.1", server.port)))
        assert call(server, "/v1/events", clicks("u", "a"))[0] == 202


def test_a_folder_that_is_in_use_is_refused(open_server, tmp_path):
    flags = [f"--data-dir={open_server.folder}", "--port=0", "--metrics-port=0"]
    result = subprocess.run([*RULESTREAM, "serve", *flags], capture_output=True, text=True)
    assert result.returncode == 1
    assert result.stderr.endswith("another process is using it\n")


def test_concurrent_posts_share_a_commit_that_holds_only_what_they_changed(tmp_path, monkeypatch):
    written, write = [], Store.write

    def counting(store, changes):
        written.append(sum(map(len, changes.values())))
        write(store, changes)

    async def scenario():
        async with running(tmp_path) as post:
            await post([event for n in range(1000) for event in clicks(f"u{n}", f"a{n}", f"b{n}")])
            monkeypatch.setattr(Store, "write", counting)
            await asyncio.gather(*(post(clicks(f"new{n}", "a1")) for n in range(20)))

    asyncio.run(scenario())
    assert 20 <= written[0] <= sum(written) < 40


def test_no_post_is_acknowledged_before_the_disk_has_it(tmp_path, monkeypatch):
    syncing, may_finish = threading.Event(), threading.Event()

    def failing_sync(_):
        syncing.set()
        may_finish.wait(10)
        raise StoreError("the disk is full")

    async def scenario():
        with pytest.raises(StoreError, match="the disk is full"):
            async with running(tmp_path) as post:
                monkeypatch.setattr(Store, "sync", failing_sync)
                posting = asyncio.create_task(post(clicks("u", "a")))
                await asyncio.to_thread(syncing.wait, 10)
                assert not posting.done()
                may_finish.set()
        with pytest.raises(StoreError, match="could not be stored"):
            await posting

    asyncio.run(scenario())


def test_a_damaged_file_is_not_taken_for_an_empty_one(tmp_path):
    async def scenario():
        async with running(tmp_path) as post:
            await post(clicks("u", "a", "b"))

    asyncio.run(scenario())
    for file in tmp_path.glob("*.sst"):
        file.write_bytes(bytes(8) + file.read_bytes()[8:])
    with pytest.raises(StoreError, match=r"cannot read .*Corruption"):
        asyncio.run(scenario())


def on_disk(folder):
    with suppress(FileNotFoundError):  # a purge is under way
        return any(b"Qz7-kept-Wx" in file.read_bytes() for file in folder.rglob("*") if file.is_file())


FORGET = {"type": "forget", "user": "Qz7-kept-Wx"}
KEPT = [*clicks("Qz7-kept-Wx", "a", "b"), {"type": "profile", "user": "Qz7-kept-Wx", "attributes": {"a": 1}}]


def test_a_forgotten_user_leaves_the_files_of_a_running_server(open_server):
    call(open_server, "/v1/events", KEPT)
    assert until(lambda: on_disk(open_server.folder))
    call(open_server, "/v1/events", FORGET)
    assert until(lambda: on_disk(open_server.folder) is False, 60)


def test_a_purge_that_is_owed_is_made_at_a_stop_or_else_at_the_next_start(tmp_path, monkeypatch):
    async def scenario(*posts):
        async with running(tmp_path) as post:
            for events in posts:
                await post(events)

    monkeypatch.setattr("rulestream.runtime.durable.PURGE_REST", 1e9)
    asyncio.run(scenario(KEPT))
    with monkeypatch.context() as killed:
        killed.setattr(Store, "purge", lambda _: None)
        asyncio.run(scenario([FORGET]))
    assert on_disk(tmp_path)
    asyncio.run(scenario())
    assert not on_disk(tmp_path)
    asyncio.run(scenario(KEPT))
    assert on_disk(tmp_path)
    asyncio.run(scenario([], [FORGET]))
    assert not on_disk(tmp_path)
