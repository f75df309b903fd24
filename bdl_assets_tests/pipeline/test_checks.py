"""Each check passes on a sound study, and fails on the fault that it is for."""

from dataclasses import replace

import dagster as dg
import pytest

from bdl_assets.defs.build import definitions_of
from bdl_assets.pipeline import reproduction
from bdl_assets.pipeline.checks import check_scores, realised_snr
from bdl_assets.pipeline.datasets import dataset_of
from bdl_assets.pipeline.results import open_results
from bdl_assets.store.datasets import write_dataset
from bdl_assets.store.layout import Layout
from bdl_assets.store.registration import register
from bdl_assets.work.runner import Runner
from bdl_assets_tests.brief import BRIEF
from bdl_assets_tests.studies import compute, small_study

NOISES = [
    *("gaussian", "exponential", "rayleigh", "student_t"),
    *("input_dependent", "time_correlated", "space_correlated"),
]


def failed(study, folder):
    with open_results(study, Layout.at(folder)) as results:
        return {check.name for check in check_scores(results) if not check.passed}


def test_the_snr_of_every_noise_is_as_asked_and_doubled_noise_is_not(tmp_path):
    data = {"noises": NOISES, "train_size": 1024, "test_size": 1024, "validation_size": 256}
    study, layout = small_study(data=data, top={"replicates": 4}), Layout.at(tmp_path)
    datasets = {replicate: dataset_of(layout, replicate) for replicate in study.datasets}
    assert realised_snr(study, layout).passed
    for replicate, dataset in datasets.items():
        if replicate.spec.noise == "rayleigh":
            louder = {k: replace(v, y=2 * v.y - v.signal) for k, v in dataset.items()}
            write_dataset(layout, replicate.dataset_id, louder)
    check = realised_snr(study, layout)
    assert (check.passed, check.value) == (False, pytest.approx(-6, abs=0.3))
    assert "rayleigh" in check.message


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, set()),
        ({"training": {"learning_rate": [0.003, 1e30]}}, {"finite_scores"}),
        # On this polynomial a constant's errors are far from Gaussian, so its intervals miss too.
        (
            {"grid": {"widths": [1], "depths": [12]}, "data": {"fresh_signal": False}},
            {"collapsed_share", "coverage"},
        ),
        ({"data": {"validation_size": 2}, "top": {"replicates": 6}}, {"coverage"}),
    ],
)
def test_the_checks_on_scores(tmp_path, changes, expected):
    compute(study := small_study(**changes), tmp_path)
    assert failed(study, tmp_path) == expected


def test_a_grid_that_has_grown_is_incomplete(computed):
    study = register(Layout.at(computed), small_study(grid={"ensemble_sizes": [1, 2, 4]}))
    assert failed(study, computed) == {"complete_grid"}


def test_every_method_reproduces_bit_for_bit(tmp_path):
    compute(study := small_study(grid={"widths": [4], "depths": [1]}, methods=BRIEF), tmp_path)
    found = reproduction.reproduce(study, Layout.at(tmp_path), Runner("fused", "cpu"), 99, "")
    assert (found.holds, found.summary) == (True, "16 of 16 fits trained again are identical.")


def test_the_weekly_run_fails_once_training_has_changed(tmp_path, monkeypatch):
    monkeypatch.setenv("BDL_WAREHOUSE", str(tmp_path))
    compute(study := small_study(training={"steps": 600}), tmp_path)
    context, definitions = dg.build_schedule_context(), definitions_of([study])
    nightly_replicates, weekly_reproduction = definitions.schedules
    assert "max_replicates" in nightly_replicates.evaluate_tick(context).skip_message
    [wanted] = weekly_reproduction.evaluate_tick(context).run_requests
    job = definitions.resolve_job_def("check_reproduction_job")
    assert job.execute_in_process(wanted.run_config).success

    honest = reproduction.fit_task

    def brief(*arguments):
        task = honest(*arguments)
        return replace(task, training=replace(task.training, steps=5))

    monkeypatch.setattr(reproduction, "fit_task", brief)
    with pytest.raises(dg.Failure, match="0 of 8 fits"):
        job.execute_in_process(wanted.run_config)


def test_without_stored_datasets_there_is_no_snr_to_check(tmp_path):
    assert realised_snr(small_study(), Layout.at(tmp_path)).message == "No datasets to check."
