"""`rulestream worker`."""

import gc
import os

import click

from rulestream.runtime.kafka.settings import KafkaSettings, WorkerSettings
from rulestream.settings import Settings
from rulestream_service.options import given, with_settings
from rulestream_service.web.settings import ApiSettings


@click.command()
@with_settings(kafka=KafkaSettings, own=WorkerSettings, api=ApiSettings, settings=Settings)
def worker(kafka: KafkaSettings, own: WorkerSettings, api: ApiSettings, settings: Settings) -> None:
    """Run a Faust worker on Kafka. Start more, each with its own --data-dir and ports, to scale out."""
    gc.set_threshold(50_000)  # the imports make many objects that are in no cycle
    from rulestream.runtime.kafka.worker import Worker
    from rulestream_service.web.server import run_node

    os._exit(run_node(Worker(settings, kafka, own, given()), own, api))
