"""Options that several commands share."""

import click


def _or_the_groups(context: click.Context, _: click.Parameter, folder: str | None) -> str | None:
    return folder or context.find_root().params.get("warehouse")


warehouse_option = click.option(
    "--warehouse",
    metavar="DIR",
    callback=_or_the_groups,
    help="The folder of results. Default: BDL_WAREHOUSE, else ./warehouse.",
)
study_argument = click.argument("study", default="quick")
