"""Choosing the next experiments."""

import pickle
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from bdl_assets import BayesianRegressor, load_model
from bdl_assets.core.errors import InputError
from bdl_assets.models.suggestions import batch
from bdl_assets.models.suggestions.campaign import Campaign
from bdl_assets.models.suggestions.places import Places
from bdl_assets.models.suggestions.process import Process, _kernels
from bdl_assets.models.suggestions.warp import Warp
from bdl_assets.tables.files import Sheet
from bdl_assets.tables.options import Reading, Roles

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
GRID = pd.DataFrame(product(np.linspace(0, 1, 21), np.linspace(0, 1, 21)), columns=["a", "b"])


def hill(x):
    return 10 - 20 * (np.square(x["a"] - 0.7) + np.square(x["b"] - 0.3))


def fitted(x, y):
    return BayesianRegressor(budget=0.2).fit(x, y)


@pytest.fixture(scope="module")
def on_hill():
    """Nothing within 0.15 of the top has been tried."""
    tried = GRID[hill(GRID) < 9.55].sample(30, random_state=0)
    return fitted(tried, hill(tried)), GRID.drop(tried.index).rename(index="c{}".format)


def sheet(frame):
    return Sheet(frame.set_axis(pd.RangeIndex(1, len(frame) + 1)), Reading(), (), 0)


def test_the_batch_finds_the_top_of_a_hill_and_keeps_the_candidates_index(on_hill):
    model, candidates = on_hill
    found = model.suggest(candidates)
    assert list(found) == ["a", "b", "mean", "lower", "upper", "chance"]
    pd.testing.assert_frame_equal(found[["a", "b"]], candidates.loc[found.index])
    assert found.index.is_unique and len(found) == 5
    assert hill(found).max() > 9.9 and found["chance"].iloc[0] > 0.5
    assert hill(found).between(found["lower"], found["upper"]).sum() >= 4
    assert "are likely to gain" in found.attrs["outlook"]
    assert hill(model.suggest(candidates, 3, "minimize")).min() == hill(candidates).min()


def test_candidates_that_are_plainly_worse_are_said_to_gain_nothing(on_hill):
    model, candidates = on_hill
    found = model.suggest(candidates[hill(candidates) < 3])
    assert found["chance"].max() < 0.05 and "unlikely to gain" in found.attrs["outlook"]


def test_near_copies_of_the_best_candidate_do_not_fill_the_batch(on_hill):
    model, candidates = on_hill
    first = model.suggest(candidates, 1)[["a", "b"]]
    copies = pd.concat([first + 1e-6 * step for step in range(1, 9)]).assign(copy=True)
    found = model.suggest(pd.concat([candidates, copies]))
    assert (np.abs(found[["a", "b"]] - first.iloc[0]).max(axis=1) < 1e-3).sum() <= 2


def test_failures_that_are_written_as_a_far_number_do_not_hide_the_top():
    tried = GRID[hill(GRID) < 9.55].sample(30, random_state=0)
    y = hill(tried).mask(hill(tried).rank() <= 3, -999)
    found = fitted(tried, y).suggest(GRID.drop(tried.index))
    assert hill(found).max() > 9.8 and found["upper"].max() < 20


@settings(derandomize=True, deadline=None, max_examples=25)
@given(
    st.lists(st.sampled_from([-999, 0, 0.1, 1, 2, 3, 1e6]), max_size=12), st.sampled_from([1, -1])
)
def test_a_warp_keeps_the_order_of_results_and_can_be_undone(y, sign):
    warp, values = Warp.of(np.array(y, float), sign), np.array([-2e3, -999, -5, 0, 0.5, 3, 50, 2e6])
    assert (np.diff(warp(values)) > 0).all()
    np.testing.assert_allclose(warp.undone(warp(values)), values, rtol=1e-6, atol=1e-6)


def test_exploring_goes_where_nothing_has_been_tried():
    tried = GRID[GRID["a"] < 0.4].sample(40, random_state=0)
    model = fitted(tried.to_numpy(), np.sin(6 * tried["a"]) * np.cos(5 * tried["b"]))
    found = model.suggest(GRID.drop(tried.index).to_numpy(), 4, "explore")
    assert (found[0] > 0.5).all() and np.ptp(found[1]) > 0.4 and "chance" not in found


