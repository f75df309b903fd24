"""The rule of [tuning]: each dataset and architecture tries its values on replicates of its own."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.nets.architecture import Architecture
from bdl_assets.stats.halving import standing
from bdl_assets.store.errors import stored_errors
from bdl_assets.store.fits import stored_fits
from bdl_assets.store.layout import Layout
from bdl_assets.store.scores import read_split_scores
from bdl_assets.study.cells import Cell, Variant
from bdl_assets.sweeps.analysis.cube import SMALLEST_SCORE
from bdl_assets.sweeps.study import Sweep, Tuning


def tune(study: Sweep, layout: Layout) -> Sweep:
    """Each search is replayed from its start, as far as the stored scores go."""
    searches = (
        search
        for variant in study.variants
        if variant.candidates
        for architecture in study.architectures_of(variant.method)
        for search in _searches(study, variant, architecture, layout)
    )
    return replace(study, searches=tuple(searches))


def _searches(
    study: Sweep, variant: Variant, architecture: Architecture, layout: Layout
) -> Iterator[Tuning]:
    schedule = study.schedule(variant)
    shape = len(study.data), schedule[-1].trials, len(variant.candidates)
    cells = [
        Cell(candidate, architecture, replicate)
        for spec in study.data
        for replicate in study.tuning_replicates[spec]
        for candidate in variant.candidates
    ]
    by_dataset = _log_errors(study, cells, layout).reshape(shape)
    for spec, errors in zip(study.data, by_dataset, strict=True):
        place = spec.label, variant.method, variant.name, architecture
        yield Tuning(*place, standing(errors, schedule))


def _log_errors(study: Sweep, cells: list[Cell], layout: Layout) -> Array:
    """On validation rows. NaN if it is yet to come; infinite if the fit diverged or raised."""
    place = layout, cells[0].variant.method, cells[0].architecture.key
    fits, raised, fit_ids = stored_fits(*place), stored_errors(*place), [c.fit_id for c in cells]
    metric = "signal_l1" if study.is_synthetic else "l1"
    scored, values = read_split_scores(
        *place, fit_ids, study.ensemble_sizes[-1:], "validation", [metric]
    )
    finished = scored.ravel() | [each in raised and each not in fits for each in fit_ids]
    errors = np.log(np.maximum(values.ravel(), SMALLEST_SCORE))
    return np.where(finished & np.isnan(errors), np.inf, errors)
