"""What every engine must do."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from bdl_assets.core.errors import InputError
from bdl_assets.nets.architecture import Network
from bdl_assets.nets.engine import Recipe
from bdl_assets_tests.nets.cases import CASES, CHECKS, RESIDUAL, WIDE, Case


@pytest.mark.parametrize("check", CHECKS)
@pytest.mark.parametrize("name", CASES)
def test_the_engine_matches_the_reference(engine, name, check):
    check(engine, CASES[name])


@pytest.mark.parametrize("name", RESIDUAL)
def test_a_residual_network_matches_the_reference(engine, name):
    for check in CHECKS:
        check(engine, RESIDUAL[name])


@pytest.mark.parametrize("seed", range(10))
def test_the_engine_matches_the_reference_at_random_sizes(engine, seed):
    sizes = np.random.default_rng(seed).integers(1, [40, 4, 20, 20, 200, 200]).tolist()
    case = Case(Network(*sizes[:4]), Recipe(3, sizes[4], 0.003, dropout=0.1), rows=sizes[5])
    for check in CHECKS:
        check(engine, case)


def test_one_engine_serves_several_threads(engine):
    with ThreadPoolExecutor(4) as pool:
        for weights in pool.map(WIDE.train, [engine] * 4):
            assert_array_equal(weights, WIDE.train(engine))


def test_a_nan_weight_shows_in_its_network_and_in_no_other(engine):
    case = replace(WIDE)
    case.weights[0, 0] = np.nan
    for call in (Case.train, Case.predict, lambda case, e: case.gradient(e)[1]):
        result = call(case, engine)
        assert np.isnan(result[0]).any()
        assert_array_equal(result[1:], call(WIDE, engine)[1:])


def test_divergence_gives_non_finite_weights(engine):
    assert not np.isfinite(replace(WIDE, recipe=Recipe(20, 64, 1e30)).train(engine)).all()


def test_no_steps_change_nothing(engine):
    assert_array_equal(replace(WIDE, recipe=Recipe(0, 64, 0.01)).train(engine), WIDE.weights)


def test_training_leaves_its_inputs_and_denormals_as_they_were(engine):
    case, fresh = replace(WIDE), replace(WIDE)
    case.weights.flags.writeable = False
    case.train(engine)
    assert_array_equal(case.weights, fresh.weights)
    assert_array_equal(case.examples.x, fresh.examples.x)
    assert np.float32(1e-30) * np.float32(1e-10) > 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"weights": WIDE.weights[:, 1:]}, "weights has shape"),
        ({"keys": WIDE.keys[1:]}, "keys has shape"),
        ({"examples": replace(WIDE.examples, source=np.full(5, 2))}, "source"),
        ({"recipe": Recipe(1, 0, 0.01)}, "batch_size"),
        ({"recipe": Recipe(1, 1, 0.01, dropout=1.0)}, "dropout"),
        ({"recipe": Recipe(1, 1, 0.01, adam_beta2=1.0)}, "adam_beta2"),
        ({"recipe": Recipe(1, 1, 0.01, "gaussian")}, "2 outputs"),
    ],
)
def test_invalid_arguments_are_refused(engine, change, message):
    case = replace(WIDE)
    vars(case).update(change)
    with pytest.raises(InputError, match=message):
        case.train(engine)
