"""Studies made of [[experiment]] blocks, as a kind of study."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

from bdl_assets.experiments import analysis, loading, measure, report
from bdl_assets.experiments.answer import experiments_answer
from bdl_assets.experiments.figures.catalogue import figures_of
from bdl_assets.experiments.stages import measurements_stage, verdicts_stage
from bdl_assets.experiments.study import ExperimentStudy
from bdl_assets.pipeline.stage import Stage
from bdl_assets.pipeline.stages import metrics_stage
from bdl_assets.reporting.answer import Answer
from bdl_assets.reporting.figure import CHAINS, FigureSpec
from bdl_assets.reporting.finding import Paragraph
from bdl_assets.reporting.reader import Reader
from bdl_assets.reporting.sections import (
    FAILURES,
    FIGURES,
    MISSING,
    Overview,
    replicates_in_words,
)
from bdl_assets.store.schema import tables_in
from bdl_assets.study.loader import StudyFile

# An experiment pairs its datasets by replicate, so one open verdict makes them all grow.
_OPEN_DATASETS = """
SELECT DISTINCT dataset FROM datasets WHERE study = $study AND EXISTS (
    FROM findings WHERE study = $study
        AND (verdict = 'exploratory' OR verdict = 'inconclusive' AND reason IS NULL)
)
"""


class Experiments:
    """The `StudyKind` of the experiments on generalisation and robustness."""

    stored_names = ("experiments",)
    schema = loading.SCHEMA
    tables = tables_in(Path(__file__).with_name("tables.sql"))
    sections = (report.FINDINGS, MISSING, FIGURES, FAILURES, report.DESIGN, report.METHODS)
    lineage: ClassVar[Mapping[str, str]] = {}
    open_datasets = _OPEN_DATASETS

    def recognises(self, document: Mapping[str, Any]) -> bool:
        return "experiment" in document

    def build(self, file: StudyFile) -> ExperimentStudy:
        return loading.build_study(file)

    def stages(self, study: ExperimentStudy) -> list[Stage]:
        measurements = measurements_stage(
            "Each fit's risks and uncertainty bands, and its errors under attack.",
            measure.measure_fits,
            seconds_left=measure.seconds_left,
        )
        return [
            metrics_stage(study),
            measurements,
            verdicts_stage(measure.measure_fits, analysis.store_analysis),
        ]

    def figures(self, study: ExperimentStudy) -> list[FigureSpec]:
        kinds = {experiment.kind for experiment in study.designs}
        return figures_of(kinds) + [CHAINS] * study.has_chains

    def answer(self, reader: Reader) -> Answer:
        return experiments_answer(reader)

    def findings(self, reader: Reader) -> list[Paragraph]:
        return report.paragraphs(reader)

    def overview(self, reader: Reader) -> Overview:
        return Overview(f"{replicates_in_words(reader)} of each experiment")


EXPERIMENTS = Experiments()
