"""Judging a study's published results."""

from bdl_assets.analysis import optimality
from bdl_assets.pipeline.results import Results


def judge(results: Results) -> None:
    derived = results.derived("optimality", optimality.VERSION, *optimality.TABLES)
    if not derived.is_stored():
        derived.write(*optimality.analyse(results.connection, results.study))
