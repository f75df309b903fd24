"""Users' own methods, metrics and networks, from the study file to the scores."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from bdl_assets import load_fit
from bdl_assets.core.errors import InputError
from bdl_assets.core.plugins import Plugin
from bdl_assets.kinds import parse_study
from bdl_assets.pipeline.stage import StageContext
from bdl_assets.store.layout import Layout
from bdl_assets.work.runner import Runner
from bdl_assets_tests.brief import BRIEF
from bdl_assets_tests.studies import compute, rows, study_text

EXAMPLES = Path(__file__).parents[2] / "examples"
MINE = """
import numpy as np
import helper

DEGREE = 3

def basis(x):
    return np.vander(x[:, 0], DEGREE + 1)

def cubic(x, y, *, width, depth, seed, jitter=0.01):
    weights = np.linalg.lstsq(basis(x), y)[0]
    return lambda new, draws: basis(new) @ weights + helper.noise(seed, draws) * jitter

def level(x, y, *, width, depth, seed):
    return lambda new, draws: np.full((draws, len(new)), y.mean())

def mean_error(y, draws):
    return np.abs(y - draws.mean(axis=0)).mean()
"""
HELPER = (
    "import numpy\ndef noise(seed, n): return numpy.random.default_rng(seed).normal(size=(n, 1))"
)
BOTH = {'"mine:cubic"': {"jitter": [0.01, 0.1]}, '"mine:level"': {}}
ONE_CELL = {"widths": [4], "depths": [2]}


def study_with(folder, code=MINE, **changes):
    (folder / "mine.py").write_text(code)
    (folder / "helper.py").write_text(HELPER)
    return parse_study(study_text(**changes), "small.toml", folder / "small.toml")


def score_by_own_metrics(study, folder):
    context = StageContext(study, Layout.at(folder))
    study.kind.stages(study)[0].run(context)


@pytest.mark.parametrize(
    ("old", "new", "changes"),
    [
        ("DEGREE = 3", "DEGREE = 4", True),
        ("DEGREE = 3", "DEGREE  =  3  # a comment", False),
        ("y.mean()", "np.median(y)", True),
    ],
)
def test_an_id_follows_the_whole_file_but_not_its_comments(old, new, changes, tmp_path):
    ids = [
        study_with(tmp_path, code, methods=BOTH).variants[0].settings_id
        for code in (MINE, MINE.replace(old, new))
    ]
    assert (ids[0] != ids[1]) == changes


def test_a_function_can_use_joblibs_processes(tmp_path):
    (tmp_path / "mine.py").write_text(
        "from joblib import Parallel, delayed\n"
        "def square(n): return n * n\n"
        "def f(): return Parallel(2)(delayed(square)(n) for n in range(3))"
    )
    assert Plugin.find("mine:f", tmp_path).load()() == [0, 1, 4]


def test_predictions_that_are_not_finite_somewhere_make_a_fit_diverged(tmp_path):
    code = MINE.replace("y.mean())", "y.mean()) + np.sqrt(1 - new[:, 0] ** 2)")
    compute(study_with(tmp_path, code, grid=ONE_CELL, methods={'"mine:level"': {}}), tmp_path / "w")
    assert rows(tmp_path / "w", "SELECT DISTINCT status FROM fits") == [("diverged",)]


def test_a_method_is_scored_cached_and_trained_again_when_its_file_is_edited(tmp_path):
    folder = tmp_path / "w"
    assert compute(study_with(tmp_path, grid=ONE_CELL, methods=BOTH), folder) == 6
    errors = "SELECT value FROM {} AND metric = 'signal_l1' AND split = 'test' ORDER BY replicate"
    for method, predictor, within in (("level", "constant", 1e-6), ("cubic", "oracle", 0.01)):
        own = f"scores WHERE method = '{method}' AND variant != 'jitter=0.1' AND ensemble_size = 4"
        found, expected = (
            rows(folder, errors.format(table))
            for table in (own, f"baselines WHERE predictor = '{predictor}'")
        )
        np.testing.assert_allclose(found, expected, atol=within)
    (tmp_path / "unused.py").touch()
    assert compute(study_with(tmp_path, grid=ONE_CELL, methods=BOTH), folder) == 0
    edited = MINE.replace("y.mean()", "np.median(y)")
    assert compute(study_with(tmp_path, edited, grid=ONE_CELL, methods=BOTH), folder) == 6


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("return 1 / 0", r"ZeroDivisionError.* mine\.py, line 4: if width == 8: return 1 / 0"),
        ("raise SystemExit(3)", r"SystemExit: 3.* line 4"),
        ("return np.ones(2) @ np.ones(3)", r"ValueError.* line 4"),
        ("return lambda new, draws: new", r"the shape \(\d+, 1\), where .*\(40, \d+\).* line 4"),
        ("return lambda new, draws: 'text'", "could not convert"),
        ("return None", r"returns NoneType.* line 3: def moody"),
    ],
)
def test_a_failure_costs_its_cells_alone_and_names_the_users_line(body, words, tmp_path):
    code = f"""import numpy as np

