"""`bdl fit`, `bdl predict` and `bdl example`."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from bdl_assets.cli.options import resumable, warehouse_option
from bdl_assets.cli.studies import echo_results
from bdl_assets.core.errors import InputError
from bdl_assets.tables.options import Reading, Roles, naming_flags

_PATH = click.Path(path_type=Path)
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


def _reading_options(command: Callable) -> Callable:
    for option in reversed(_READING_OPTIONS):
        command = option(command)
    return command


@click.command()
@click.argument("file", type=_PATH)
@click.option("--target", required=True, metavar="COLUMN", help="The column to predict.")
@click.option(
    "--out", required=True, type=_PATH, metavar="DIR", help="A new or empty folder, or a model's."
)
@click.option(
    "--seed",
    type=click.IntRange(0, 2**63 - 1),
    default=0,
    metavar="N",
    help="One seed gives one model.",
)
@click.option(
    "--drop", multiple=True, metavar="COLUMN", help="A column to leave out. May be repeated."
)
@click.option(
    "--category",
    multiple=True,
    metavar="COLUMN",
    help="A column whose numbers are codes. May be repeated.",
)
@click.option(
    "--keep-case",
    multiple=True,
    metavar="COLUMN",
    help="A column in which AA and aa are two categories. May be repeated.",
)
@click.option("--group", metavar="COLUMN", help="Rows that share it stay in one fold.")
@click.option("--time", metavar="COLUMN", help="Test only on rows later than those learnt from.")
@click.option("--weight", metavar="COLUMN", help="How much each row counts. It is not an input.")
@click.option(
    "--budget",
    type=float,
    default=1.0,
    metavar="B",
    help="More or less arithmetic than the default of 1, up to 100.",
)
@_reading_options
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
    budget: float,
    warehouse: str | None,
    **reading: Any,
) -> None:
    """Search for, calibrate and save a model of a table.

    FILE is CSV or other delimited text, Parquet or xlsx.
    """
    from bdl_assets.defs.fit import fit_table
    from bdl_assets.store.layout import Layout
    from bdl_assets.tabular.folder import REPORT
    from bdl_assets.tabular.recipes import check_budget

    check_budget(budget, "--budget")
    roles = Roles(target, drop, group, time, category, keep_case, weight)
    with resumable(), naming_flags():
        run = fit_table(file, Reading(**reading), roles, out, seed, Layout.at(warehouse), budget)
    echo_results(run.answer, run.findings)
    click.echo(f"\nStudy: {run.study}\nModel: {out}\nReport: {out / REPORT}")


@click.command()
@click.argument("model_folder", metavar="DIR", type=_PATH)
@click.argument("file", type=_PATH)
@click.option(
    "--level", type=float, default=0.9, show_default=True, help="The interval's coverage."
)
@click.option(
    "--quantile",
    "levels",
    type=float,
    multiple=True,
    metavar="P",
    help="Add the quantile at this level, such as 0.95. May be repeated.",
)
@click.option(
    "--above",
    "thresholds",
    type=float,
    multiple=True,
    metavar="VALUE",
    help="Add the probability that the target exceeds this. May be repeated.",
)
@_reading_options
@click.option("--warehouse", hidden=True, expose_value=False)  # every command takes it
def predict(
    model_folder: Path,
    file: Path,
    level: float,
    levels: tuple[float, ...],
    thresholds: tuple[float, ...],
    **options: Any,
) -> None:
    """Predict each row of a table, as CSV."""
    import numpy as np

    from bdl_assets.tables.files import blaming_file, read_cells
    from bdl_assets.tabular import folder

    model, reading = folder.load(model_folder), Reading(**options)
    with naming_flags(), blaming_file(file):
        cells = read_cells(file, reading)
        remarks = list(cells.attrs.get("notes", ()))
        rows = model.read(cells, reading, warn=remarks.append)
    predictions = model.predict(rows, level)
    if levels:
        quantiles = model.quantiles(rows, np.array(levels), remarks.append)
        for each, column in zip(levels, quantiles.T, strict=True):
            predictions[f"q{each:.15g}"] = column
    if thresholds:
        for each, column in zip(thresholds, model.cdf(rows, np.array(thresholds)).T, strict=True):
            predictions[f"p_above_{each:.15g}"] = 1 - column
    for remark in remarks:
        click.echo(remark, err=True)
    if empty_rows := cells.attrs.get("empty_rows"):
        click.echo(f"{empty_rows:,} empty row(s) of {file} have no prediction.", err=True)
    if extrapolating := predictions["extrapolating"].sum():
        click.echo(
            f"{extrapolating:,} of {len(predictions):,} rows lie outside what the model has seen;"
            " their intervals may not hold.",
            err=True,
        )
    predictions["extrapolating"] = predictions["extrapolating"].map({True: "true", False: "false"})
    predictions.to_csv(sys.stdout, index=False, lineterminator="\n")


@click.command()
@click.argument("file", type=_PATH, default="pumps.csv")
@click.option("--warehouse", hidden=True, expose_value=False)
def example(file: Path) -> None:
    """Write a small invented table to try `bdl fit` on. FILE defaults to pumps.csv."""
    from bdl_assets.tables.example import example_table

    if file.exists():
        raise InputError(f"{file} exists already, and was left as it is.")
    file.write_text(example_table().to_csv(index=False), encoding="utf-8")
    click.echo(f"Wrote {file}. Next: bdl fit {file} --target power --out model")
