"""`rulestream serve`."""

import os
from pathlib import Path

import click

from rulestream.runtime.settings import ServerSettings
from rulestream.settings import Settings
from rulestream_service.options import given, with_settings
from rulestream_service.web.settings import ApiSettings


@click.command()
@with_settings(server=ServerSettings, api=ApiSettings, settings=Settings)
def serve(server: ServerSettings, api: ApiSettings, settings: Settings) -> None:
    """Run the engine behind the HTTP API, in one process with no broker. Accepted events are durable."""
    from rulestream.runtime.durable import DurableRuntime
    from rulestream.runtime.folder import NAME
    from rulestream_service.web.server import run_node

    os._exit(run_node(DurableRuntime(settings, Path(server.data_dir, NAME), given()), server, api))
