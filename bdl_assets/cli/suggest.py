"""`bdl suggest`."""

from pathlib import Path
from typing import Any, get_args

import click

from bdl_assets.cli.options import answer_format_option, resumable, warehouse_option
from bdl_assets.cli.output import echo_object
from bdl_assets.cli.tables import PATH, column_options, reading_options
from bdl_assets.cli.writing import check_out, write_table
from bdl_assets.tables.options import Goal, Reading, Roles


@click.command()
@click.argument("file", type=PATH)
@click.option("--target", required=True, metavar="COLUMN", help="The column of results.")
@click.option(
    "--goal",
    type=click.Choice(get_args(Goal), case_sensitive=False),
    default="maximize",
    show_default=True,
    help="explore takes the rows that most lower the uncertainty over all candidates.",
)
@click.option(
    "--count",
    type=click.IntRange(1, 10**9),
    default=5,
    metavar="N",
    help="How many experiments to suggest. Default: 5.",
)
@click.option(
    "--candidates", type=PATH, metavar="FILE", help="Take the candidates from this file instead."
)
@click.option("--out", type=PATH, metavar="FILE", help="Also write the batch as .csv or .parquet.")
@click.option(
    "--seed",
    type=click.IntRange(0, 2**63 - 1),
    default=0,
    metavar="N",
    help="One seed gives one batch.",
)
@column_options
@answer_format_option
@reading_options
@warehouse_option
def suggest(
    file: Path,
    target: str,
    goal: Goal,
    count: int,
    candidates: Path | None,
    out: Path | None,
    seed: int,
    drop: tuple[str, ...],
    category: tuple[str, ...],
    keep_case: tuple[str, ...],
    style: str,
    warehouse: str | None,
    **reading: Any,
) -> None:
    """Say which experiments to run next.

    The rows of FILE that have a result train a model, and those with an empty target are the
    candidates. Fill in the results, and run the same command again. FILE is never changed.
    """
    from bdl_assets.defs.suggest import suggest_batch
    from bdl_assets.store.layout import Layout

    check_out(out, file)
    check_out(out, candidates)
    with resumable():
        batch = suggest_batch(
            file,
            Reading(**reading),
            Roles(target, drop=drop, category=category, keep_case=keep_case),
            Layout.at(warehouse),
            goal=goal,
            count=count,
            candidates=candidates,
            seed=seed,
        )
    run = batch.run
    if out:
        write_table(batch.table(typed=out.suffix.lower() == ".parquet"), out)
    if style == "json":
        names = ("goal", "target", "results", "candidates", "best", "outlook", "notes")
        echo_object(
            {"study": run.study}
            | {name: batch.campaign[name] for name in names}
            | {"suggestions": batch.rows, "answer": run.answer, "report": str(run.report)}
        )
        return
    written = f"Batch: {out}\n" if out else ""
    click.echo(f"{run.answer}\n\nStudy: {run.study}\n{written}Report: {run.report}")
