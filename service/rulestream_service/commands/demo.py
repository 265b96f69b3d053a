import click

from rulestream.settings import Settings
from rulestream_service.options import with_settings


@click.command()
@click.option("--seed", default=0, show_default=True, help="Chooses the generated traffic.")
@with_settings(settings=Settings)
def demo(seed: int, settings: Settings) -> None:
    """Watch it learn from a generated shop. Needs no broker."""
    from rulestream_service.demo.tour import Tour

    Tour(settings, seed).run()
