"""The experiments of Hartmann and Richter: each gives rows of `findings` and of `series`."""

from collections.abc import Callable, Iterator

import duckdb
import pandas as pd

from bdl_assets.experiments.analysis import (
    attacks,
    bands,
    decomposition,
    defence,
    dimension,
    overfitting,
)
from bdl_assets.experiments.analysis.case import Case, Row, read_case
from bdl_assets.experiments.image import findings as image
from bdl_assets.study.definition import Study

VERSION = 1  # raise it when either table would change
TABLES = ("findings", "series")

_ANALYSES: dict[str, Callable[[Case], Iterator[Row]]] = {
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


def analyse(connection: duckdb.DuckDBPyConnection, study: Study) -> list[pd.DataFrame]:
    """A frame for each of TABLES."""
    rows = list(image.analyse(connection, study)) if study.image else []
    for experiment in study.experiments:
        rows += _ANALYSES[experiment.kind](read_case(connection, study, experiment))
    findings, series = ([row for row in rows if key in row] for key in ("finding", "figure"))
    return [pd.DataFrame(findings), pd.DataFrame(series).rename_axis("position").reset_index()]
