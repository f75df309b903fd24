import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from bdl_assets.core.errors import InputError
from bdl_assets.inference import METHODS
from bdl_assets.nets.stacked import TorchEngine
from bdl_assets.pipeline import batches, score
from bdl_assets.pipeline.fit import fit_architectures
from bdl_assets.pipeline.plan import make_plan
from bdl_assets.store.layout import Layout
from bdl_assets.work import scoring
from bdl_assets.work.runner import Runner
from bdl_assets_tests.studies import compute, rows, small_study

SCORES = "SELECT fit_id, ensemble_size, split, metric, value FROM scores ORDER BY ALL"


def test_scores_are_the_same_at_any_thread_count_and_batch_size(tmp_path, monkeypatch):
    study = small_study(top={"replicates": 5})
    compute(study, tmp_path / "one")
    monkeypatch.setattr(batches, "_MIN_SECONDS", 1e-9)
    compute(study, tmp_path / "three", Runner("fused", "cpu", threads=3))
    assert rows(tmp_path / "three", "SELECT count(DISTINCT shard) FROM fits") == [(12,)]
    assert rows(tmp_path / "one", SCORES) == rows(tmp_path / "three", SCORES) != []


@pytest.mark.parametrize(("on_gpu", "sizes"), [(True, [12]), (False, [2] * 6)])
def test_a_gpu_gets_whole_stacks_and_a_cpu_short_batches(on_gpu, sizes):
    study = small_study(top={"replicates": 12})
    cells = study.cells("mc_dropout", study.architectures[0])
    cuts = batches.cut_into_batches(study, cells, 5.0, SimpleNamespace(on_gpu=on_gpu, workers=1))
    assert list(map(len, cuts)) == sizes


@pytest.mark.parametrize("method", ["laplace", "hmc", "sgld"])
def test_a_batch_for_a_gpu_fits_the_hosts_memory_while_it_is_trained(method):
    grid, data = {"widths": [30], "depths": [3]}, {"train_size": 1024}
    study = small_study(top={"replicates": 1000}, grid=grid, data=data, methods={method: {}})
    cells = study.cells(method, study.architectures[0])
    cuts = batches.cut_into_batches(study, cells, 5.0, SimpleNamespace(on_gpu=True, workers=1))
    assert 2**28 < max(map(len, cuts)) * 4 * study.cost(cells[0]).working_floats <= 2**30


def test_auto_trains_on_the_gpu_the_architectures_that_gain_by_it(tmp_path, monkeypatch):
    monkeypatch.setattr("bdl_assets.work.runner.working_gpu", lambda: TorchEngine("cpu"))
    monkeypatch.setattr(Runner, "gains_by_gpu", lambda self, work, seconds: work.network.width > 4)
    compute(small_study(), tmp_path, Runner())
    engines = rows(tmp_path, "SELECT DISTINCT width, engine FROM fits ORDER BY ALL")
    assert engines == [(4, "fused"), (8, "torch")]


@pytest.mark.parametrize("training", [{"optimiser": "sgd"}, {"adversarial_radius": 0.1}])
def test_auto_keeps_on_the_cpu_the_training_that_has_no_trial(training, monkeypatch):
    monkeypatch.setattr(Runner, "gains_by_gpu", lambda self, work, seconds: True)
    study = small_study(training=training)
    cells = study.cells("mc_dropout", study.architectures[0])
    assert not batches.trains_faster_on_gpu(study, cells, Runner())


def test_growing_a_study_trains_only_the_new_cells_and_keeps_the_old_scores(tmp_path):
    assert compute(small_study(), tmp_path) == 8
    before = rows(tmp_path, SCORES)
    assert compute(small_study(), tmp_path) == 0
    grid = {"widths": [4, 6, 8], "ensemble_sizes": [1, 4, 9]}
    assert compute(small_study(grid=grid), tmp_path) == 4
    assert compute(small_study(grid=grid, top={"replicates": 3}), tmp_path) == 6
    assert set(before) < set(rows(tmp_path, SCORES))
    assert compute(small_study(name="other"), tmp_path) == 0


def test_a_changed_setting_never_shows_an_old_result(computed):
    before = rows(computed, "SELECT fit_id FROM fits")
    assert compute(small_study(methods={"mc_dropout": {"rate": 0.2}}), computed) == 8
    after = rows(computed, "SELECT DISTINCT fit_id FROM scores")
    assert len(after) == 8
    assert not set(before) & set(after)


