"""Explaining and evaluating a model, on a table with known effects."""

import io
import json
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from click.testing import CliRunner

from bdl_assets import BayesianClassifier, BayesianRegressor, load_model
from bdl_assets.cli import main
from bdl_assets.models.inspection import contributions

REAL = ["strong", "curved", "kind", "weak"]


def table(seed, count, idle=20, noise=0.5):
    rng = np.random.default_rng(seed)
    x = pd.DataFrame(rng.normal(size=(count, idle))).add_prefix("idle")
    x[["strong", "curved", "weak"]] = rng.normal(size=(count, 3))
    x["kind"] = rng.choice(["a", "b", "c"], count)
    signal = 3 * x["strong"] + 1.5 * x["curved"] ** 2 + 2 * (x["kind"] == "a") + 0.4 * x["weak"]
    return x, (signal + noise * rng.normal(size=count)).rename("y")


@pytest.fixture(scope="module")
def small():
    return BayesianRegressor(budget=0.25).fit(*table(0, 1300, idle=1))


@pytest.fixture(scope="module")
def folder(small, tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("explained")):
        small.save("model")
        x, y = table(1, 200, idle=1)
        x.assign(y=y, id=[f"{row:03d}" for row in range(200)], mean="=1").to_csv(
            "new.csv", index=False
        )
        yield


def bdl(*arguments, code=0):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def test_true_columns_rank_first_and_few_useless_ones_seem_to_matter():
    found = BayesianRegressor(budget=0.2).fit(*table(0, 1300)).explain()
    assert list(found) == ["column", "importance", "low", "high"]
    assert list(found["column"][:4]) == REAL and (found["low"][:4] > 0).all()
    assert (found["low"][4:] > 0).sum() <= 2 and (found["high"][4:] < 0.05).all()
    # Shuffling it adds a Gaussian error of deviation 3√2 to one of 0.5.
    assert found["importance"][0] == pytest.approx(
        0.798 * (np.hypot(3 * 2**0.5, 0.5) - 0.5), rel=0.1
    )


def test_columns_that_stand_in_for_each_other_are_named():
    x, y = table(0, 200, idle=1)
    twins = x.assign(twin=-np.exp(x["strong"]), code=x["kind"].map({"a": "y", "b": "x", "c": "z"}))
    with pytest.warns(UserWarning) as caught:
        BayesianRegressor(budget=0.01).fit(twins, y).explain()
    assert [str(each.message).partition(" are so")[0] for each in caught] == [
        "'strong' and 'twin'",
        "'kind' and 'code'",
    ]


def assert_as_shap(model, predict, training):
    """With few columns the steps sample Shapley values. With many, gradients come near them."""
    import shap  # slow to import

    x, background = training[:15], np.random.default_rng(0).permuted(training[:300], axis=0)
    # With three columns it goes through every coalition. ExactExplainer would first be compiled.
    exact = shap.KernelExplainer(predict, background).shap_values(x, l1_reg=False, silent=True)
    for few_columns, tolerance in ((12, 0.15), (0, 0.2)):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(contributions, "FEW_COLUMNS", few_columns)
            errors = model.explain(x).to_numpy()[:, :3] - exact
        assert errors.std(axis=0).mean() < tolerance * exact.std()  # the base values differ


def test_contributions_agree_with_shap_also_where_columns_interact():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (1300, 3))
    y = np.exp(x[:, 0] + np.sin(2 * x[:, 1]) * (1 + x[:, 2]) / 2 + rng.normal(0, 0.1, 1300))
    model = BayesianRegressor(budget=0.15).fit(x, y)
    assert_as_shap(model, model.predict, x)


@pytest.mark.parametrize("cuts", [[0], [-1, 1]])
def test_a_classifier_s_contributions_add_up_to_a_probability(cuts):
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (600, 3))
    y = np.digitize(2 * x[:, 0] + x[:, 1] + rng.logistic(0, 0.5, 600), cuts)
    model = BayesianClassifier(budget=0.3).fit(x, y)
    found, probabilities = model.explain(x[:15]), model.predict_proba(x[:15])
    if len(cuts) == 1:
        assert_as_shap(model, lambda x: model.predict_proba(x)[:, 1], x)
        np.testing.assert_allclose(found.sum(axis=1), probabilities[:, 1])
    else:
        assert found.pop("class").tolist() == model.predict(x[:15]).tolist()
        np.testing.assert_allclose(found.sum(axis=1), probabilities.max(axis=1))


def test_contributions_are_the_known_effects_and_add_up_to_the_mean(small):
    x, _ = table(1, 300, idle=1)
    found = small.explain(x.set_axis(range(500, 800)))
    assert list(found) == [*x, "base"] and found.index[0] == 500 and found["base"].nunique() == 1
    np.testing.assert_allclose(found.sum(axis=1), small.predict(x))
    truth = {"strong": 3 * x["strong"], "curved": 1.5 * (x["curved"] ** 2 - 1), "idle0": 0}
    for name, effect in truth.items():
        assert np.abs(found[name].to_numpy() - effect).mean() < 0.25


def test_false_alarms_are_rare_and_doubled_noise_is_found(small):
    calm = [small.evaluate(*table(seed, 200, idle=1)) for seed in range(1, 61)]
    assert np.mean([each["falls_short"] or bool(each["drifted"]) for each in calm]) <= 0.05
    for seed in range(1, 6):
        loud = small.evaluate(*table(seed, 200, idle=1, noise=1))
        assert loud["falls_short"] and loud["rmse"] > 1.3 * loud["at_fitting"]["rmse"]


