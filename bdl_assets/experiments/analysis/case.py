"""An experiment's measurements, and their division into cases in which only its axes vary."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, Self

import numpy as np
import pandas as pd

from bdl_assets.data.noise import noise_std
from bdl_assets.data.spec import Replicate
from bdl_assets.data.synthetic import SyntheticSpec
from bdl_assets.experiments.analysis.effects import (
    RATE_MARGIN,
    Effect,
    Paired,
    against,
    difference,
    ratio,
)
from bdl_assets.experiments.study import Experiment, ExperimentStudy, cell_settings
from bdl_assets.reporting.finding import Finding
from bdl_assets.reporting.reader import UNCONVERGED, Reader
from bdl_assets.stats.bounds import alpha_per_look
from bdl_assets.study.cells import Cell, Variant

_FINDING_SCOPE = ["dataset", "method", "variant", "width"]
_CELL_KEY = [*_FINDING_SCOPE, "depth"]

_MEASUREMENTS = f"""
SELECT measurements.*, {UNCONVERGED} FROM measurements JOIN fits USING (study, fit_id)
WHERE study = $study AND experiment = $experiment ORDER BY measurements.rowid
"""
_POINTS = """
SELECT dataset, x, y, points.signal, split FROM points JOIN datasets USING (dataset_id)
WHERE study = $study AND replicate = 0 AND split IN ('train', 'test') ORDER BY ALL
"""


@dataclass(frozen=True, kw_only=True)
class Case:
    """Some of an experiment's cells, with their measurements."""

    experiment: Experiment
    alpha: float  # the error rate of each bound
    settings: tuple[str, ...]  # the columns of `cells` that a study file sets
    cells: pd.DataFrame  # a row for each planned cell, without replicates
    measurements: pd.DataFrame  # each with the columns of its cell
    points: pd.DataFrame  # the first replicate's training and test points
    title: str = ""  # what distinguishes it from the study's other cases
    in_title: tuple[str, ...] = ()  # the settings that the title names

    def cases(self, *axes: str) -> Iterator[Self]:
        """A case for each combination of the other settings.

        Comparisons are paired, so each case keeps only the replicates that are measured in full.
        """
        others = [
            key
            for key in self.settings
            if key not in axes and self.cells[key].nunique(dropna=False) > 1
        ]
        groups = self.cells.groupby(others, dropna=False) if others else [((), self.cells)]
        for values, cells in groups:
            rows = self.measurements.merge(cells[_CELL_KEY])
            complete = rows[rows.groupby("replicate")["fit_id"].transform("nunique") == len(cells)]
            if len(complete):
                labels = [f"{key} {value}" for key, value in zip(others, values, strict=True)]
                title = ", ".join(filter(None, [self.title, *labels]))
                yield replace(
                    self, cells=cells, measurements=complete, title=title, in_title=tuple(others)
                )

    def where(self, **values: object) -> Self:
        def matching(frame: pd.DataFrame) -> pd.DataFrame:
            return frame[np.all([frame[key] == value for key, value in values.items()], axis=0)]

        return replace(self, cells=matching(self.cells), measurements=matching(self.measurements))

    def models(self) -> list[Self]:
        """A case for each method and each combination of its settings."""
        numbers = self.cells["variant_number"].unique()
        return [self.where(variant_number=number) for number in numbers]

    def table(self, split: str, metric: str, *axes: str, attack: str | None = None) -> pd.DataFrame:
        """A row for each replicate, and a column for each value of the axes, in ascending order."""
        rows = self.measurements
        rows = rows[(rows["split"] == split) & (rows["metric"] == metric)]
        rows = rows[rows["attack"].isna() if attack is None else rows["attack"] == attack]
        return rows.pivot(index="replicate", columns=[*axes], values="value").sort_index(axis=1)

    def values(self, column: str) -> list[Any]:
        return sorted(set(self.cells[column]))

    @property
    def classifies(self) -> bool:
        return bool(self.experiment.data[0].classes)

    @property
    def bayes_risk(self) -> float:
        """The variance of the noise, for a case of synthetic data."""
        return float(self.cells["bayes_risk"].iloc[0])

    @property
    def variant(self) -> Variant:
        """The variant of a case that holds one model."""
        return self.experiment.variants[self.cells["variant_number"].iloc[0]]

    @property
    def model_name(self) -> str:
        """The method, with those of its swept settings that the title does not name."""
        if self.variant.deterministic:
            return "plain network"
        swept = self.variant.name.partition(":")[2].split(",")  # each is key=value
        shown = [each for each in swept if each and each.partition("=")[0] not in self.in_title]
        return ", ".join([self.variant.method, *shown])

    def titled(self, text: str) -> str:
        """The text after the case's title, starting with a capital."""
        whole = ": ".join(filter(None, [self.title, text]))
        return whole[:1].upper() + whole[1:]

    def finding(
        self, name: str, effect: Effect, statement: str, *others: Self, ood: bool = False
    ) -> Finding:
        """A finding whose scope is whatever all the cells have in common.

        It rests on these cells and on the `others`, at out-of-distribution rows if `ood`.
        """
        scope = {key: self.values(key)[0] for key in _FINDING_SCOPE if len(self.values(key)) == 1}
        found = Finding(name, self.titled(statement), effect.estimate, effect.unit, **scope)
        column = "unconverged_ood" if ood else "unconverged"
        unconverged = any(case.measurements[column].any() for case in (self, *others))
        return found.unless_unconverged(unconverged, ood=ood)

    def higher_risk(
        self, name: str, *, risk: Paired, subject: str, baseline: Paired, baseline_subject: str
    ) -> Finding:
        """Is `risk` above `baseline`? Error rates may be 0, so their effect is a difference."""
        if self.classifies:
            effect = difference(risk - baseline, RATE_MARGIN, self.alpha)
            claim = f"the error rate {subject} differs from that {baseline_subject} by {effect}"
            means = f"{np.mean(risk):.3g} against {np.mean(baseline):.3g}"
        else:
            effect = ratio(risk, baseline, self.alpha)
            claim = f"the squared error {subject} is {effect} times that {baseline_subject}"
            means = against(risk, baseline)
        return self.finding(name, effect, f"{claim}: {means}.")


def read_experiment(reader: Reader, study: ExperimentStudy, experiment: Experiment) -> Case:
    """All the measurements of an experiment, as one case."""
    rows = []
    planned = product(experiment.data, experiment.architectures, enumerate(experiment.variants))
    for spec, architecture, (number, variant) in planned:
        settings = cell_settings(spec, architecture, variant)
        network = study.network(Cell(variant, architecture, Replicate(spec, 0, study.seed)))
        bayes_risk = noise_std(spec.snr_db) ** 2 if isinstance(spec, SyntheticSpec) else np.nan
        rows.append(
            {
                **settings,
                "dataset": spec.label,
                "variant": variant.name,
                "variant_number": number,
                "parameters": network.parameters,
                "bayes_risk": bayes_risk,
            }
        )
    cells = pd.DataFrame(rows)
    measurements = reader.frame(_MEASUREMENTS, experiment=experiment.name)
    return Case(
        experiment=experiment,
        alpha=alpha_per_look(len(study.looks)),
        settings=tuple(settings),
        cells=cells,
        measurements=measurements.merge(cells, on=_CELL_KEY),
        points=reader.frame(_POINTS),
        title="" if experiment.name == experiment.kind else experiment.name.replace("_", " "),
    )
