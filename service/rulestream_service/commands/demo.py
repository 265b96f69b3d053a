"""`rulestream demo`."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

import click
from click.core import ParameterSource

from rulestream.runtime.kafka.settings import KafkaSettings
from rulestream.runtime.settings import ServerSettings
from rulestream.settings import Settings
from rulestream_service.demo.shop import Shop
from rulestream_service.options import with_settings
from rulestream_service.web.settings import ApiSettings


def _source(name: str) -> ParameterSource | None:
    return click.get_current_context().get_parameter_source(name)


@click.command()
@click.option("--seed", default=0, show_default=True, help="Chooses the generated traffic.")
@click.option(
    "--serve", is_flag=True, help="Show the page and the API, with an experiment on simulated shoppers."
)
@click.option(
    "--rate",
    type=click.FloatRange(0.01, 100_000),
    default=200,
    show_default=True,
    help="Events a second, with --serve or --broker.",
)
@with_settings(server=ServerSettings, api=ApiSettings, kafka=KafkaSettings, settings=Settings)
def demo(
    seed: int,
    serve: bool,
    rate: float,
    server: ServerSettings,
    api: ApiSettings,
    kafka: KafkaSettings,
    settings: Settings,
) -> None:
    """Watch it learn from a generated shop. Needs no broker.

    With --broker, it sends the shop's traffic to Kafka until it is stopped. So that invented clicks cannot
    reach real data by accident, that takes the flag and not the variable, and --serve keeps its data in a
    temporary folder.
    """
    to_kafka = _source("broker") is ParameterSource.COMMANDLINE
    if serve and to_kafka:
        raise click.UsageError("give --serve or --broker, not both: a worker shows the page itself")
    if _source("data_dir") is ParameterSource.COMMANDLINE:
        raise click.UsageError("the demo keeps no data, so it takes no --data-dir")
    if to_kafka:
        from rulestream_service.demo.traffic import send_to_kafka

        click.echo(f"Sending {rate:g} events a second to {kafka.topic('events')}. Ctrl-C stops it.", err=True)
        send_to_kafka(Shop(seed), rate, kafka)
    elif serve:
        from rulestream_service.demo.experiment import NOTICE
        from rulestream_service.demo.served import ServedShop
        from rulestream_service.web.server import run_node

        click.echo(NOTICE, err=True)
        with TemporaryDirectory(prefix="rulestream-demo-") as folder:
            status = run_node(ServedShop(settings, Path(folder), seed, rate), server, api)
        os._exit(status)
    else:
        from rulestream_service.demo.tour import Tour

        Tour(settings, seed).run()
