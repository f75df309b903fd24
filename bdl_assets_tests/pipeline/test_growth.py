from collections import Counter
from dataclasses import replace

import duckdb
import numpy as np
import pytest

from bdl_assets.core.errors import InputError
from bdl_assets.pipeline.growth import at_next_look, is_due
from bdl_assets.pipeline.results import open_results
from bdl_assets.pipeline.rounds import train_rounds
from bdl_assets.pipeline.stage import StageContext
from bdl_assets.reporting.page import study_page
from bdl_assets.stats.bounds import ALPHA, alpha_per_look
from bdl_assets.stats.optima import widest_is_best
from bdl_assets.store.layout import Layout
from bdl_assets.store.manifest import manifests
from bdl_assets.store.publish import publish
from bdl_assets.store.registration import as_stored, register
from bdl_assets.work.runner import Runner
from bdl_assets_tests.studies import compute, rows, small_study

GRID = {"widths": [4, 8], "depths": [1], "ensemble_sizes": [2]}


def capped(cap=20, **top):
    top = {"replicates": 6, "max_replicates": cap} | top
    return small_study(top=top, data={"orders": [2, 3]}, grid=GRID)


def look(study, layout):
    compute(study, layout.root)
    study.kind.stages(study)[-1].run(StageContext(study, layout))
    publish(layout)


def test_the_error_rate_holds_across_the_looks_and_would_not_without_sharing_it():
    looks, rng = capped(48).looks, np.random.default_rng(0)
    trials = rng.normal(0, 1, (2000, looks[-1], 2))  # the two widths are equally good

    def ever_refuted(alpha):
        def refuted(errors):
            return any(widest_is_best(errors[:n], alpha).verdict == "not_supported" for n in looks)

        return np.mean(list(map(refuted, trials)))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("bdl_assets.stats.optima._REPLICATE_COUNTS", np.array([]))
        assert ever_refuted(ALPHA) > 0.1
        assert ever_refuted(alpha_per_look(len(looks))) <= 0.05


def test_only_open_datasets_grow_up_to_the_cap_and_stay_grown(tmp_path):
    study, layout = capped(), Layout.at(tmp_path)
    settled, still_open = (spec.label for spec in study.data)
    assert study.looks == (6, 12, 20)
    compute(study, tmp_path)
    assert at_next_look(study, layout) == study  # it has not been judged

    for expected in (12, 20, 20):
        look(as_stored(layout, study), layout)
        with duckdb.connect(layout.snapshot) as connection:
            verdict = "if(dataset = ?, 'inconclusive', 'supported')"
            connection.execute(f"UPDATE verdicts SET verdict = {verdict}", [still_open])
        due = is_due(*manifests(layout), study.kind, layout)
        before = as_stored(layout, study)
        after, trained = train_rounds(replace(study, rules=(at_next_look,)), layout, Runner())
        assert trained == after.fits - before.fits
        assert due == (after != before)
        counts = Counter(replicate.spec.label for replicate in after.datasets)
        assert counts == {settled: 6, still_open: expected}

    assert compute(register(layout, study), tmp_path) == 0
    assert rows(tmp_path, "SELECT count(*) FROM fits") == [(2 * (6 + 20),)]
    with open_results(as_stored(layout, study), layout) as results:
        assert set(results.query("FROM verdicts WHERE study = $study")["replicates"]) == {6, 20}
        assert "read at 6, 12, 20 replicates" in " ".join(
            map(str, study.kind.findings(results.reader))
        )
        assert "α = 0.0167" in study_page(results.reader, study.kind, [], tmp_path)
    assert not as_stored(layout, capped(seed=1)).grown


def test_added_replicates_outlive_an_edit_that_is_undone_and_a_lost_manifest(tmp_path):
    study, layout = capped(), Layout.at(tmp_path)
    larger = register(layout, study.with_min_replicates({study.data[0].label: 12}))
    for edited in (capped(None), capped(seed=1)):
        assert not register(layout, edited).grown
    assert register(layout, study) == larger
    (layout.studies / "small" / "study.json").unlink()
    assert register(layout, study) == larger


def test_a_cap_widens_the_bounds_from_the_first_look(tmp_path):
    bounds = (
        "SELECT effect, effect_high - effect_low FROM verdicts WHERE claim = 'no_optimal_width'"
    )
    found = []
    for cap in (None, 48):
        look(capped(cap), Layout.at(tmp_path))
        found.append(np.array(rows(tmp_path, f"{bounds} ORDER BY effect")))
    assert (found[0][:, 0] == found[1][:, 0]).all()
    assert (found[0][:, 1] < found[1][:, 1]).all()


@pytest.mark.parametrize(
    ("cap", "message"), [(5, "below replicates"), (0, "below"), (10**6, "limit")]
)
def test_a_cap_that_cannot_be_kept_is_refused(cap, message):
    with pytest.raises(InputError, match=f"max_replicates.*{message}"):
        capped(cap)
