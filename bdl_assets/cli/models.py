"""The commands that use a saved model: `bdl predict`, `bdl explain` and `bdl evaluate`."""

import json
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from bdl_assets.cli.tables import PATH, reading_options
from bdl_assets.core.errors import InputError
from bdl_assets.core.formatting import count, escape_formula
from bdl_assets.tables.options import Reading, naming_flags

if TYPE_CHECKING:
    import pandas as pd

    from bdl_assets.core.arrays import Array
    from bdl_assets.models.model import Model, NewRows

_model_argument = click.argument("model_folder", metavar="DIR", type=PATH)
_unused_warehouse = click.option("--warehouse", hidden=True, expose_value=False)  # all take it
_keep_option = click.option(
    "--keep", multiple=True, metavar="COLUMN", help="Copy this column in front. May be repeated."
)
_out_option = click.option(
    "--out", type=PATH, metavar="FILE", help="A .csv or .parquet file. Default: CSV, printed."
)


@click.command()
@_model_argument
@click.argument("file", type=PATH)
@click.option(
    "--level", type=float, default=0.9, show_default=True, help="The interval's or set's coverage."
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
@click.option("--sum", "total", is_flag=True, help="Predict the total of the rows instead.")
@click.option("--by", metavar="COLUMN", help="With --sum, a total for each value of this column.")
@click.option("--per-class", is_flag=True, help="Sets that hold the level within each class.")
@_keep_option
@_out_option
@reading_options
@_unused_warehouse
def predict(
    model_folder: Path,
    file: Path,
    level: float,
    levels: tuple[float, ...],
    thresholds: tuple[float, ...],
    total: bool,
    by: str | None,
    per_class: bool,
    keep: tuple[str, ...],
    out: Path | None,
    **reading: Any,
) -> None:
    """Predict each row of a table."""
    import numpy as np
    import pandas as pd

    from bdl_assets.models import joint
    from bdl_assets.models.formats import folder
    from bdl_assets.models.tasks import NumberTask

    _check_out(out, file)
    model = folder.load(model_folder)
    try:
        model.support.check(level)  # before a long file is read
    except InputError as error:
        raise InputError(f"--level: {error}") from error
    is_number = isinstance(model.task, NumberTask)
    if (levels or thresholds or total) and not is_number:
        raise InputError(
            "--quantile, --above and --sum need a model of a number, and this has classes."
        )
    if per_class and is_number:
        raise InputError("--per-class needs a model of classes, and this has a number.")
    if by and not total:
        raise InputError("--by needs --sum.")
    if total and (levels or thresholds or keep):
        raise InputError("--quantile, --above and --keep are for single rows. Leave out --sum.")
    if per_class:
        model = replace(model, calibration=model.calibration.per_class())
    rows, kept, groups = _read(model, file, Reading(**reading), (by,) if by else keep)
    if extrapolating := rows.extrapolating.sum():
        _remark(
            f"{extrapolating:,} of {len(rows):,} rows lie outside what the model has seen;"
            f" their {model.task.region_noun} are less sure to hold."
        )
    if total:
        numbers = (
            pd.factorize(kept.iloc[:, 0], use_na_sentinel=False)[0]
            if by
            else np.zeros(len(rows), int)
        )
        names = kept[~kept.duplicated()].reset_index(drop=True) if by else kept
        totals = joint.totals(model, rows, numbers, level, groups)
        _write(_beside(names, totals.head(len(names)) if by else totals), out)
        return
    table = model.predict(rows, level)
    if not is_number and isinstance(model.task.classes[0], bool):
        table["set"] = table["set"].map(str.lower)  # as `class` is written
    if levels:
        quantiles = model.quantiles(rows, np.array(levels), _remark)
        for each, column in zip(levels, quantiles.T, strict=True):
            table[f"q{each:.15g}"] = column
    if thresholds:
        for each, column in zip(thresholds, model.cdf(rows, np.array(thresholds)).T, strict=True):
            table[f"p_above_{each:.15g}"] = 1 - column
    _write(_beside(kept, table), out)


@click.command()
@_model_argument
@click.argument("file", type=PATH, required=False)
@_keep_option
@_out_option
@reading_options
@_unused_warehouse
def explain(
    model_folder: Path, file: Path | None, keep: tuple[str, ...], out: Path | None, **reading: Any
) -> None:
    """Give each column's importance, or what it adds to the prediction of each row of FILE."""
    from bdl_assets.models.formats import folder
    from bdl_assets.models.inspection import contributions

    _check_out(out, file)
    if keep and not file:
        raise InputError("--keep needs a FILE to copy the column from.")
    model = folder.load(model_folder)
    for note in contributions.correlation_notes(model):
        _remark(note)
    if file is None:
        _write(contributions.importance_table(model), out)
    else:
        rows, kept, _ = _read(model, file, Reading(**reading), keep)
        _write(_beside(kept, contributions.contributions(model, rows)), out)


@click.command()
@_model_argument
@click.argument("file", type=PATH)
@click.option("--format", "style", type=click.Choice(["text", "json"]), default="text")
@reading_options
@_unused_warehouse
def evaluate(model_folder: Path, file: Path, style: str, **reading: Any) -> None:
    """Score a model on labelled rows. Exits with 1 if its coverage is shown to fall short."""
    from bdl_assets.models.formats import folder
    from bdl_assets.models.inspection import evaluation
    from bdl_assets.tables.files import blaming_file, read_cells

    model, options = folder.load(model_folder), Reading(**reading)
    with naming_flags(), blaming_file(file):
        sheet = read_cells(file, options)
        for note in sheet.notes:
            _remark(note)
        result = evaluation.evaluate_file(model, sheet.cells, sheet.reading, _remark)
    if style == "json":
        click.echo(json.dumps(result, indent=1))
    else:
        click.echo("\n".join(evaluation.in_sentences(result)))
    click.get_current_context().exit(int(result["falls_short"]))


def _read(
    model: "Model", file: Path, reading: Reading, keep: tuple[str, ...]
) -> "tuple[NewRows, pd.DataFrame, Array | None]":
    """The file's rows as the model reads them, the columns to keep as written, and the groups."""
    from bdl_assets.tables.files import blaming_file, read_cells
    from bdl_assets.tables.header import find_column, match

    with naming_flags(), blaming_file(file):
        sheet = read_cells(file, reading)
        remarks = list(sheet.notes)
        names = dict.fromkeys(find_column(name, sheet.cells, "to keep,") for name in keep)
        rows = model.read(sheet.cells, sheet.reading, warn=remarks.append)
    if sheet.empty_rows:
        remarks.append(
            f"There is no prediction for {count(sheet.empty_rows, 'empty row')} of {file}."
        )
    for remark in remarks:
        _remark(remark)
    group = match(model.reference.group_column or "", sheet.cells) if model.reference else None
    groups = sheet.cells[group].factorize(use_na_sentinel=False)[0] if group else None
    return rows, sheet.cells[list(names)].reset_index(drop=True), groups


def _remark(text: str) -> None:
    click.echo(text, err=True)


def _beside(kept: "pd.DataFrame", table: "pd.DataFrame") -> "pd.DataFrame":
    """A kept column gives way to a result of the same name, since programs read those by name."""
    for position, (name, column) in enumerate(kept.items()):
        while name in table:
            name = f"{name}_kept"
        table.insert(position, name, column)
    return table


def _check_out(out: Path | None, file: Path | None) -> None:
    if out and out.suffix.lower() not in (".csv", ".parquet"):
        raise InputError(f"--out {out} must end in .csv or .parquet.")
    if out and file and out.exists() and file.exists() and out.samefile(file):
        raise InputError(f"--out {out} is the table itself, which was left as it is.")


def _write(table: "pd.DataFrame", out: Path | None) -> None:
    from pandas.api.types import infer_dtype

    from bdl_assets.core.files import write_output
    from bdl_assets.tables.typed import as_text

    if out and out.suffix.lower() == ".parquet":
        for name, column in table.items():
            if infer_dtype(column) in ("mixed", "mixed-integer"):  # as a workbook's may be
                table[name] = as_text(column).mask(column.isna())
        write_output(out, table.to_parquet())
        return
    for name in table.columns:
        if table[name].dtype == bool:
            table[name] = table[name].map({True: "true", False: "false"})
        elif table[name].dtype.kind in "OU":
            table[name] = table[name].astype(object).map(escape_formula)
    table = table.rename(columns=escape_formula)
    if out:
        write_output(out, table.to_csv(index=False, lineterminator="\n").encode())
    else:
        table.to_csv(sys.stdout, index=False, lineterminator="\n")
