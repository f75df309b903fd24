import pandas as pd
import pytest

from bdl_assets.store import load_data, load_scores
from bdl_assets.store.layout import Layout
from bdl_assets.store.publish import publish
from bdl_assets.store.reader import connect
from bdl_assets_tests.studies import compute, small_study

PLAIN = """
SELECT study, dataset, poly_order, noise, snr_db, method, variant, width, depth, ensemble_size,
    split, metric, avg(value) AS mean, stddev_samp(value) / sqrt(count(value)) AS stderr,
    count(value) AS n, count(*) FILTER (status = 'collapsed') AS n_collapsed,
    count(*) FILTER (status = 'diverged') AS n_diverged
FROM scores JOIN (SELECT fit_id, status FROM fits) USING (fit_id)
GROUP BY ALL ORDER BY ALL
"""


def frames(folder, *queries):
    with connect(folder) as connection:
        return [connection.execute(query).df() for query in queries]


@pytest.mark.parametrize("replicates", [1, 3])
def test_the_landscape_is_plain_sqls_and_no_table_depends_on_what_is_loaded_at_once(
    replicates, tmp_path, monkeypatch
):
    top, data = {"replicates": replicates}, {"orders": [2, 3]}
    training = {"learning_rate": [0.01, 1e30]}
    compute(small_study(top=top, data=data, grid={"widths": [1, 8]}, training=training), tmp_path)
    landscape, plain = frames(tmp_path, "FROM landscape ORDER BY ALL", PLAIN)
    assert plain["n_diverged"].any() and plain["n_collapsed"].any()
    pd.testing.assert_frame_equal(landscape, plain, check_dtype=False, atol=1e-12)

    tables = [
        f"FROM {name} ORDER BY ALL" for name in ("scores", "landscape", "baselines", "points")
    ]
    whole = frames(tmp_path, *tables)
    monkeypatch.setattr(load_scores, "_ENSEMBLES_AT_ONCE", 20)
    monkeypatch.setattr(load_scores, "_ROWS_AT_ONCE", 3000)
    monkeypatch.setattr(load_data, "_VALUES_AT_ONCE", 1)
    publish(Layout.at(tmp_path), afresh=True)
    for in_pieces, expected in zip(frames(tmp_path, *tables), whole, strict=True):
        pd.testing.assert_frame_equal(in_pieces, expected)
