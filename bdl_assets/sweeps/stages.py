"""Judging a study's published results."""

from bdl_assets.experiments import analysis as experiments
from bdl_assets.pipeline.results import Results
from bdl_assets.stats.bounds import shared_among
from bdl_assets.sweeps.analysis import optimality


def judge(results: Results) -> None:
    analysis = experiments if results.study.measured else optimality
    derived = results.derived("optimality", analysis.VERSION, *analysis.TABLES)
    if not derived.is_stored():
        with shared_among(len(results.study.looks)):
            derived.write(*analysis.analyse(results.connection, results.study))
