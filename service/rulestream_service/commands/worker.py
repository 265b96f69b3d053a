"""`rulestream worker`."""

import asyncio
import logging
import os
import signal
import sys

import click

from rulestream.formats import UnknownFormatError
from rulestream.runtime.kafka.settings import ClusterError, KafkaSettings, WorkerSettings
from rulestream.settings import SettingError, Settings
from rulestream_service.options import with_settings


@click.command()
@with_settings(kafka=KafkaSettings, own=WorkerSettings, settings=Settings)
def worker(kafka: KafkaSettings, own: WorkerSettings, settings: Settings) -> None:
    """Run a Faust worker on Kafka. Start more, each with its own --data-dir and ports, to scale out."""
    import uvloop

    from rulestream.runtime.logs import log_as_json

    log_as_json()
    sys.setswitchinterval(0.001)  # so that a background job holds up the answers for no longer
    status = 1
    try:
        uvloop.new_event_loop().run_until_complete(_run(kafka, own, settings))
        status = 0
    except (ClusterError, SettingError, UnknownFormatError) as error:
        click.ClickException(str(error)).show()
    except Exception:
        logging.getLogger("rulestream").exception("stopping; a new start resumes from the last checkpoints")
    os._exit(status)  # all is saved or must not be, and a thread may still be compiling or fitting


async def _run(kafka: KafkaSettings, own: WorkerSettings, settings: Settings) -> None:
    from rulestream.runtime.kafka.worker import Worker
    from rulestream.runtime.probes import serve_probes

    node = Worker(settings, kafka, own)
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, node.stop)
    probes = (lambda: node.health.fault is None, lambda: node.ready)
    async with serve_probes(node.metrics, own.metrics_host or own.host, own.metrics_port, *probes):
        await node.run()