def test_noise_is_not_said_to_promise_a_gain():
    tried = GRID.sample(40, random_state=0)
    model = fitted(tried, np.random.default_rng(0).normal(size=40))
    found = model.suggest(GRID.drop(tried.index))
    assert "no pattern yet" in found.attrs["outlook"] and found["chance"].max() < 0.2


def test_a_saved_model_holds_no_results_and_says_that_it_suggests_without_them(on_hill, tmp_path):
    model, candidates = on_hill
    model.save(tmp_path)
    pickled = pickle.dumps(model)
    assert model._results.scores["y"].to_numpy().tobytes() not in pickled
    for loaded in (load_model(tmp_path), pickle.loads(pickled)):
        with pytest.warns(UserWarning, match="does not know what has been tried"):
            found = loaded.suggest(candidates)
        np.testing.assert_allclose(found["mean"], model.predict(found[["a", "b"]]))
        assert hill(found).max() > 9


@pytest.mark.parametrize(
    ("rows", "options", "cause"),
    [
        (0, {}, "no candidates"),
        (3, {}, "only 3 candidates"),
        (9, {"count": 0}, "whole number from 1"),
        (9, {"count": 2.0}, "whole number from 1"),
        (9, {"goal": "max"}, "must be 'maximize'"),
    ],
)
def test_an_impossible_request_names_its_cause(on_hill, rows, options, cause):
    with pytest.raises(InputError, match=cause):
        on_hill[0].suggest(on_hill[1].head(rows), **options)


@pytest.mark.parametrize("results", [[], [1.0, 2.0], [0.0] * 12])
def test_with_nothing_to_learn_the_batch_tries_every_level_and_repeats_no_result(results):
    design = pd.DataFrame(product("abcd", "wxyz", [1, 10, 100]), columns=["p", "q", "dose"])
    frame = design.assign(y=pd.Series(results, dtype=float), row=range(1, 49))
    frame = pd.concat([frame, design.head(len(results)).assign(row=range(49, 49 + len(results)))])
    campaign = Campaign.of(sheet(frame), Roles("y"))
    found = campaign.suggest("maximize", 4, 0, 1)
    rows = found.table(campaign.candidates)
    assert "only spread" in found.outlook and list(rows) == list(frame) and rows.index.max() <= 48
    tried = pd.concat([design.head(len(results)), rows])
    assert tried["p"].nunique() == tried["q"].nunique() == 4
    assert [note.text.flags for note in found.notes] == [
        "'row' is set aside: it only numbers the rows."
    ]


TRIED = GRID.index % 37 == 0


@pytest.mark.parametrize(
    ("later", "reason"),
    [
        (hill(GRID).where(TRIED), "no candidate has"),
        (hill(GRID).where(TRIED | (GRID.index == 1)), "few candidates have"),
        (np.where(TRIED, np.where(hill(GRID) > 5, "good", "poor"), "planned"), "no result has"),
    ],
)
def test_a_column_that_is_filled_in_afterwards_is_not_learnt_from(later, reason):
    campaign = Campaign.of(sheet(GRID.assign(later=later, y=hill(GRID).where(TRIED))), Roles("y"))
    assert list(campaign.sides.results.frame) == ["a", "b"] and len(campaign.y) == 12
    assert reason in campaign.notes[0].text.flags


def test_a_model_that_leans_on_such_a_column_warns_and_still_finds_the_top():
    tried = GRID[hill(GRID) < 9.55].sample(30, random_state=0)
    model = fitted(tried.assign(purity=hill(tried)), hill(tried))
    with pytest.warns(UserWarning, match="'purity' cannot guide the choice"):
        found = model.suggest(GRID.drop(tried.index).assign(purity=np.nan))
    assert hill(found).max() > 9.9 and found["chance"].max() > 0.5


def test_a_row_that_has_only_a_name_is_no_candidate():
    frame = GRID.assign(y=hill(GRID).where(TRIED)).reindex(range(len(GRID) + 3))
    frame = frame.astype({"a": object}).fillna({"a": "-"})
    campaign = Campaign.of(sheet(frame.assign(name=frame.index.map("run {}".format))), Roles("y"))
    assert len(campaign.candidates) == (~TRIED).sum() and "3 rows" in campaign.notes[0].text.flags


