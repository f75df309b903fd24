import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from bdl_assets import load_fit
from bdl_assets.inference import METHODS
from bdl_assets.kinds import parse_study
from bdl_assets_tests.brief import BRIEF
from bdl_assets_tests.studies import compute, rows, study_text

# These two multiply matrices in float32, whose rounding depends on their sizes.
TOLERANCES = {"laplace": 1e-6, "swag": 1e-6}
MINE = """import numpy as np
def line(x, y, *, width, depth, seed, extra=()):
    return lambda new, draws: new[:, 0] * np.random.default_rng(seed).normal(size=(draws, 1))
"""


@pytest.fixture(scope="module")
def warehouse(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fits")
    (folder / "mine.py").write_text(MINE)
    text = study_text(
        grid={"widths": [5], "depths": [2]},
        training={"activation": "tanh", "noise_model": ["constant", "input_dependent"]},
        methods=BRIEF | {'"mine:line"': {"extra": [[1, 2]]}},
    )
    compute(parse_study(text, path=folder / "small.toml"), folder / "w")
    (folder / "mine.py").unlink()
    return folder / "w"


@pytest.fixture(scope="module")
def residual_warehouse(tmp_path_factory):
    folder = tmp_path_factory.mktemp("residual")
    text = study_text(
        grid={"widths": [5], "depths": [3]},
        training={"activation": "tanh", "residual": [False, True], "adam_beta2": 0.9},
        methods=BRIEF | {"laplace": {"prior_scale": "learnt", "members": 2}},
    )
    compute(parse_study(text, path=folder / "small.toml"), folder / "w")
    return folder / "w"


def fits_of(warehouse, method):
    found = rows(warehouse, f"SELECT fit_id FROM fits WHERE method = '{method}' AND replicate = 1")
    return [load_fit(fit_id, warehouse) for (fit_id,) in found]


def assert_gives_its_scores(fit, warehouse, tolerance):
    stored = f"SELECT split, ensemble_size, value FROM scores WHERE fit_id = '{fit.fit_id}'"
    scores = rows(warehouse, f"{stored} AND metric = 'l1'")
    assert scores
    for split, size, l1 in scores:
        x, y = fit.data[split].x, fit.data[split].y
        draws = fit.predict(x, size)
        if fit.method == "laplace":  # scoring takes a prefix of all draws, which rounds otherwise
            fewer, draws = draws, fit.predict(x)[:size]
            np.testing.assert_allclose(fewer, draws, atol=1e-4)
        assert np.abs(draws.mean(axis=0) - y).mean() == pytest.approx(l1, rel=tolerance)


@pytest.mark.parametrize("method", [*METHODS, "line"])
def test_predictions_give_the_stored_scores_back(warehouse, method):
    for fit in fits_of(warehouse, method):
        assert_gives_its_scores(fit, warehouse, TOLERANCES.get(method, 1e-12))


@pytest.mark.parametrize("method", METHODS)
def test_torch_modules_predict_alike_in_the_datas_units(warehouse, method):
    x = np.linspace(-2, 2, 9)
    for fit in fits_of(warehouse, method):
        modules = fit.to_torch()
        outputs = torch.stack([each(torch.tensor(x).float()[:, None]) for each in modules])
        np.testing.assert_allclose(outputs.detach()[..., 0], fit.predict(x), atol=2e-4)
        kinds = {type(part).__module__ for each in modules for part in each.modules()}
        assert method == "laplace" or all(kind.startswith("torch.nn") for kind in kinds)


@pytest.mark.parametrize("method", METHODS)
def test_a_residual_fit_gives_its_scores_and_torch_modules(residual_warehouse, method):
    x = np.linspace(-2, 2, 9)
    plain, fit = sorted(fits_of(residual_warehouse, method), key=lambda each: each.variant)
    assert np.abs(fit.predict(x) - plain.predict(x)).max() > 0.01
    assert_gives_its_scores(fit, residual_warehouse, TOLERANCES.get(method, 1e-12))
    outputs = torch.stack([each(torch.tensor(x).float()[:, None]) for each in fit.to_torch()])
    np.testing.assert_allclose(outputs.detach()[..., 0], fit.predict(x), atol=2e-4)


@pytest.mark.parametrize("method", ["hmc", "mclmc", "sgld"])
def test_arviz_finds_the_stored_r_hat_in_the_chains(warehouse, method):
    from arviz_stats import rhat

    fit = fits_of(warehouse, method)[0]
    chains = fit.to_arviz()
    stored = f"SELECT diagnostic, value FROM diagnostics WHERE fit_id = '{fit.fit_id}'"
    diagnostics, found = dict(rows(warehouse, stored)), rhat(chains)
    assert float(found["prediction"]) == pytest.approx(diagnostics["r_hat"], rel=1e-4)
    assert float(found["prediction_ood"]) == pytest.approx(diagnostics["r_hat_ood"], rel=1e-4)
    assert dict(chains["kept"].sizes) == {"chain": 4, "draw": 1, "weight": 46}


def test_a_users_method_is_trained_again_for_new_points_from_the_stored_source(warehouse):
    [fit] = fits_of(warehouse, "line")
    x = fit.data["test"].x[:1]
    slopes = fit.predict(x) / x
    np.testing.assert_allclose(fit.predict([5.0, 7.0]), slopes * [5, 7], rtol=1e-4)


def test_fits_of_the_first_release_load(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "formats/1/warehouse.tar.xz", tmp_path)
    found = rows(tmp_path, "SELECT min(fit_id) FROM fits GROUP BY method")
    assert found
    for (fit_id,) in found:
        assert_gives_its_scores(load_fit(fit_id, tmp_path), tmp_path, 1e-4)


def test_the_example_in_the_docs_runs(warehouse, monkeypatch):
    monkeypatch.setenv("BDL_WAREHOUSE", str(warehouse))
    page = (Path(__file__).parents[2] / "docs" / "comparing.md").read_text(encoding="utf-8")
    exec(page.split("```python")[1].split("```")[0], names := {})
    assert (names["draws"].shape, len(names["modules"])) == ((4, 96), 4)


def test_wrong_uses_are_named(warehouse):
    sampled, plain, own = (fits_of(warehouse, name)[0] for name in ("hmc", "vi", "line"))
    for call, words in [
        (lambda: load_fit("0' OR 1", warehouse), "No study in .* has the fit"),
        (lambda: sampled.predict([0.5], 5), "this fit has draws = 4"),
        (lambda: plain.predict(np.ones((3, 2))), r"must be \[point, 1\]"),
        (lambda: plain.predict([np.nan]), "missing or infinite"),
        (lambda: plain.predict([1], 0), "above 0"),
        (plain.to_arviz, "vi has no chains"),
        (own.to_torch, "its networks are unknown"),
    ]:
        with pytest.raises(ValueError, match=words):
            call()
