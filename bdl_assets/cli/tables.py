"""`bdl fit` and `bdl example`."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, get_args

import click

from bdl_assets.cli.options import answer_format_option, resumable, warehouse_option
from bdl_assets.cli.output import echo_object
from bdl_assets.tables.options import Reading, Roles, TaskName, naming_flags

PATH = click.Path(path_type=Path)
_READING_OPTIONS = (
    click.option(
        "--separator", help="One character, tab or whitespace. Default: found in the file."
    ),
    click.option("--sheet", metavar="NAME", help="Of a workbook. Default: the first visible one."),
    click.option("--decimal", type=click.Choice([".", ","]), help="Default: found in the file."),
    click.option("--encoding", default="utf-8", show_default=True),
    click.option(
        "--skip", type=click.IntRange(0, 10**9), default=0, metavar="N", help="Lines to skip."
    ),
    click.option(
        "--no-header", "header", flag_value=False, default=True, help="Name the columns c1, c2…"
    ),
    click.option(
        "--na", multiple=True, metavar="VALUE", help="A value that means missing. May be repeated."
    ),
    click.option(
        "--dates",
        type=click.Choice(["day-first", "month-first"], case_sensitive=False),
        help="How to read dates such as 01/02/2024.",
    ),
)
_COLUMN_OPTIONS = (
    click.option(
        "--drop", multiple=True, metavar="COLUMN", help="A column to leave out. May be repeated."
    ),
    click.option(
        "--category",
        multiple=True,
        metavar="COLUMN",
        help="A column whose numbers are codes. May be repeated.",
    ),
    click.option(
        "--keep-case",
        multiple=True,
        metavar="COLUMN",
        help="A column in which AA and aa are two categories. May be repeated.",
    ),
)


def _together(options: Sequence[Callable]) -> Callable:
    def add(command: Callable) -> Callable:
        for option in reversed(options):
            command = option(command)
        return command

    return add


reading_options, column_options = _together(_READING_OPTIONS), _together(_COLUMN_OPTIONS)


@click.command()
@click.argument("file", type=PATH)
@click.option("--target", required=True, metavar="COLUMN", help="The column to predict.")
@click.option(
    "--out", required=True, type=PATH, metavar="DIR", help="A new or empty folder, or a model's."
)
@click.option(
    "--seed",
    type=click.IntRange(0, 2**63 - 1),
    default=0,
    metavar="N",
    help="One seed gives one model.",
)
@column_options
@click.option("--group", metavar="COLUMN", help="Rows that share it stay in one fold.")
@click.option("--time", metavar="COLUMN", help="Test only on rows later than those learnt from.")
@click.option(
    "--task",
    type=click.Choice(get_args(TaskName), case_sensitive=False),
    help="Default: classification for text and booleans, and regression for numbers.",
)
@click.option(
    "--watch",
    type=PATH,
    metavar="FILE",
    help="New labelled rows, on which each run checks the model.",
)
@click.option("--weight", metavar="COLUMN", help="How much each row counts. It is not an input.")
@click.option(
    "--exposure",
    metavar="COLUMN",
    help="Such as years insured: the mean of a count or an amount is proportional to it.",
)
@click.option(
    "--budget",
    type=float,
    default=1.0,
    metavar="B",
    help="More or less arithmetic than the default of 1, up to 100.",
)
@answer_format_option
@reading_options
@warehouse_option
def fit(
    file: Path,
    target: str,
    out: Path,
    seed: int,
    drop: tuple[str, ...],
    category: tuple[str, ...],
    keep_case: tuple[str, ...],
    group: str | None,
    time: str | None,
    weight: str | None,
    exposure: str | None,
    task: TaskName | None,
    watch: Path | None,
    budget: float,
    style: str,
    warehouse: str | None,
    **reading: Any,
) -> None:
    """Search for, calibrate and save a model of a table.

    FILE is CSV or other delimited text, a workbook, Feather, or Parquet (also a folder of parts).
    """
    from bdl_assets.defs.fit import fit_table
    from bdl_assets.models.fit.recipes import check_budget
    from bdl_assets.models.formats.folder import REPORT
    from bdl_assets.store.layout import Layout
    from bdl_assets.tabular.watching import check_file

    check_budget(budget, "--budget")
    roles = Roles(target, drop, group, time, category, keep_case, weight, task, exposure)
    with resumable(), naming_flags():
        run, notes = fit_table(
            file, Reading(**reading), roles, out, seed, Layout.at(warehouse), budget, watch
        )
    watched = check_file(out, watch, Reading(**reading))[0].message if watch else None
    if style == "json":
        names = ("study", "fits", "trained", "answer", "findings")
        echo_object(
            {name: getattr(run, name) for name in names}
            | {"notes": notes, "watched": watched, "model": str(out), "report": str(out / REPORT)}
        )
        return
    click.echo(run.answer)
    if notes:
        click.echo("\nHow the table was read:" + "".join(f"\n- {note}" for note in notes))
    if watched:
        click.echo(f"\nOn {watch}: {watched}")
    click.echo(f"\nStudy: {run.study}\nModel: {out}\nReport: {out / REPORT}")


@click.command()
@click.argument("file", type=PATH, default="pumps.csv")
@click.option("--warehouse", hidden=True, expose_value=False)
def example(file: Path) -> None:
    """Write a small invented table to try `bdl fit` on. FILE defaults to pumps.csv."""
    from bdl_assets.core.files import write_new
    from bdl_assets.tables.example import example_table

    write_new(file, example_table().to_csv(index=False, lineterminator="\n").encode())
    click.echo(f"Wrote {file}. Next: bdl fit {file} --target power --out model")
