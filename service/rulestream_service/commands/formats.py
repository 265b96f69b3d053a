"""`rulestream formats`."""

import click


@click.command()
@click.argument("name", required=False)
def formats(name: str | None) -> None:
    """List the built-in formats, or print the mapping file of one, to copy and edit."""
    from rulestream.inputs.spec import BUILT_IN, NATIVE, mapping_text, read_spec

    if name is None:
        click.echo(f"{NATIVE:12}Rulestream's own events")
        for format in BUILT_IN:
            click.echo(f"{format:12}{read_spec(format).about}")
    elif name in BUILT_IN:
        click.echo(mapping_text(name), nl=False)
    else:
        raise click.UsageError(f"the mapping files are {', '.join(BUILT_IN)}")
