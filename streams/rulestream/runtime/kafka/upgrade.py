"""Keeps a worker out of a group that an earlier release still runs.

That release would stop at the first record in a later format. So until its last worker has left, with a
checkpoint, those of this release write nothing but events: they answer over HTTP, and pass their probes.
"""

import asyncio
import logging
import re
from collections.abc import AsyncIterator
from typing import NamedTuple

from aiokafka import errors
from aiokafka.admin import AIOKafkaAdminClient

from rulestream.formats import FORMATS
from rulestream.runtime.kafka.private_faust import urls_in_assignment
from rulestream.runtime.kafka.settings import KafkaSettings
from rulestream.runtime.kafka.topics import admin_client
from rulestream.runtime.kafka.waiting import GROUP_COORDINATOR, Wait

CLIENT_ID = f"rulestream-formats-{FORMATS}"
POLL_SECONDS = 0.25

log = logging.getLogger(__name__)


class GroupMember(NamedTuple):
    formats: int
    assignment: bytes  # empty during a rebalance


async def earlier_owners(kafka: KafkaSettings) -> AsyncIterator[dict[int, str]]:
    """While an earlier release has the group to itself, yield its workers' URLs by partition."""
    async with admin_client(kafka) as admin:
        members = await group_members(admin, kafka)
        if not _all_earlier(members):
            return
        log.info("an earlier release runs this group; this worker joins it when they have all stopped")
        with Wait("the earlier release's workers to stop"):
            while _all_earlier(members):
                if members[0].assignment:
                    yield urls_in_assignment(members[0].assignment, kafka.topic("visit"))
                await asyncio.sleep(POLL_SECONDS)
                members = await group_members(admin, kafka)


def _all_earlier(members: list[GroupMember]) -> bool:
    return bool(members) and all(member.formats < FORMATS for member in members)


async def group_members(admin: AIOKafkaAdminClient, kafka: KafkaSettings) -> list[GroupMember]:
    with Wait(GROUP_COORDINATOR):
        while True:
            try:
                (response,) = await admin.describe_consumer_groups([kafka.topic_prefix])
                code, _name, _state, _kind, _protocol, members, *_ = response.groups[0]
                if code:
                    raise errors.for_code(code)(kafka.topic_prefix)
                return [GroupMember(_formats(client), assignment) for _, client, _, _, assignment in members]
            except errors.KafkaError as error:
                if not error.retriable:
                    raise
            await asyncio.sleep(POLL_SECONDS)


def _formats(client_id: str) -> int:
    named = re.fullmatch(r"rulestream-formats-(\d+)", client_id)
    return int(named[1]) if named else 1
