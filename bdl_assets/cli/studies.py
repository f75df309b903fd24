"""`bdl studies` and `bdl init`."""

import click

from bdl_assets.cli.options import warehouse_option
from bdl_assets.cli.output import echo_table


@click.command()
@warehouse_option
def studies(warehouse: str | None) -> None:
    """List the studies. They are the presets, the files in ./studies and all that were run."""
    from bdl_assets.library import known_studies
    from bdl_assets.store.layout import Layout

    found, problems = known_studies(Layout.at(warehouse))
    rows = [(study.name, study.fits, study.source, study.title) for study in found.values()]
    echo_table(["study", "fits", "from", "title"], rows)
    for problem in problems:
        click.echo(f"Skipped {problem}", err=True)


@click.command()
@click.argument("name")
@warehouse_option
def init(name: str, warehouse: str | None) -> None:
    """Write a commented study file, studies/NAME.toml."""
    from bdl_assets.library import create_study_file

    click.echo(create_study_file(name))
    click.echo(f"Edit it, then try `bdl plan {name}` and `bdl run {name}`.", err=True)
