"""What holds for every method."""

from dataclasses import replace

import numpy as np
import pytest

from bdl_assets.data.spec import Replicate
from bdl_assets.data.synthetic import SyntheticSpec
from bdl_assets.inference import DEFAULT_METHOD, METHODS, methods_with
from bdl_assets.inference.settings import Training
from bdl_assets.nets.fused import FusedEngine
from bdl_assets.work.fitting import FitTask, fit_batch
from bdl_assets.work.scoring import ScoreTask, score_batch
from bdl_assets_tests.brief import BRIEF

ENGINE = FusedEngine()
X = np.tile(np.linspace(-1.5, 1.5, 31, dtype=np.float32)[:, None], (2, 1, 1))
every_method = pytest.mark.parametrize("name", METHODS)


def data(count=2, noise="gaussian", rows=100, snr_db=20.0):
    spec = SyntheticSpec("polynomial", 3, noise, snr_db, train_size=rows)
    return [Replicate(spec, number, 0).draw() for number in range(count)]


def fitted(name, datasets, settings, engine=ENGINE, shape=(7, 2), first_key=0, **training):
    training, config = Training(**{"steps": 60} | training), METHODS[name].Config(**settings)
    keys = first_key + np.arange(len(datasets), dtype=np.uint64)
    task = FitTask(
        name, training.network(*shape, 1), training.likelihood(), training, config, datasets, keys
    )
    return fit_batch(task, engine)


def scored(name, result, datasets, size):
    scores = score_batch(ScoreTask(name, result.fit, datasets, (size,)), ENGINE)
    return {metric: values.mean() for (split, metric), values in scores.items() if split == "test"}


@every_method
@pytest.mark.parametrize("noise_model", ["constant", "input_dependent"])
def test_a_draw_is_one_function_whatever_else_is_in_the_batch(name, noise_model):
    both = fitted(name, data(), BRIEF[name], noise_model=noise_model).fit
    alone = fitted(name, data()[1:], BRIEF[name], first_key=1, noise_model=noise_model).fit
    many = METHODS[name].predict(both, X, 4, ENGINE)
    few = METHODS[name].predict(alone, X[1:, 20:5:-1], 2, ENGINE)
    assert many.draws.std(axis=1).mean(axis=-1).min() > 1e-3
    np.testing.assert_allclose(few.draws, many.draws[1:, :2, 20:5:-1], atol=1e-5)
    noise = np.broadcast_to(many.noise, many.draws.shape)
    assert noise.min() > 0
    assert np.ptp(noise, axis=-1).any() == (noise_model == "input_dependent")


@every_method
def test_rescaling_y_shifts_log_densities_by_its_logarithm(name):
    [dataset], c = data(1), 64.0
    larger = {k: replace(v, y=c * v.y, signal=c * v.signal) for k, v in dataset.items()}
    results = [(fitted(name, [one], BRIEF[name]), [one]) for one in (dataset, larger)]
    small, large = (scored(name, *result, 4) for result in results)
    assert large["nll"] - small["nll"] == pytest.approx(np.log(c), abs=1e-4)
    assert large["crps"] / small["crps"] == pytest.approx(c, rel=1e-4)
    before, after = (result.fit.diagnostics for result, _ in results)
    if evidence := METHODS[name].CAPABILITIES.evidence:
        change = evidence.sign * (after[evidence.diagnostic] - before[evidence.diagnostic])
        assert change == pytest.approx([-100 * np.log(c)])


@every_method
def test_training_that_blows_up_is_a_status(name):
    assert fitted(name, data(), BRIEF[name], learning_rate=1e30).statuses == ["diverged"] * 2


@every_method
def test_at_its_defaults_the_calibrated_interval_holds_nine_points_in_ten(name):
    datasets = data(rows=256)
    scores = scored(name, fitted(name, datasets, {}, shape=(20, 2), steps=2000), datasets, 40)
    assert 0.85 <= scores["coverage_90"] <= 0.96
    assert scores["signal_l1"] < 0.08
    if name in ("hmc", "mclmc", "laplace"):
        assert scores["raw_aleatoric_std"] == pytest.approx(0.1, rel=0.1)


@every_method
def test_noise_that_depends_on_the_input_is_learnt(name):
    # A low SNR, so that the noise exceeds the variance that dropout's masks add.
    datasets = data(1, "input_dependent", rows=512, snr_db=5.0)
    settings = BRIEF[name] | ({"iterations": 2000} if name == "vi" else {})
    result = fitted(
        name, datasets, settings, shape=(20, 2), steps=2000, noise_model="input_dependent"
    )
    std = np.sqrt(METHODS[name].predict(result.fit, X[:1], 4, ENGINE).noise.mean(axis=1))[0]
    # The truth is 1 + 0.8x: about 3.5 times as much in the last third as in the first.
    assert std[-10:].mean() > 2 * std[:10].mean()


def test_an_ensemble_of_one_is_its_member():
    one, three = (fitted("deep_ensemble", data(), {"members": m}).fit for m in (1, 3))
    member = ENGINE.predict(three.network, three.arrays["weights"][:, 0], X)[..., 0]
    np.testing.assert_array_equal(METHODS["deep_ensemble"].predict(one, X, 1, ENGINE).draws, member)


@pytest.mark.parametrize(
    ("capability", "expected"),
    [
        ("classifies", ["mc_dropout", "deep_ensemble", "vi", "sgld", "hmc", "mclmc", "swag"]),
        ("adversarial_training", ["mc_dropout", "deep_ensemble"]),
        ("reference", ["hmc"]),
        ("independent_members", ["deep_ensemble"]),
        ("evidence", ["vi", "laplace"]),
    ],
)
def test_methods_are_found_by_their_capabilities(capability, expected):
    assert methods_with(lambda method: getattr(method, capability)) == expected


@every_method
def test_a_method_declares_the_prior_scale_of_its_config(name):
    method = METHODS[name]
    if "prior_scale" in vars(method.Config()):
        assert method.CAPABILITIES.prior_scale(method.Config(prior_scale=3.0)) == 3.0
    else:
        assert method.CAPABILITIES.prior_scale(method.Config()) is None


@pytest.mark.parametrize("rate", [0.0, 0.1])
def test_dropout_is_declared_deterministic_exactly_when_its_draws_are_equal(rate):
    method, fit = METHODS[DEFAULT_METHOD], fitted(DEFAULT_METHOD, data(), {"rate": rate}).fit
    draws_differ = np.ptp(method.predict(fit, X, 4, ENGINE).draws, axis=1).any()
    assert method.CAPABILITIES.deterministic(fit.config) != draws_differ
