"""Checks on a study's data and scores."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from bdl_assets.data.dataset import Dataset
from bdl_assets.data.synthetic import SyntheticSpec
from bdl_assets.pipeline.datasets import replicates_by_label
from bdl_assets.pipeline.results import Results
from bdl_assets.store.datasets import read_dataset
from bdl_assets.store.layout import Layout
from bdl_assets.study.definition import Study

_SNR_DB, _SNR_ERRORS = 1.0, 4
_MAX_COLLAPSED = 0.10
_COVERAGE_GAP = 0.05

DESCRIPTIONS = {
    "realised_snr": f"Each dataset's SNR is within {_SNR_DB:g} dB and {_SNR_ERRORS} standard errors"
    " of what was asked for.",
    "complete_grid": "Every planned fit is scored at every ensemble size.",
    "finite_scores": "Every scored fit has a finite test error.",
    "collapsed_share": f"At most {_MAX_COLLAPSED:.0%} of the fits collapsed to a constant.",
    "new_rows_covered": "On the watched file, the model's 90% coverage is not shown to fall short.",
    "coverage": "Each model's scaled 90% intervals hold 90% of test rows, to within"
    f" {100 * _COVERAGE_GAP:.0f} points, on average over its fits.",
}

_COUNTS = """
SELECT (SELECT coalesce(sum(unscored), 0) FROM missing WHERE study = $study) AS unscored,
       (SELECT count(DISTINCT fit_id) FROM scores WHERE study = $study AND split = 'test'
            AND metric IN ('l1', 'nll') AND value IS NULL) AS infinite,
       count(*) FILTER (status = 'collapsed') AS collapsed, count(*) AS fits
FROM fits WHERE study = $study
"""
_WORST_COVERAGE = """
SELECT method, variant, avg(value) AS coverage FROM scores JOIN studies USING (study)
WHERE study = $study AND split = 'test' AND metric = 'coverage_90' AND value IS NOT NULL
  AND ensemble_size = ensemble_sizes[-1]
GROUP BY method, variant ORDER BY abs(coverage - 0.9) DESC, method, variant LIMIT 1
"""


@dataclass(frozen=True)
class Check:
    name: str
    passed: bool
    value: float
    message: str


def dataset_checks_of(study: Study) -> list[str]:
    return ["realised_snr"] if any(isinstance(spec, SyntheticSpec) for spec in study.data) else []


def realised_snr(study: Study, layout: Layout) -> Check:
    """Checks the stored datasets. Their replicates' splits are independent samples of the SNR."""
    deviations = {}
    for label, replicates in replicates_by_label(study).items():
        spec = replicates[0].spec
        stored = [r.dataset_id for r in replicates if layout.dataset(r.dataset_id).exists()]
        if isinstance(spec, SyntheticSpec) and stored:
            deviations[label] = _snr_deviation(spec, (read_dataset(layout, id_) for id_ in stored))
    if not deviations:
        return Check("realised_snr", True, 0.0, "No datasets to check.")
    label, (gap, allowed) = max(deviations.items(), key=lambda item: abs(item[1][0]) / item[1][1])
    message = f"{label} is furthest off: by {gap:+.2f} dB, where {allowed:.2f} is allowed."
    return Check("realised_snr", abs(gap) <= allowed, gap, message)


def _snr_deviation(spec: SyntheticSpec, datasets: Iterable[Dataset]) -> tuple[float, float]:
    """The realised SNR less the one that was asked for, and the most that it may be, in dB."""
    splits = (dataset[name] for dataset in datasets for name in ("train", "validation", "test"))
    powers = np.array([(split.signal.var(), (split.y - split.signal).var()) for split in splits])
    gap = 10 * np.log10(np.divide(*powers.mean(axis=0))) - spec.snr_db
    relative_errors = powers.std(axis=0, ddof=1) / powers.mean(axis=0) / np.sqrt(len(powers))
    standard_error = 10 / np.log(10) * np.hypot(*relative_errors)
    return float(gap), float(_SNR_DB + _SNR_ERRORS * standard_error)


def score_checks_of(study: Study) -> list[str]:
    if not study.data:
        return []
    names = ["complete_grid", "finite_scores", "collapsed_share"]
    has_intervals = any(not spec.classes for spec in study.data)
    return [*names, "coverage"] if has_intervals else names


def check_scores(results: Results) -> Iterator[Check]:
    names = score_checks_of(results.study)
    if not names:
        return
    [[unscored, infinite, collapsed, fits]] = results.query(_COUNTS).astype(int).to_numpy().tolist()
    yield Check("complete_grid", not unscored, unscored, f"Ensembles not yet scored: {unscored:,}.")
    yield Check("finite_scores", not infinite, infinite, f"Fits without one: {infinite:,}.")
    share = collapsed / max(fits, 1)
    message = f"{collapsed:,} of {fits:,} fits collapsed."
    yield Check("collapsed_share", share <= _MAX_COLLAPSED, share, message)
    if "coverage" in names:
        yield _coverage(results)


def _coverage(results: Results) -> Check:
    for method, variant, share in results.query(_WORST_COVERAGE).to_numpy():
        message = f"{method} ({variant}) is furthest off, with {share:.1%}."
        return Check("coverage", abs(share - 0.9) <= _COVERAGE_GAP, share, message)
    return Check("coverage", False, 0.0, "No fit has intervals at the largest ensemble size.")
