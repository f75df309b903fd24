from types import SimpleNamespace

import numpy as np
import pandas as pd

from bdl_assets.reporting import canvas
from bdl_assets.tables.options import Reading, Roles
from bdl_assets.tables.table import prepare
from bdl_assets.tabular.coverage import coverage_table, repeated_rows
from bdl_assets.tabular.coverage_check import CoverageCheck
from bdl_assets.tabular.figures.coverage import draw

rng = np.random.default_rng(0)


def test_growing_noise_shows_as_lost_coverage_when_folds_run_forward():
    t = np.arange(2000)
    frame = pd.DataFrame({"t": t, "y": rng.normal(size=2000) * np.exp(t / 300)})
    table = prepare(frame, Reading(), Roles("y", time="t"))
    rows = pd.DataFrame({"row": table.rows, "fold": table.folding.folds(0), "y": table.y})
    found = coverage_table(table, rows[rows["fold"] >= 0].assign(mean=0.0, std=1.0))
    [overall] = found[found["split_by"].isna() & (found["level"] == 0.9)].itertuples()
    assert overall.coverage < 0.75 < overall.band_low


def test_the_figure_marks_the_regions_that_fall_short_and_not_all_below_their_band():
    coverages = pd.DataFrame(
        {"split_by": [None, *["x"] * 20], "coverage": [0.9, 0.6, 0.83, *[0.92] * 18]}
    ).assign(region="r", level=0.9, n=100, band_low=0.84, band_high=0.95)
    assert list(CoverageCheck.of(coverages).short_regions["coverage"]) == [0.6]
    lines = draw({"coverages": coverages}).axes[1].lines
    [orange] = (line for line in lines if line.get_color() == canvas.ORANGE)
    assert list(orange.get_xdata()) == [0.6]


def test_only_repeats_across_folds_are_counted():
    table = SimpleNamespace(x=np.array([[1], [1], [2], [2], [3], [3]]), y=[0, 0, 0, 1, 0, 0])
    assert repeated_rows(table, np.array([0, 1, 0, 1, 2, 2])) == (4, 2)
