"""Asking every worker, or the one that owns a key. Under `serve` there is one worker, and it is us."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, Generic, NamedTuple, TypeVar

import aiohttp
import msgspec

from rulestream.formats import partition_of
from rulestream_service.web.access import Key
from rulestream_service.web.api import Api
from rulestream_service.web.http.messages import ApiError, Reply, Request, reply
from rulestream_service.web.route import Route

Asked = TypeVar("Asked")
Told = TypeVar("Told")


class _Share(msgspec.Struct):
    """One worker's answer, and the partitions that it speaks for."""

    partitions: list[int]
    answer: Any


class Gathered(NamedTuple, Generic[Told]):
    answers: dict[str | None, Told]  # by worker's URL; ours is under None
    silent: list[str]  # workers that failed or were late
    complete: bool  # whether the answers speak for every partition, once


class Question(Generic[Asked, Told]):
    """Something that each worker answers from its own partitions. List its `route` with the others.

    `asked` and `told` are the types of the answering function's argument and result, which travel as JSON.
    """

    def __init__(
        self,
        name: str,
        answer: Callable[[Api, Asked], Awaitable[Told]],
        asked: Any,
        told: Any,
        key: Key = Key.READ,
        seconds: float | None = 2.0,
    ) -> None:
        self._answer = answer
        self._asked = asked
        self._told = told
        self._seconds = seconds
        self.route = Route("POST", f"/internal/{name}", self._reply_to_peer, key=key)

    async def ask_all(self, api: Api, asked: Asked) -> Gathered[Told]:
        partitions = range(api.node.engine.partitions)
        urls = [None, *sorted({url for partition in partitions if (url := api.node.owner_url(partition))})]
        replies = await asyncio.gather(*(self._ask(api, url, asked) for url in urls))
        shares = {url: share for url, share in zip(urls, replies, strict=True) if share}
        covered = sorted(partition for share in shares.values() for partition in share.partitions)
        return Gathered(
            answers={url: share.answer for url, share in shares.items()},
            silent=[url for url in urls if url and url not in shares],
            complete=covered == list(partitions),
        )

    async def ask_owner(self, api: Api, key: int, asked: Asked) -> Told:
        """Ask the owner of a visitor's or an item's hashed key. If it cannot say, the reply is a 503."""
        partition = partition_of(key, api.node.engine.partitions)
        url = None if partition in api.node.engine.visits else api.node.owner_url(partition)
        share = await self._ask(api, url, asked)
        if share is None or partition not in share.partitions:
            raise ApiError(503, "unavailable", "the worker that holds this cannot be reached; try again")
        return share.answer

    async def _ask(self, api: Api, url: str | None, asked: Asked) -> _Share | None:
        if url is None:
            return _Share(list(api.node.engine.visits), await self._answer(api, asked))
        key = api.settings.api_key if self.route.key is Key.FULL else None
        try:
            async with (
                asyncio.timeout(self._seconds),
                api.session.post(
                    url.rstrip("/") + self.route.path,
                    data=msgspec.json.encode(asked),
                    headers={"Authorization": f"Bearer {key}"} if key else None,
                    allow_redirects=False,
                ) as response,
            ):
                parts = msgspec.json.decode(await response.read(), type=dict[str, msgspec.Raw])
            partitions = msgspec.json.decode(parts["partitions"], type=list[int])
            return _Share(partitions, msgspec.json.decode(parts["answer"], type=self._told))
        except (aiohttp.ClientError, OSError, ValueError, KeyError):  # a problem's body has neither part
            return None

    async def _reply_to_peer(self, api: Api, request: Request) -> Reply:
        try:
            asked = msgspec.json.decode(request.body, type=self._asked)
        except ValueError as error:
            raise ApiError(400, "bad_type", str(error)[:300]) from None
        return reply(await self._ask(api, None, asked))
