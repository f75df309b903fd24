"""Two logits have the shape of a mean and a log variance. Only the likelihood tells them apart."""

from functools import cache

import numpy as np
import pytest
from scipy.special import softmax

from bdl_assets.core.errors import InputError
from bdl_assets.data.dataset import Split
from bdl_assets.inference import METHODS, methods_with
from bdl_assets.inference.method import Problems
from bdl_assets.inference.settings import Training
from bdl_assets.nets.architecture import Network
from bdl_assets.nets.fused import FusedEngine
from bdl_assets.nets.likelihood import Categorical
from bdl_assets.work.fitted import FittedModel
from bdl_assets.work.fitting import FitTask, fit_batch
from bdl_assets.work.measuring import Attacks, MeasureTask, Probe, measure_batch
from bdl_assets.work.scoring import ScoreTask, score_batch
from bdl_assets_tests.brief import BRIEF

ENGINE, BOX, DRAWS = FusedEngine(), (-1.0, 1.0), 4
every_classifier = pytest.mark.parametrize("name", methods_with(lambda method: method.classifies))


def half_planes(seed):
    """The class is the sign of the first input."""
    x = np.random.default_rng(seed).uniform(*BOX, (200, 2))
    return Split(x, (x[:, 0] > 0).astype(np.int64), np.full(len(x), np.nan))


DATASET = {split: half_planes(i) for i, split in enumerate(["train", "validation", "test", "ood"])}


def fit(name, dataset, noise_model):
    training = Training(steps=300, learning_rate=0.02, noise_model=noise_model)
    task = FitTask(
        method=name,
        network=training.network(width=8, depth=1, inputs=2, classes=2),
        likelihood=training.likelihood(classes=2),
        training=training,
        config=METHODS[name].Config(**BRIEF[name]),
        datasets=[dataset],
        keys=np.ones(1, np.uint64),
        box=BOX,
    )
    return fit_batch(task, ENGINE)


@cache
def classifier(name):
    return fit(name, DATASET, "categorical")


@every_classifier
def test_two_classes_are_predicted_and_scored_as_classes(name):
    fitted, test = classifier(name), DATASET["test"]
    assert fitted.statuses == ["ok"]
    logits = FittedModel(name, fitted.fit, DATASET, DRAWS, ENGINE).outputs(test.x)
    assert logits.shape == (DRAWS, len(test.y), 2)
    true_class = softmax(logits, axis=-1).mean(axis=0)[np.arange(len(test.y)), test.y]

    scores = score_batch(ScoreTask(name, fitted.fit, [DATASET], (DRAWS,)), ENGINE)
    assert [metric for split, metric in scores if split == "test"] == ["error_rate", "nll"]
    assert scores["test", "error_rate"].item() == np.mean(true_class < 0.5) < 0.06
    assert scores["test", "nll"].item() == pytest.approx(-np.log(true_class).mean(), rel=1e-4)


@every_classifier
def test_attacks_on_two_classes_flip_the_points_near_the_boundary(name):
    probe = Probe(DRAWS, attacks=Attacks(radii=(0.3,), steps=5, restarts=1), every_attack=True)
    task = MeasureTask(name, classifier(name).fit, [DATASET], [False], probe, BOX)
    [measurements] = measure_batch(task, ENGINE)
    values = {(m.metric, m.attack, m.radius): m.value for m in measurements if m.split == "test"}
    to_boundary = np.abs(DATASET["test"].x[:, 0])
    assert values["risk", "pgd", 0.3] == pytest.approx(np.mean(to_boundary < 0.3), abs=0.08)
    smallest_radius = values["smallest_radius", "targeted", None]
    assert smallest_radius == pytest.approx(np.median(to_boundary), abs=0.1)
    assert 0 < values["uncertainty", "pgd", 0.3] <= np.log(2)


def test_integer_targets_are_numbers_under_a_gaussian_likelihood():
    floats = {name: Split(s.x, s.y.astype(float), s.signal) for name, s in DATASET.items()}
    expected, actual = (
        score_batch(ScoreTask("vi", fit("vi", data, "input_dependent").fit, [data], (2,)), ENGINE)
        for data in (floats, DATASET)
    )
    assert ("test", "crps") in actual
    np.testing.assert_equal(actual, expected)


@pytest.mark.parametrize("name", methods_with(lambda method: not method.classifies))
def test_a_method_that_cannot_classify_refuses_two_classes(name):
    with pytest.raises(InputError, match="cannot classify"):
        classifier(name)


def test_a_network_must_have_its_likelihoods_outputs():
    train = DATASET["train"]
    with pytest.raises(InputError, match=r"network\.outputs is 1"):
        Problems(Network(8, 1, inputs=2), Categorical(2), Training(), None, train.x, train.y)
