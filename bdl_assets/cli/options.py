"""What several commands share."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from bdl_assets.core.errors import InputError, is_interrupted_query


def _or_the_groups(context: click.Context, _: click.Parameter, folder: str | None) -> str | None:
    return folder or context.find_root().params.get("warehouse")


answer_format_option = click.option(
    "--format",
    "style",
    type=click.Choice(["text", "json"], case_sensitive=False),
    default="text",
    help="text is the short answer; json adds every finding.",
)
warehouse_option = click.option(
    "--warehouse",
    metavar="DIR",
    callback=_or_the_groups,
    help="The folder of results. Default: BDL_WAREHOUSE, else ./warehouse.",
)
scheduler_option = click.option(
    "--scheduler",
    metavar="ADDRESS",
    envvar="BDL_SCHEDULER",
    help="Train on the workers of this Dask scheduler. Default: BDL_SCHEDULER, else this machine.",
)
study_argument = click.argument("study", default="quick")


@contextmanager
def reading(warehouse: str | None) -> Iterator[Any]:
    """A connection whose errors reach the user as DuckDB's message."""
    import duckdb

    from bdl_assets.store.reader import connect

    # DuckDB may not heed Ctrl-C until the query ends, and a reader has nothing to tidy up.
    handler = signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        with connect(warehouse) as connection:
            yield connection
    except duckdb.Error as error:
        raise InputError(str(error)) from error
    finally:
        signal.signal(signal.SIGINT, handler)


@contextmanager
def interruptible() -> Iterator[None]:
    """Restores Ctrl-C where it met a query."""
    try:
        yield
    except RuntimeError as error:
        if is_interrupted_query(error):
            raise KeyboardInterrupt from None
        raise


@contextmanager
def resumable() -> Iterator[None]:
    try:
        with interruptible():
            yield
    except BaseException as error:
        # A run that has nothing to do never imports Dagster.
        ours = getattr(sys.modules.get("dagster"), "DagsterExecutionInterruptedError", ())
        if not isinstance(error, (KeyboardInterrupt, ours)):
            raise
        click.echo("Stopped. Finished batches are kept; run again to resume.", err=True)
        raise SystemExit(130) from None