def by_weight(rng, count):
    x, weights = rng.normal(size=(count, 1)), rng.choice([1, 20], count)
    return x, x[:, 0] + rng.normal(size=count) / weights**0.5, {"sample_weight": weights}


def by_group(rng, count):
    groups = np.arange(count) // 20
    x = np.column_stack([rng.normal(size=count), rng.normal(size=count)[groups]])
    return (
        x,
        x[:, 0] + rng.normal(size=count)[groups] + rng.normal(0, 0.2, count),
        {"groups": groups},
    )


@pytest.mark.parametrize("draw", [by_weight, by_group])
def test_false_alarms_stay_rare_with_weights_or_groups(draw):
    rng = np.random.default_rng(0)
    x, y, options = draw(rng, 1300)
    model = BayesianRegressor(budget=0.02).fit(x, y, **options)
    calm = [
        model.evaluate(x, y, **options) for x, y, options in (draw(rng, 200) for _ in range(60))
    ]
    assert np.mean([each["falls_short"] or bool(each["drifted"]) for each in calm]) <= 0.05
    assert model.evaluate(x, y + 5, **options)["falls_short"]
    with pytest.warns(UserWarning, match="these rows have none"):
        model.evaluate(x, y)


def test_an_evaluation_names_drifted_columns_and_the_side_of_the_misses(small):
    x, y = table(1, 300, idle=1)
    x["idle0"], x.loc[:60, "weak"], x.loc[:150, "kind"] = x["idle0"] + 1, np.nan, "b"
    y[:50] = np.nan
    found = small.evaluate(x, y + 5)
    assert set(found["drifted"]) == {"idle0", "weak", "kind"}
    assert (found["rows"], found["below"]) == (250, 0) and found["above"] > 240
    assert found["rmse"] == pytest.approx(np.sqrt(((y + 5 - small.predict(x)) ** 2).mean()))


def test_the_commands_print_what_the_estimator_returns(small, folder):
    x, y = table(1, 200, idle=1)
    printed = pd.read_csv(io.StringIO(bdl("explain", "model").stdout))
    pd.testing.assert_frame_equal(printed, small.explain())
    printed = pd.read_csv(io.StringIO(bdl("explain", "model", "new.csv").stdout))
    pd.testing.assert_frame_equal(printed, small.explain(x), atol=1e-5)
    found, expected = (
        json.loads(bdl("evaluate", "model", "new.csv", "--format=json").stdout),
        small.evaluate(x, y),
    )
    for key in ("at_fitting", "drifted"):
        assert found.pop(key) == expected.pop(key)
    assert found == pytest.approx(expected)
    x.assign(y=y + 3).to_csv("shifted.csv", index=False)
    assert "intervals fall short" in bdl("evaluate", "model", "shifted.csv", code=1).stdout
    x.to_csv("unlabelled.csv", index=False)
    assert "needs the target 'y'" in bdl("evaluate", "model", "unlabelled.csv", code=2).stderr


def test_kept_columns_come_first_as_they_were_written(folder):
    options = ["predict", "model", "new.csv", "--keep=ID", "--keep=mean"]
    header, first, *_ = bdl(*options).stdout.splitlines()
    assert header.startswith("id,mean_kept,mean,") and first.startswith("000,'=1,")
    assert bdl(*options, "--out=p.PARQUET").stdout == ""
    found = pd.read_parquet("p.PARQUET")
    assert found.iloc[0, :3].tolist() == ["000", "=1", float(first.split(",")[2])]
    assert found["extrapolating"].dtype == bool
    for wrong, message in (
        ("--out=new.csv", "the table itself"),
        ("--out=p.txt", "must end in"),
        ("--keep=absent", "'absent'"),
    ):
        assert message in bdl(*options, wrong, code=2).stderr


def test_kept_columns_of_parquet_keep_their_types_and_gaps(folder):
    kept = {"id": [2**60 + 1, None, 3], "flag": [True, None, False]}
    pl.from_pandas(table(1, 3, idle=1)[0]).hstack(pl.DataFrame(kept)).write_parquet("t.parquet")
    options = ["predict", "model", "t.parquet", "--keep=id", "--keep=flag"]
    assert bdl(*options).stdout.splitlines()[1].startswith(f"{2**60 + 1},")
    bdl(*options, "--out=o.parquet")
    assert pl.read_parquet("o.parquet")["id", "flag"].to_dict(as_series=False) == kept


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas])
def test_polars_and_arrow_frames_serve_in_any_column_order(small, convert):
    x, y = table(1, 40, idle=1)
    np.testing.assert_array_equal(small.predict(convert(x[x.columns[::-1]])), small.predict(x))
    fitted = (BayesianRegressor(budget=0.001).fit(each, pl.Series(y)) for each in (convert(x), x))
    np.testing.assert_array_equal(*(each.predict(x) for each in fitted))


def test_a_model_of_format_1_is_evaluated_and_says_why_it_has_no_explanation():
    first = Path(__file__).parents[1] / "formats" / "1"
    model, labelled = load_model(first / "model"), pd.read_csv(first / "rows.csv")
    printed = bdl("evaluate", str(first / "model"), str(first / "rows.csv")).stdout
    assert "RMSE" in printed and "kept no errors" in printed
    table, quantiles = (
        model.predict_table(labelled),
        model.predict_quantiles(labelled, [0.05, 0.95]),
    )
    np.testing.assert_allclose(np.ptp(quantiles, axis=1), table["upper"] - table["lower"], rtol=0.1)
    with pytest.raises(ValueError, match="Fit it again"):
        model.explain()
