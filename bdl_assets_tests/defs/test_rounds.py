"""A study's own rule is obeyed by a single partition, and by the status that Dagster shows."""

from dataclasses import replace

from bdl_assets.defs.events import asset_key, partition_key
from bdl_assets.pipeline.rounds import next_round
from bdl_assets.store.fits import stored_fits
from bdl_assets.store.layout import Layout
from bdl_assets.store.scores import stored_scores
from bdl_assets.sweeps.study import Stop
from bdl_assets_tests.defs.test_status import materialise, reload, shown
from bdl_assets_tests.studies import small_study


def one_more_up_to_three(study, layout):
    """Each architecture wants one replicate more than it has scored, whatever the others have."""
    stops, [spec], [variant] = [], study.data, study.variants
    for each in study.architectures:
        scored = {fit_id for fit_id, _ in stored_scores(layout, variant.method, each.key)}
        count = min(len(scored) + 1, 3)
        stops.append(Stop(spec.label, variant.method, variant.name, each.width, each.depth, count))
    return replace(study, stopped=tuple(stops))


def test_a_partition_runs_its_own_rounds_alone_and_is_then_shown_as_complete(tmp_path):
    grid = {"widths": [4, 8], "depths": [1], "ensemble_sizes": [2]}
    study = replace(small_study(top={"replicates": 4}, grid=grid), rules=(one_more_up_to_three,))
    layout, key = Layout.at(tmp_path), partition_key(("w0008-d01", "m002"))
    materialise(tmp_path, study, asset_key(study, "mc_dropout", "ensembles"), partition_key=key)
    assert [len(stored_fits(layout, "mc_dropout", a.key)) for a in study.architectures] == [0, 3]
    assert [stop.replicates for stop in next_round(study, layout).stopped] == [1, 3]
    reload(tmp_path, study)
    assert shown(tmp_path)[1:] == [{"w0008-d01"}, {key}]