def moody(x, y, *, width, depth, seed):
    if width == 8: {body}
    return lambda new, draws: np.tile(new[:, 0], (draws, 1))
"""
    grid, methods = {"widths": [4, 8], "depths": [1]}, {'"mine:moody"': {}, "mc_dropout": {}}
    compute(study_with(tmp_path, code, grid=grid, methods=methods), folder := tmp_path / "w")
    scored = rows(folder, "SELECT DISTINCT method, width FROM scores ORDER BY ALL")
    assert scored == [("mc_dropout", 4), ("mc_dropout", 8), ("moody", 4)]
    [(message, fits)] = rows(folder, "SELECT message, count(*) FROM errors GROUP BY ALL")
    assert re.search(words, message) and fits == 2, message


def test_cells_that_failed_are_tried_again(tmp_path):
    code = MINE.replace(
        "    return lambda new, draws: np.full",
        f"    open({str(tmp_path / 'ready')!r}).close()\n    return lambda new, draws: np.full",
    )
    study = study_with(tmp_path, code, grid=ONE_CELL, methods={'"mine:level"': {}})
    counts = "SELECT (SELECT count(*) FROM fits), count(*) FROM errors"
    compute(study, tmp_path / "w")
    assert rows(tmp_path / "w", counts) == [(0, 2)]
    (tmp_path / "ready").touch()
    compute(study, tmp_path / "w")
    assert rows(tmp_path / "w", counts) == [(2, 0)]


def test_a_metric_scores_stored_fits_without_training_them(tmp_path):
    changes = {"grid": ONE_CELL, "methods": {"mc_dropout": {}, '"mine:cubic"': {}}}
    compute(study_with(tmp_path, **changes), folder := tmp_path / "w")
    study = study_with(tmp_path, top={"metrics": ["mine:mean_error"]}, **changes)
    assert compute(study, folder) == 0
    score_by_own_metrics(study, folder)
    query = "SELECT value FROM scores WHERE metric = '{}' ORDER BY fit_id, split, ensemble_size"
    found, expected = (rows(folder, query.format(name)) for name in ("mean_error", "l1"))
    assert len(found) == 4 * 3 * 2
    np.testing.assert_allclose(found, expected, rtol=1e-6)
    broken = MINE.replace("draws.mean(axis=0)).mean()", "draws.mean(axis=0))")
    compute(
        study := study_with(tmp_path, broken, top={"metrics": "mine:mean_error"}, **changes), folder
    )
    with pytest.raises(InputError, match=r"one number, at mine\.py, line 17: def mean_error"):
        score_by_own_metrics(study, folder)


NETWORKS = """
from torch import nn
def same(inputs, outputs, width, depth):
    hidden = [m for _ in range(depth - 1) for m in (nn.Linear(width, width), nn.ReLU())]
    return nn.Sequential(nn.Linear(inputs, width), nn.ReLU(), *hidden, nn.Linear(width, outputs))
def noisy(inputs, outputs, width, depth):
    return nn.Sequential(nn.Linear(inputs, 9), nn.BatchNorm1d(9), nn.Linear(9, outputs))
def wrong(inputs, outputs, width, depth):
    return nn.Linear(inputs, 7)
