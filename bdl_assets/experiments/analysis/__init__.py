"""The analysis of each kind of experiment, which turns measurements into findings and series."""

from collections.abc import Callable, Iterator

from bdl_assets.experiments.analysis import (
    attacks,
    bands,
    decomposition,
    defence,
    dimension,
    overfitting,
)
from bdl_assets.experiments.analysis.case import Case, read_experiment
from bdl_assets.experiments.analysis.series import Series, series_frame
from bdl_assets.experiments.study import ExperimentStudy
from bdl_assets.pipeline.stage import StageContext
from bdl_assets.reporting.finding import Finding, findings_frame

VERSION = 5  # raise it when a finding or a series would change

_ANALYSES: dict[str, Callable[[Case], Iterator[Finding | Series]]] = {
    "decomposition": decomposition.analyse,
    "capacity": overfitting.capacity,
    "training_time": overfitting.training_time,
    "random_labels": overfitting.random_labels,
    "double_descent": overfitting.double_descent,
    "dimension": dimension.analyse,
    "batch_size": overfitting.batch_size,
    "bands": bands.analyse,
    "attacks": attacks.analyse,
    "adversarial_training": defence.analyse,
}


def store_analysis(context: StageContext[ExperimentStudy]) -> None:
    """Fills the tables `findings` and `series` from the published measurements."""
    study = context.study
    with context.results() as results:
        derived = results.derived("optimality", VERSION, "findings", "series")
        if derived.is_stored():
            return
        outputs: list[Finding | Series] = []
        for experiment in study.designs:
            analyse = _ANALYSES[experiment.kind]
            outputs += analyse(read_experiment(results.reader, study, experiment))
        derived.write(
            findings_frame(output for output in outputs if isinstance(output, Finding)),
            series_frame(output for output in outputs if isinstance(output, Series)),
        )
