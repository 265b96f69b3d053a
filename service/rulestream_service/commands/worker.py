"""`rulestream worker`."""

import asyncio
import logging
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
    try:
        uvloop.run(_run(kafka, own, settings))
    except (ClusterError, SettingError, UnknownFormatError):
        raise
    except Exception:
        logging.getLogger("rulestream").exception(
            "stopping; the next start resumes from the last checkpoints"
        )
        sys.exit(1)


async def _run(kafka: KafkaSettings, own: WorkerSettings, settings: Settings) -> None:
    from rulestream.runtime.kafka.worker import Worker
    from rulestream.runtime.probes import serve_probes

    node = Worker(settings, kafka, own)
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, node.stop)
    probes = (lambda: node.health.fault is None, lambda: node.ready)
    async with serve_probes(node.metrics, own.metrics_host or own.host, own.metrics_port, *probes):
        await node.run()