"""


@pytest.mark.parametrize("noise_model", ["constant", "input_dependent"])
def test_a_module_has_the_gradients_and_the_prior_of_our_network_of_its_shape(
    noise_model, tmp_path
):
    from bdl_assets.inference.prior import prior_variance
    from bdl_assets.nets.engine import Examples
    from bdl_assets.nets.module import ModuleEngine

    training = {"network": ["mlp", "mine:same"], "noise_model": noise_model}
    study = study_with(tmp_path, NETWORKS, training=training, methods={"vi": {}})
    cells = study.cells("vi", study.architectures[-1])
    ours, theirs = study.network(cells[0]), study.network(cells[-1])
    # torch lays a matrix out as [fan_out, fan_in].
    layers = ours.unflatten(np.arange(ours.parameters))
    order = np.concatenate([part for matrix, bias in layers for part in (matrix.T.ravel(), bias)])
    rng, loss = np.random.default_rng(0), cells[0].likelihood.loss
    weights = rng.normal(0, 0.4, (3, ours.parameters)).astype("f4")
    examples = Examples(*rng.normal(size=(2, 2, 20, 1)).astype("f4"), np.array([0, 1, 1]))
    total, gradient = Runner("fused").engine.gradient(ours, weights, examples, loss)
    found = ModuleEngine().gradient(theirs, weights[:, order], examples, loss)
    np.testing.assert_allclose(found[0], total, rtol=1e-4)
    np.testing.assert_allclose(found[1], gradient[:, order], rtol=1e-3, atol=1e-4)
    np.testing.assert_array_equal(prior_variance(theirs, 1), prior_variance(ours, 1))


def test_every_method_that_takes_a_module_trains_it_and_gives_it_back(tmp_path):
    import torch

    methods = {name: BRIEF[name] for name in ("deep_ensemble", "vi", "swag", "sgld")}
    training = {"network": "mine:same", "learning_rate": 0.03}
    grid = {"widths": [12], "depths": [2]}
    changes = {"top": {"replicates": 1}, "grid": grid, "training": training, "methods": methods}
    compute(study_with(tmp_path, NETWORKS, **changes), folder := tmp_path / "w")
    (tmp_path / "mine.py").unlink()
    wanted = "metric = 'l1' AND split = 'test' AND ensemble_size = 4"
    scores = rows(folder, f"SELECT fit_id, value FROM scores WHERE {wanted}")
    assert len(scores) == 4
    for fit_id, l1 in scores:
        fit = load_fit(fit_id, folder)
        test = fit.data["test"]
        outputs = torch.stack([each(torch.tensor(test.x).float()) for each in fit.to_torch()])
        mean = outputs.mean(0)[:, 0].detach().numpy()
        assert np.abs(mean - test.y).mean() == pytest.approx(l1, rel=1e-4)
        assert l1 < 0.8 * np.abs(test.y - test.y.mean()).mean()


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"methods": {'"absent:f"': {}}}, r"there is no absent\.py"),
        ({"methods": {'"mine:absent"': {}}}, "mine has no function absent"),
        ({"methods": {'"mine:cubic"': {"trees": 3}}}, "unexpected keyword argument 'trees'"),
        ({"methods": {'"mine:cubic"': {"seed": 3}}}, "seed is given by the study"),
        ({"methods": {'"mine:cubic"': {"jitter": [1, "1"]}}}, "written alike"),
        ({"methods": {'"mine:hmc"': {}}}, "a method of ours is named hmc too"),
        ({"methods": {'"../mine:cubic"': {}}}, "name a function as module:function"),
        ({"top": {"metrics": ["mine:cubic"]}}, r"it is called as cubic\(y, draws\)"),
        ({"top": {"metrics": ["l1"]}}, "ours are always scored"),
        (
            {"training": {"network": "mine:same"}},
            "methods.mc_dropout works only on our own network",
        ),
        (
            {"training": {"network": "mine:same", "residual": True}, "methods": {"vi": {}}},
            "residual = true is for our own network",
        ),
        ({"training": {"network": "mine:noisy"}, "methods": {"vi": {}}}, "differently in training"),
        ({"training": {"network": "mine:wrong"}, "methods": {"vi": {}}}, r"\(16, 7\).*def wrong"),
    ],
)
def test_wrong_code_is_refused_with_the_file_before_any_work(changes, words, tmp_path):
    with pytest.raises(InputError, match=f"^small.toml: .*{words}"):
        study_with(tmp_path, MINE + NETWORKS + "hmc = cubic", **changes)


def test_only_a_sweep_takes_a_users_method():
    text = """name = "e"
[[experiment]]
kind = "capacity"
data = [{ signal = "sine" }]
grid = { widths = [1, 2, 4], depths = [1] }
methods."mine:cubic" = {}
"""
    with pytest.raises(InputError, match="works in a sweep only"):
        parse_study(text)


def test_the_examples_run_together_and_learn(tmp_path):
    shutil.copytree(EXAMPLES, folder := tmp_path / "examples")
    text = (folder / "study.toml").read_text()
    for old, new in {
        "replicates = 6": "replicates = 1",
        "samples = 200": "samples = 40\ntree_depth = 4",
        "[training]": "[training]\nsteps = 300\nlearning_rate = 0.02",
    }.items():
        assert old in text
        text = text.replace(old, new)
    compute(study := parse_study(text, path=folder / "study.toml"), tmp_path / "w")
    score_by_own_metrics(study, tmp_path / "w")
    at_largest = "FROM landscape WHERE split = 'test' AND ensemble_size = 40 AND metric ="
    errors = dict(rows(tmp_path / "w", f"SELECT (method, variant), mean {at_largest} 'signal_l1'"))
    assert len(errors) == 4 and max(errors.values()) < 0.4, errors  # a constant has 0.8
    assert errors["gaussian_process", "default"] < 0.08
    assert len(rows(tmp_path / "w", f"{at_largest} 'worst_error' AND mean > 0")) == 4
    assert rows(tmp_path / "w", "SELECT dataset FROM datasets")[0][0].startswith("signals.saddle3d")
