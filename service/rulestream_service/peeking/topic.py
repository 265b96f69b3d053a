"""The latest records of a topic. Reading them joins no group and commits nothing."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from typing import Any

import click
from aiokafka import ConsumerRecord, TopicPartition

from rulestream.events import BadEventError
from rulestream.inputs.detection import SAMPLE, detect
from rulestream.inputs.fetching import without_login
from rulestream.inputs.mapping import Skipped
from rulestream.inputs.names import column_for
from rulestream.inputs.registry import MAGIC, RegistryError
from rulestream.inputs.settings import RegistrySettings
from rulestream.inputs.spec import NATIVE
from rulestream.inputs.translator import Translator, encode
from rulestream.runtime.kafka.reader import Offsets, Reader
from rulestream.runtime.kafka.settings import ClusterError, KafkaSettings
from rulestream.runtime.kafka.topics import admin_client
from rulestream.settings import Settings
from rulestream_service.peeking.showing import Shown, show

GUESSED = ("user", "session", "item", "time", "action", "rating", "order")


def peek_topic(
    topic: str,
    format: str | None,
    wanted: int,
    kafka: KafkaSettings,
    schemas: RegistrySettings,
    settings: Settings,
) -> None:
    records = asyncio.run(_latest(kafka, topic, max(wanted, SAMPLE)))
    if not records:
        raise click.ClickException(f"{topic} holds no records")
    registry = schemas.new_registry()
    if registry:
        try:
            registry.load(registry.lacking(record.value for record in records))
        except RegistryError as error:
            raise click.ClickException(str(error)) from None
    plain = Translator(NATIVE, {}, registry)
    values = [_readable(plain, record.value) for record in records]
    format = format or detect(values[::-1])
    fields = settings.field or (_guess_fields(plain, values) if format == NATIVE else {})
    translator = Translator(format, fields, registry)
    shown = Shown(replace(settings, field=fields), mapped=format != NATIVE)
    for record, value in list(zip(records, values, strict=True))[-wanted:]:
        show(f"{record.partition}/{record.offset}: {(value or b'(no value)').decode(errors='replace')}")
        for outcome in translator.events(record.value):
            if isinstance(outcome, Skipped):
                shown.skipped(outcome.name)
            elif isinstance(outcome, BadEventError):
                shown.refused(str(outcome))
            else:
                shown.event(outcome)
    if any((record.value or b"").startswith(MAGIC) for record in records):
        shown.flags += ["--schema-registry", without_login(schemas.schema_registry or "URL")]
    shown.advise(format, ["worker", "--broker", kafka.broker, "--input", f"{topic}={format}"])


async def _latest(kafka: KafkaSettings, topic: str, wanted: int) -> list[ConsumerRecord]:
    async with admin_client(kafka) as admin:  # asking after all topics can create none
        partitions = {one["topic"]: len(one["partitions"]) for one in await admin.describe_topics()}
    if not partitions.get(topic):
        raise ClusterError(f"Kafka at {kafka.broker} has no topic {topic}, or this user may not see it")
    tps = [TopicPartition(topic, partition) for partition in range(partitions[topic])]
    async with Offsets(kafka) as offsets:
        beginnings, ends = await offsets.beginnings(tps), await offsets.ends(tps)
    records: list[ConsumerRecord] = []
    if beginnings == ends:
        return records
    async with Reader(kafka, {tp: max(beginnings[tp], ends[tp] - wanted) for tp in tps}) as reader:
        async for fetched in reader.up_to(ends):
            records += [record for some in fetched.values() for record in some]
    return sorted(records, key=lambda record: record.timestamp)[-wanted:]


def _readable(plain: Translator, value: bytes | None) -> bytes | None:
    """Return an Avro record as JSON, and any other as it is."""
    with suppress(BadEventError):
        if value and value.startswith(MAGIC):
            return encode(plain.parse(value))
    return value


def _guess_fields(plain: Translator, values: list[bytes | None]) -> dict[str, str]:
    """Find fields under their usual names, also one level down."""
    paths: dict[str, str] = {}
    for value in values:
        with suppress(BadEventError):
            record: Any = plain.parse(value)
            for key, inner in record.items() if isinstance(record, dict) else ():
                if isinstance(inner, dict) and key not in ("attributes", "where"):
                    paths = {name: f"{key}.{name}" for name in inner} | paths
                else:
                    paths[key] = key
    found = {field: paths[name] for field in GUESSED if (name := column_for(field, paths))}
    return {field: path for field, path in found.items() if path != field}
