"""Checks on a study's data and scores."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bdl_assets.pipeline.datasets import replicates_by_label
from bdl_assets.pipeline.results import Results
from bdl_assets.store.datasets import read_dataset
from bdl_assets.store.layout import Layout
from bdl_assets.study.definition import Study

_SNR_DB, _SNR_ERRORS = 1.0, 4
_MOST_COLLAPSED = 0.10
_COVERAGE_GAP = 0.05

DESCRIPTIONS = {
    "realised_snr": f"Each dataset's SNR is within {_SNR_DB:g} dB and {_SNR_ERRORS} standard errors"
    " of what was asked for.",
    "complete_grid": "Every planned fit is scored at every ensemble size.",
    "finite_scores": "Every scored fit has a finite test error.",
    "collapsed_share": f"At most {_MOST_COLLAPSED:.0%} of the fits collapsed to a constant.",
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
    said: str


def realised_snr(study: Study, layout: Layout) -> Check:
    """Of the stored datasets. The splits of the replicates are independent samples of it."""
    found = []
    for label, replicates in replicates_by_label(study).items():
        spec = replicates[0].spec
        stored = [r.dataset_id for r in replicates if layout.dataset(r.dataset_id).exists()]
        if spec.synthetic and stored:
            datasets = (read_dataset(layout, name) for name in stored)
            splits = (own[split] for own in datasets for split in ("train", "validation", "test"))
            powers = np.array([(s.signal.var(), (s.y - s.signal).var()) for s in splits])
            gap = 10 * np.log10(np.divide(*powers.mean(axis=0))) - spec.snr_db
            spread = (powers.std(axis=0, ddof=1) / powers.mean(axis=0)) / np.sqrt(len(powers))
            allowed = _SNR_DB + _SNR_ERRORS * 10 / np.log(10) * np.hypot(*spread)
            found.append((abs(gap) / allowed, label, float(gap), allowed))
    share, label, gap, allowed = max(found, default=(0, "None is stored, and so none", 0.0, 0))
    said = f"{label} is furthest off: by {gap:+.2f} dB, where {allowed:.2f} is allowed."
    return Check("realised_snr", bool(share <= 1), gap, said)


def score_checks_of(study: Study) -> list[str]:
    if not study.data:
        return []
    intervals = any(not spec.classes for spec in study.data)
    return ["complete_grid", "finite_scores", "collapsed_share", *["coverage"] * intervals]


def check_scores(results: Results) -> Iterator[Check]:
    names = score_checks_of(results.study)
    if not names:
        return
    [[unscored, infinite, collapsed, fits]] = results.query(_COUNTS).astype(int).to_numpy().tolist()
    yield Check("complete_grid", not unscored, unscored, f"Ensembles not yet scored: {unscored:,}.")
    yield Check("finite_scores", not infinite, infinite, f"Fits without one: {infinite:,}.")
    share = collapsed / max(fits, 1)
    said = f"{collapsed:,} of {fits:,} fits collapsed."
    yield Check("collapsed_share", share <= _MOST_COLLAPSED, share, said)
    if "coverage" in names:
        yield _coverage(results)


def _coverage(results: Results) -> Check:
    for method, variant, share in results.query(_WORST_COVERAGE).to_numpy():
        said = f"{method} ({variant}) is furthest off, with {share:.1%}."
        return Check("coverage", abs(share - 0.9) <= _COVERAGE_GAP, share, said)
    return Check("coverage", False, 0.0, "No fit has intervals at the largest ensemble size.")
