"""The commands that use a saved model: `bdl predict`, `bdl explain` and `bdl evaluate`."""

import json
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from bdl_assets.cli.tables import PATH, reading_options
from bdl_assets.cli.writing import check_out, out_option, write_parts, write_table
from bdl_assets.core.errors import InputError
from bdl_assets.core.formatting import count
from bdl_assets.tables.options import Reading, naming_flags

if TYPE_CHECKING:
    import pandas as pd

    from bdl_assets.models.model import Model
    from bdl_assets.models.parts import Part

_model_argument = click.argument("model_folder", metavar="DIR", type=PATH)
_unused_warehouse = click.option("--warehouse", hidden=True, expose_value=False)  # all take it
_keep_option = click.option(
    "--keep", multiple=True, metavar="COLUMN", help="Copy this column in front. May be repeated."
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
@out_option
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

    from bdl_assets.models.formats import folder
    from bdl_assets.models.tasks import NumberTask
    from bdl_assets.tables.header import beside

    check_out(out, file)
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

    def predicted(part: "Part") -> "pd.DataFrame":
        table = model.predict(part.rows, level)
        if not is_number and isinstance(model.task.classes[0], bool):
            table["set"] = table["set"].map(str.lower)  # as `class` is written
        if levels:
            warn = _remark if part.is_last else lambda _: None
            quantiles = model.quantiles(part.rows, np.array(levels), warn)
            for each, column in zip(levels, quantiles.T, strict=True):
                table[f"q{each:.15g}"] = column
        if thresholds:
            at_most = model.cdf(part.rows, np.array(thresholds))
            for each, column in zip(thresholds, at_most.T, strict=True):
                table[f"p_above_{each:.15g}"] = 1 - column
        return beside(part.kept, table)

    with _read(model, file, Reading(**reading), (by,) if by else keep) as (parts, examples):
        parts = _noting_extrapolation(model, parts)
        if total:
            write_table(_totals(model, parts, level), out)
        else:
            write_parts(map(predicted, parts), out, examples)


def _noting_extrapolation(model: "Model", parts: "Iterable[Part]") -> "Iterator[Part]":
    rows = extrapolating = 0
    for part in parts:
        rows += len(part.rows)
        extrapolating += model.extrapolating(part.rows).sum()
        if part.is_last and extrapolating:
            _remark(
                f"{extrapolating:,} of {rows:,} rows lie outside what the model has seen;"
                f" their {model.task.region_noun} are less sure to hold."
            )
        yield part


def _totals(model: "Model", parts: "Iterable[Part]", level: float) -> "pd.DataFrame":
    """One for each value of the kept column, in the order of the file, or else one of all rows."""
    import numpy as np
    import pandas as pd

    from bdl_assets.models.joint import Totals
    from bdl_assets.tables.header import beside

    totals, names = Totals(model), pd.DataFrame()
    for part in parts:
        numbers = np.zeros(len(part.rows), int)
        if part.kept.shape[1]:
            values = pd.concat([names, part.kept]) if len(names) else part.kept
            codes = pd.factorize(values.iloc[:, 0], use_na_sentinel=False)[0]
            numbers, names = codes[len(names) :], values[~pd.Index(codes).duplicated()]
            if part.kept.dtypes.iloc[0] == "category" and names.dtypes.iloc[0] != "category":
                names = names.astype("category")  # parts with other categories join as text
        totals.add(part.rows, numbers, part.groups)
    table = totals.table(level)
    return beside(names.reset_index(drop=True), table.head(len(names)) if names.shape[1] else table)


@click.command()
@_model_argument
@click.argument("file", type=PATH, required=False)
@_keep_option
@out_option
@reading_options
@_unused_warehouse
def explain(
    model_folder: Path, file: Path | None, keep: tuple[str, ...], out: Path | None, **reading: Any
) -> None:
    """Give each column's importance, or what it adds to the prediction of each row of FILE."""
    from bdl_assets.models.formats import folder
    from bdl_assets.models.inspection import contributions
    from bdl_assets.tables.header import beside

    check_out(out, file)
    if keep and not file:
        raise InputError("--keep needs a FILE to copy the column from.")
    model = folder.load(model_folder)
    for note in contributions.correlation_notes(model):
        _remark(note)
    if file is None:
        write_table(contributions.importance_table(model), out)
    else:
        with _read(model, file, Reading(**reading), keep, whole=True) as ([part], _):
            write_table(beside(part.kept, contributions.contributions(model, part.rows)), out)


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


@contextmanager
def _read(
    model: "Model", file: Path, reading: Reading, keep: tuple[str, ...], *, whole: bool = False
) -> "Iterator[tuple[Iterator[Part], pd.DataFrame]]":
    """The file's parts, and examples of the columns to keep. Warnings precede the last part."""
    from bdl_assets.models.parts import FileRows
    from bdl_assets.tables.files import blaming_file, open_table

    def parts() -> "Iterator[Part]":
        with naming_flags(), blaming_file(file):
            for part in rows:
                if part.is_last:
                    for remark in (*notes, *rows.warnings):
                        _remark(remark)
                    if table.empty_rows:
                        empty = count(table.empty_rows, "empty row")
                        _remark(f"There is no prediction for {empty} of {file}.")
                yield part

    with ExitStack() as cleanup:
        with naming_flags(), blaming_file(file):
            table = cleanup.enter_context(open_table(file, reading, whole=whole))
            rows = FileRows(model, table, keep)
        notes = list(table.notes)
        yield parts(), rows.examples


def _remark(text: str) -> None:
    click.echo(text, err=True)
