from types import SimpleNamespace

import numpy as np
import pandas as pd

from bdl_assets.tables.options import Reading, Roles
from bdl_assets.tables.table import prepare
from bdl_assets.tabular.coverage import coverage_table, repeated_rows

rng = np.random.default_rng(0)


def test_growing_noise_shows_as_lost_coverage_when_folds_run_forward():
    t = np.arange(2000)
    frame = pd.DataFrame({"t": t, "y": rng.normal(size=2000) * np.exp(t / 300)})
    table = prepare(frame, Reading(), Roles("y", time="t"))
    rows = pd.DataFrame({"row": table.rows, "fold": table.folding.folds(0), "y": table.y})
    found = coverage_table(table, rows[rows["fold"] >= 0].assign(mean=0.0, std=1.0))
    [overall] = found[found["split_by"].isna() & (found["level"] == 0.9)].itertuples()
    assert overall.coverage < 0.75 < overall.band_low


def test_only_repeats_across_folds_are_counted():
    table = SimpleNamespace(x=np.array([[1], [1], [2], [2], [3], [3]]), y=[0, 0, 0, 1, 0, 0])
    assert repeated_rows(table, np.array([0, 1, 0, 1, 2, 2])) == (4, 2)