def test_each_file_has_its_own_decimal_mark():
    results = GRID[TRIED].assign(y=hill(GRID)).round(2)
    with_commas = results.map(lambda cell: str(cell).replace(".", ","))
    others = sheet(GRID[~TRIED].round(2).astype(str))
    plain, mixed = (Campaign.of(sheet(each), Roles("y"), others) for each in (results, with_commas))
    np.testing.assert_array_equal(
        *(each.sides.places((), ()).coordinates for each in (plain, mixed))
    )


def test_a_percentage_that_has_reached_100_cannot_be_beaten():
    tried = GRID.sample(20, random_state=0)
    y = (hill(tried) - hill(tried).min()) / np.ptp(hill(tried)) * 100
    found = fitted(tried, y).suggest(GRID.drop(tried.index))
    assert found["upper"].max() == 100 and not found["chance"].any()


@pytest.mark.parametrize(
    ("y", "cause"), [([1, 2, 3], "no candidates"), (["good", "bad", None], "holds classes")]
)
def test_a_sheet_that_allows_no_suggestion_names_the_cause(y, cause):
    with pytest.raises(InputError, match=cause):
        Campaign.of(sheet(pd.DataFrame({"a": [1, 5, 2], "y": y})), Roles("y"))


def test_the_process_has_the_moments_of_the_textbook_s_formulas():
    random = np.random.default_rng(0)
    places = Places(
        np.array([random.random(20), random.integers(3, size=20)]), np.array([0, 1]) > 0
    )
    y, repeats = random.normal(size=12), random.integers(1, 4, 12)
    process = Process.fit(places[:12], y, repeats, 0.2, random)
    means, covariances, held_out = [], [], []
    for kernel, scales in zip(
        _kernels(process.scales, places, places), process.scales, strict=True
    ):
        kernel = kernel + np.diag(scales[-1] + 1e-3 + 0.2 / np.r_[repeats, np.ones(8)])
        weights = np.linalg.solve(kernel[:12, :12], kernel[:12, 12:])
        means.append(y @ weights)
        covariances.append(kernel[12:, 12:] - kernel[12:, :12] @ weights)
        held_out.append(kernel[0, 1:12] @ np.linalg.solve(kernel[1:12, 1:12], y[1:]))
    expected = np.mean(covariances, axis=0) + np.cov(means, rowvar=False, ddof=0)
    np.testing.assert_allclose(
        process.covariance(places[12:]) + process.noise * np.eye(8), expected, atol=1e-4
    )
    moments = np.mean(means, axis=0), expected.diagonal()
    np.testing.assert_allclose(process.moments(places[12:]), moments, atol=1e-4)
    assert process.held_out_means[0] == pytest.approx(np.mean(held_out), abs=1e-4)


def test_a_row_s_twin_adds_nothing_to_a_batch():
    a, b = np.random.default_rng(0).normal(size=(2, 4000))
    draws, tiers = np.array([a, a - 0.01, 0.9 * b - 0.3]), np.zeros(3)
    assert batch.improving(draws, 1, 2, tiers).tolist() == [0, 2]
    chosen, learnt = batch.informative(draws, 1, tiers)
    assert chosen[0] < 2 and learnt == pytest.approx(2 / 2.81, abs=0.02)
    assert batch.informative(draws, 2, tiers)[0][1] == 2


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.lists(st.integers(0, 2), min_size=1, max_size=8), st.data())
def test_a_batch_has_different_rows_and_empties_each_tier_in_turn(tiers, data):
    count, tiers = data.draw(st.integers(1, len(tiers))), np.array(tiers)
    scales = np.array([data.draw(st.sampled_from([0, 1e-9, 1, 1e9])) for _ in tiers])
    draws = scales[:, None] * stats.norm.rvs(size=(len(tiers), 20), random_state=0)
    for rows in (
        batch.improving(draws, 0, count, tiers),
        batch.informative(draws, count, tiers)[0],
    ):
        assert len(set(rows)) == count and tiers[rows].tolist() == sorted(tiers)[:count]