def test_a_diverged_fit_has_null_scores_and_is_counted(tmp_path):
    compute(small_study(training={"learning_rate": [3e-3, 1e30]}), tmp_path)
    assert rows(
        tmp_path,
        """SELECT status, count(DISTINCT fit_id), count(value) / count(*)
        FROM fits JOIN scores USING (fit_id) GROUP BY ALL ORDER BY ALL""",
    ) == [("diverged", 8, 0), ("ok", 8, 1)]
    assert rows(tmp_path, "SELECT DISTINCT n, n_diverged FROM landscape ORDER BY n") == [
        (0, 2),
        (2, 0),
    ]


def test_a_collapsed_fit_is_scored_and_counted(tmp_path):
    training = {"initialisation": "torch", "steps": 1}
    compute(small_study(grid={"widths": [2], "depths": [30]}, training=training), tmp_path)
    assert rows(tmp_path, "SELECT DISTINCT n, n_collapsed FROM landscape") == [(2, 2)]


def test_a_trained_network_comes_near_the_noise_floor(tmp_path):
    grid = {"widths": [40], "depths": [3], "ensemble_sizes": [40]}
    sizes = {"train_size": 1024, "test_size": 1024}
    compute(small_study(grid=grid, data=sizes, training={"steps": 2000}), tmp_path)
    scores = dict(rows(tmp_path, "SELECT metric, mean FROM landscape WHERE split = 'test'"))
    assert 0.075 < scores["l1"] < 0.1
    assert scores["recovered_order"] == 3


def test_a_plan_counts_what_the_store_lacks(computed):
    plan = make_plan(small_study(grid={"widths": [4, 6, 8]}), Layout.at(computed), 2)
    assert (plan.fits, plan.to_train, plan.to_score) == (12, 4, 8)


def test_a_study_past_the_memory_or_the_disk_is_refused_untouched(tmp_path, monkeypatch):
    layout = Layout.at(tmp_path / "new")
    huge = small_study(grid={"widths": [4096], "depths": [64]}, top={"replicates": 500})
    with pytest.raises(InputError, match=r"grid\.widths = 4096.* of memory"):
        make_plan(huge, layout, 500)
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: SimpleNamespace(free=1000))
    with pytest.raises(InputError, match="of disk"):
        make_plan(small_study(), layout, 2)
    assert not layout.root.exists()


def test_raising_the_scoring_version_scores_again_and_trains_nothing(computed, monkeypatch):
    def doubled(task, engine):
        return {name: 2 * values for name, values in scoring.score_batch(task, engine).items()}

    before, weights = rows(computed, SCORES), sorted(computed.glob("shards/fits/*/*/*"))
    monkeypatch.setattr(score, "score_batch", doubled)
    compute(small_study(), computed)
    assert rows(computed, SCORES) == before  # a changed metric alone goes unnoticed

    monkeypatch.setattr(scoring, "VERSION", scoring.VERSION + 1)
    assert compute(small_study(), computed) == 0
    assert rows(computed, SCORES) == [(*key, 2 * value) for *key, value in before]
    assert sorted(computed.glob("shards/fits/*/*/*")) == weights


def test_raising_a_method_s_version_trains_only_that_method_again(tmp_path, monkeypatch):
    methods = {"mc_dropout": {}, "laplace": {}}
    assert compute(small_study(methods=methods), tmp_path) == 16
    monkeypatch.setattr(METHODS["laplace"], "VERSION", METHODS["laplace"].VERSION + 1)
    assert compute(small_study(methods=methods), tmp_path) == 8


def test_two_runs_at_once_train_each_fit_once(tmp_path):
    study, layout = small_study(training={"steps": 3000}), Layout.at(tmp_path).create()
    both_ready = threading.Barrier(2)

    def train(architectures):
        both_ready.wait()
        runner = Runner("fused", "cpu", threads=1)
        partitions = fit_architectures(study, "mc_dropout", architectures, layout, runner)
        return sum(partition.metadata["trained_now"] for partition in partitions)

    with ThreadPoolExecutor(2) as threads:
        trained = threads.map(train, [study.architectures, study.architectures[::-1]])
    assert sum(trained) == study.fits
