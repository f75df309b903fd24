"""The `bdl` command. Each command imports what it needs when it runs, so that --help is instant."""

from typing import Any

import click

from bdl_assets.cli.care import gc, rebuild, status, verify
from bdl_assets.cli.compare import compare
from bdl_assets.cli.export import export
from bdl_assets.cli.lineage import lineage
from bdl_assets.cli.models import evaluate, explain, predict
from bdl_assets.cli.options import interruptible
from bdl_assets.cli.sql import sql
from bdl_assets.cli.studies import init, plan, run, studies
from bdl_assets.cli.suggest import suggest
from bdl_assets.cli.tables import example, fit
from bdl_assets.cli.ui import ui
from bdl_assets.core.collector import collect_seldom
from bdl_assets.core.errors import InputError, RunError


class _Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        try:
            with interruptible():
                return super().invoke(context)
        except (InputError, RunError) as error:
            click.echo(f"Error: {error}", err=True)
            context.exit(2 if isinstance(error, InputError) else 1)
        except BrokenPipeError:
            raise  # click ends quietly
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            click.echo(f"Error: {place}{error.strerror or error}.", err=True)
            context.exit(2 if isinstance(error, _WRONG_PATH) else 1)


_WRONG_PATH = (FileExistsError, FileNotFoundError, NotADirectoryError, PermissionError)


@click.group(
    cls=_Commands,
    commands=[
        run,
        plan,
        studies,
        init,
        ui,
        sql,
        compare,
        lineage,
        fit,
        predict,
        explain,
        evaluate,
        export,
        suggest,
        example,
        status,
        verify,
        gc,
        rebuild,
    ],
)
@click.option("--warehouse", metavar="DIR", help="As on each command.")
@click.version_option(package_name="bdl-assets")
def main(warehouse: str | None) -> None:
    """How wide, how deep and how many members should a Bayesian neural network have?

    Start with `bdl run`, which runs the study `quick` and writes a report. For a table of
    your own, start with `bdl fit`.
    """
    collect_seldom()
