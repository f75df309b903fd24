"""An experiment's measurements, cut into cases in which only its own axes vary."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, Self

import duckdb
import numpy as np
import pandas as pd

from bdl_assets.core.arrays import Array
from bdl_assets.data.noise import noise_std
from bdl_assets.data.spec import Replicate
from bdl_assets.experiments.designs import design
from bdl_assets.stats.bounds import (
    ALPHA,
    INCONCLUSIVE,
    MARGIN,
    NOT_SUPPORTED,
    Differences,
    verdict_of,
)
from bdl_assets.study.cells import Cell, Product
from bdl_assets.study.definition import Study

Row = dict[str, Any]
RATE_MARGIN = 0.01  # a difference of rates below this does not matter
_CELL = ["dataset", "method", "variant", "width", "depth"]
_TINY = 1e-12  # keeps a logarithm finite

_MEASUREMENTS = "FROM measurements WHERE study = $study AND experiment = $experiment"
_POINTS = """
SELECT dataset, x, y, points.signal, split FROM points JOIN datasets USING (dataset_id)
WHERE study = $study AND replicate = 0 AND split IN ('train', 'test') ORDER BY ALL
"""


@dataclass(frozen=True)
class Case:
    experiment: Product
    settings: tuple[str, ...]  # the columns of `cells` that a study file sets
    cells: pd.DataFrame  # as planned, without replicates
    rows: pd.DataFrame  # measurements, with their cell's columns
    points: pd.DataFrame  # of the first replicate
    title: str  # what sets it apart from the study's other cases

    def cases(self, *axes: str) -> Iterator[Self]:
        """Each holds only the replicates that are measured in full: comparisons are paired."""
        others = [k for k in self.settings if k not in axes and self.cells[k].nunique(False) > 1]
        groups = self.cells.groupby(others, dropna=False) if others else [((), self.cells)]
        for values, cells in groups:
            rows = self.rows.merge(cells[_CELL])
            counts = rows.groupby("replicate")["fit_id"].transform("nunique")
            if len(whole := rows[counts == len(cells)]):
                apart = [f"{key} {value}" for key, value in zip(others, values, strict=True)]
                title = ", ".join(filter(None, [self.title, *apart]))
                cells, whole = (_without(others, frame) for frame in (cells, whole))
                yield replace(self, cells=cells, rows=whole, title=title)

    def where(self, **values: object) -> Self:
        def kept(frame: pd.DataFrame) -> pd.DataFrame:
            return frame[np.all([frame[key] == value for key, value in values.items()], axis=0)]

        return replace(self, cells=kept(self.cells), rows=kept(self.rows))

    def table(self, split: str, metric: str, *axes: str, attack: str | None = None) -> pd.DataFrame:
        """A row for each replicate, and a column for each value of the axes, ascending."""
        rows = self.rows[(self.rows["split"] == split) & (self.rows["metric"] == metric)]
        rows = rows[rows["attack"].isna() if attack is None else rows["attack"] == attack]
        return rows.pivot(index="replicate", columns=[*axes], values="value").sort_index(axis=1)

    def values(self, column: str) -> list[Any]:
        return sorted(set(self.cells[column]))

    @property
    def classifies(self) -> bool:
        return bool(self.experiment.data[0].classes)

    @property
    def risk_name(self) -> str:
        return "Error rate" if self.classifies else "Mean squared error"

    def ratio(self, finding: str, statement: str, above: Array, below: Array) -> Row:
        """Supported if the ratio is shown to exceed 1, unless it is shown to by under the margin.

        `statement` has {} for the ratio.
        """
        logs = np.log(np.maximum(above, _TINY)) - np.log(np.maximum(below, _TINY))
        row = _judged(np.asarray(logs), np.log1p(MARGIN))
        row |= {key: float(np.exp(value)) for key, value in row.items() if key.startswith("effect")}
        return self.finding(finding, statement, row, "{:.3g}")

    def difference(self, finding: str, statement: str, values: Array, margin: float) -> Row:
        """Likewise, for a difference from 0."""
        return self.finding(finding, statement, _judged(np.asarray(values), margin), "{:.3f}")

    def more_risk(self, finding: str, subject: str, other: str, above: Array, below: Array) -> Row:
        """Error rates may be 0, so they are set apart by their difference."""
        means = f"{np.mean(above):.3g} against {np.mean(below):.3g}"
        if self.classifies:
            statement = f"the error rate {subject} differs from that {other} by {{}}: {means}."
            return self.difference(finding, statement, above - below, RATE_MARGIN)
        statement = f"the squared error {subject} is {{}} times that {other}: {means}."
        return self.ratio(finding, statement, above, below)

    def finding(self, finding: str, statement: str, row: Row, form: str) -> Row:
        effect, low, high = (form.format(row[f"effect{end}"]) for end in ("", "_low", "_high"))
        said = statement.replace(
            "{}", f"{effect} ({low} to {high})" if row["replicates"] > 1 else effect
        )
        said = f"{self.title}: {said}" if self.title else said
        shared = {k: self.cells[k].iloc[0] for k in _CELL[:4] if self.cells[k].nunique() == 1}
        return row | shared | {"finding": finding, "statement": said[0].upper() + said[1:]}


def _without(settings: list[str], frame: pd.DataFrame) -> pd.DataFrame:
    """A case's title names these, so its models' names need not."""
    named = f", ({'|'.join(settings)})=[^,]*"
    return frame.assign(model=frame["model"].str.replace(named, "", regex=True))


def unless_bounded(row: Row, bounded: object) -> Row:
    """An effect that was cut off by the end of what was tried is not shown to be absent."""
    return row | {"verdict": INCONCLUSIVE} if bounded and row["verdict"] == NOT_SUPPORTED else row


def mostly_chosen(column: object, chooser: pd.DataFrame) -> bool:
    return bool((chooser.idxmin(axis=1) == column).mean() >= 0.5)


def _judged(values: Array, margin: float) -> Row:
    seen = Differences.of(values)
    low, high = float(seen.lower(ALPHA)), float(seen.upper(ALPHA))
    verdict = verdict_of(low > 0 and high >= margin, high < margin, seen.n)
    bounds = {"effect": float(seen.mean), "effect_low": low, "effect_high": high}
    return {"verdict": verdict, "replicates": seen.n} | bounds


def at_best(values: pd.DataFrame, chooser: pd.DataFrame) -> Array:
    """Each replicate's value in the column where its chooser is least."""
    return values.to_numpy()[np.arange(len(values)), chooser.to_numpy().argmin(axis=1)]


def read_case(connection: duckdb.DuckDBPyConnection, study: Study, experiment: Product) -> Case:
    cells: list[Row] = []
    planned = product(experiment.data, experiment.architectures, enumerate(experiment.variants))
    for spec, shape, (number, variant) in planned:
        own = design(spec, shape, variant)
        cell = Cell(variant, shape, Replicate(spec, 0, study.seed))
        swept = variant.name.partition(":")[2].replace(",", ", ")
        model = f"{variant.method}, {swept}" if swept else variant.method
        cells.append(
            own
            | {"dataset": spec.label, "variant": variant.name, "variant_number": number}
            | {"model": "plain network" if variant.plain else model, "plain": variant.plain}
            | {"parameters": study.network(cell).parameters}
            | {"bayes_risk": noise_std(spec.snr_db) ** 2 if spec.synthetic else np.nan}
        )
    frame, name = pd.DataFrame(cells), {"study": study.name}
    rows = connection.execute(_MEASUREMENTS, name | {"experiment": experiment.name}).df()
    title = "" if experiment.name == experiment.kind else experiment.name.replace("_", " ")
    points = connection.execute(_POINTS, name).df()
    return Case(experiment, tuple(own), frame, rows.merge(frame, on=_CELL), points, title)
