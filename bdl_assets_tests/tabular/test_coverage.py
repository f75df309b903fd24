import numpy as np
import pandas as pd
import pytest

from bdl_assets.models.fit.candidates import Search
from bdl_assets.models.fit.search import LocalTrainer, fit_model
from bdl_assets.models.rows import ModelRows
from bdl_assets.models.table import prepare
from bdl_assets.reporting import canvas
from bdl_assets.tables.options import Reading, Roles
from bdl_assets.tabular.baselines import baseline_predictions
from bdl_assets.tabular.coverage import coverage_table, repeated_rows
from bdl_assets.tabular.coverage_check import CoverageCheck
from bdl_assets.tabular.figures.coverage import draw
from bdl_assets.tabular.held_out import HeldOut
from bdl_assets.work.runner import Runner

RUNNER = Runner("fused", "cpu")


def test_growing_noise_shows_as_lost_coverage_when_folds_run_forward():
    rng, t = np.random.default_rng(0), np.arange(2000)
    frame = pd.DataFrame(
        {"t": t, "x": rng.random(2000), "y": rng.normal(size=2000) * np.where(t < 1600, 1, 10)}
    )
    table = prepare(frame, Reading(), Roles("y", drop=("t",), time="t"))
    rows = ModelRows.of(table, seed=0)
    result = fit_model(Search.of_default_recipes(rows, seed=0, budget=0.01), LocalTrainer(1))
    found = coverage_table(rows, HeldOut.of(rows, result), result.model)
    [overall] = found[found["split_by"].isna() & (found["level"] == 0.9)].itertuples()
    assert overall.coverage < 0.85 < overall.band_low


def test_every_baseline_follows_the_rows_that_weigh():
    rng, heavy = np.random.default_rng(0), np.arange(120) % 2 == 0
    x = rng.uniform(-1, 1, 120)
    y = np.where(heavy, x, 2 - x) + rng.normal(0, 0.1, 120)
    frame = pd.DataFrame({"x": x, "y": y, "w": np.where(heavy, 1, 1e-4)})
    rows = ModelRows.of(prepare(frame, Reading(), Roles("y", weight="w")), seed=0)
    found = baseline_predictions(rows, 0, RUNNER)
    errors = {name: np.abs(means - rows.inputs).mean() for name, means in found.items()}
    assert errors == pytest.approx(dict.fromkeys(found, 0), abs=0.2) and len(errors) == 4


def test_the_figure_marks_the_regions_that_fall_short_and_not_all_below_their_band():
    coverages = pd.DataFrame(
        {"split_by": [None, *["x"] * 20], "coverage": [0.9, 0.6, 0.83, *[0.92] * 18]}
    ).assign(region="r", level=0.9, n=100, band_low=0.84, band_high=0.95)
    assert list(CoverageCheck.of(coverages).short_regions["coverage"]) == [0.6]
    lines = draw({"coverages": coverages}).axes[1].lines
    [orange] = (line for line in lines if line.get_color() == canvas.ORANGE)
    assert list(orange.get_xdata()) == [0.6]


def test_only_repeats_across_folds_are_counted():
    inputs, y = np.array([[1], [1], [2], [2], [3], [3]]), np.array([0, 0, 0, 1, 0, 0])
    assert repeated_rows(inputs, y, np.array([0, 1, 0, 1, 2, 2])) == (4, 2)
