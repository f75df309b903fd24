"""An ONNX file predicts what its model does, fed as its metadata says."""

import json
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from bdl_assets import BayesianRegressor, load_model
from bdl_assets.cli import main
from bdl_assets.core.errors import InputError, RunError
from bdl_assets.models.formats import folder
from bdl_assets.models.formats.onnx import quantiles
from bdl_assets.models.formats.onnx.file import to_bytes
from bdl_assets.models.predict.heads import GaussianHead, HistogramHead
from bdl_assets.tables.options import Reading
from benchmarks.onnx_feed import feed, inputs_of, session_of

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
SAMPLES = Path(__file__).parents[1] / "formats"
RARE = ["Élan Vital", "007", "(1.0, 2.50]", "True", "a very long name " * 5 + "🙂"]
SHOPS = ["North End", "Straße", "ÖL", "12", "1.5", "", "ｶﾞｽ"]
NOTES = ["urgent repair of pump", "usual check of valve", "Übliche Prüfung", "leak, at the_seal"]


def table(count=240):
    rng = np.random.default_rng(0)
    hours = pd.to_timedelta(rng.integers(0, 24 * 900, count), "h")
    x = pd.DataFrame(
        {
            "size": np.where(rng.random(count) < 0.1, np.nan, rng.uniform(0, 3, count).round(2)),
            "code": rng.integers(0, 12, count) / 10,
            "shop": [*RARE, *RARE, *rng.choice(SHOPS, count - 2 * len(RARE))],
            "gene": rng.choice(["Aa", "aa", "AA"], count),
            "mean": rng.random(count) < 0.5,
            "note": [f"{rng.choice(NOTES)} {rng.integers(70)}" for _ in range(count)],
            "day": pd.Timestamp("2021", tz="Europe/Paris") + hours,
            "at": [f"{minute // 60}:{minute % 60:02}" for minute in rng.integers(0, 1440, count)],
            "wait": pd.to_timedelta(rng.integers(0, 9000, count), "s"),
        }
    )
    y = x["size"].fillna(1) + 2 * np.sin(x["code"] * 70) + x["shop"].str.len() % 4 + x["mean"]
    return x, y + 2 * x["note"].str.contains("urgent") + rng.normal(0, 0.3, count)


@cache
def fitted():
    x, y = table()
    return BayesianRegressor(budget=0.01, n_jobs=1).fit(x, y, keep_case="gene")._model


def varied(model, kind):
    """The model with what few fits have: every head, bounds, a lump, tails and placeholders."""
    if kind == "plain":
        return model
    first, y = model.components[0], table()[1].to_numpy()
    gaussian = next(each for each in model.components if isinstance(each.head, GaussianHead))
    network = replace(first.network, depth=2, width=8, outputs=32, activation="tanh", residual=True)
    weights = np.random.default_rng(0).normal(0, 0.2, (2, 3, network.parameters)).astype("f")
    head = GaussianHead(mean=0.0, std=1.0, shift=None, largest=9.0, knee=(4.0, 2.0, 0.0))
    components = (
        replace(gaussian, head=head),
        replace(first, head=HistogramHead.learn(y), network=network, weights=weights),
        replace(gaussian, head=GaussianHead.learn(y, shift=4.0)),
        replace(gaussian, head=GaussianHead.learn(y)),
    )
    return replace(
        model,
        na=("-1", "N/A"),
        components=tuple(replace(each, share=0.25) for each in components),
        task=replace(model.task, floor=2.0, ceiling=8.0),
        calibration=replace(model.calibration, threshold=2.5, stretches=(0.8, 1.5)),
        reaches=tuple(replace(each, growth=0.5) for each in model.reaches),
    )


def with_column(model, name, **changes):
    columns = (replace(c, **changes) if c.name == name else c for c in model.encoding.columns)
    return replace(model, encoding=replace(model.encoding, columns=tuple(columns)))


@cache
def exported(kind):
    model = varied(fitted(), kind)
    return model, session_of(to_bytes(model, 0.8))


def run(session, frame):
    columns = {}
    for each in inputs_of(session):
        cells = frame[each["column"]]
        if each["kind"] == "date":
            written = cells if each["clock"] == "UTC" else cells.astype(str).str[:19]
            cells = pd.to_datetime(written, utc=True).dt.tz_localize(None)
        elif each["kind"] == "time":
            cells = pd.to_timedelta(cells + ":00")
        elif each["type"] == "string":
            cells = cells.astype("string").fillna("")
        columns[each["column"]] = cells
    return session.run(None, feed(session, columns))


def assert_agrees(model, session, frame, level=0.8):
    expected = model.predict(model.read(frame, Reading()), level)
    outputs = run(session, frame)
    if model.task.classes:
        np.testing.assert_allclose(outputs[1], expected.filter(regex="^p_"), atol=1e-5)
        assert outputs[0].tolist() == expected["class"].tolist()
    else:
        ends = expected[["mean", "lower", "upper"]].T
        np.testing.assert_allclose(outputs, ends, rtol=1e-4, atol=1e-4, equal_nan=False)


def respelt(names):
    changes = [str, str.upper, str.lower, " {}\t".format, "0{}".format, "{}.0".format]
    changes.append(lambda name: name.replace(" ", "\u00a0 "))
    return st.builds(lambda name, f: f(name), st.sampled_from(names), st.sampled_from(changes))


WORDS = st.text("ab ßİé1_-🙂漢", max_size=12)
ROWS = st.fixed_dictionaries(
    {
        "size": st.floats(-9, 9) | st.sampled_from([np.nan, -1, 1e30]),
        "code": st.sampled_from([0.3, float(np.float32(0.7)), 0.35, 5, np.nan]),
        "shop": respelt([*RARE, *SHOPS, "7", "1", "+1,50", "(1, 2.5]", "n/a"]) | WORDS,
        "gene": respelt(["Aa", "aa", "n/A"]),
        "mean": st.sampled_from(["True", "FALSE", "1", "0.0", "", "perhaps"]),
        "note": respelt([*table()[0]["note"], "pump " * 70 + "valve"]) | WORDS,
        "day": st.integers(-9000, 30_000).map(
            lambda hour: pd.Timestamp("2021", tz="UTC") + pd.Timedelta(hours=hour)
        ),
        "at": st.sampled_from(["0:00", "9:30", "23:59", None]),
        "wait": st.integers(-100, 20_000).map(lambda seconds: pd.Timedelta(seconds=seconds)),
    }
)


@pytest.mark.parametrize("kind", ["plain", "varied"])
@settings(max_examples=12, derandomize=True, deadline=None)
@given(rows=st.lists(ROWS, min_size=1, max_size=5))
def test_the_file_equals_the_model_on_any_rows(kind, rows):
    assert_agrees(*exported(kind), pd.DataFrame(rows).astype({"at": "string"}))


@pytest.mark.parametrize("kind", ["plain", "varied"])
def test_the_file_equals_the_model_on_its_table_of_every_kind_of_column(kind):
    model, session = exported(kind)
    columns = {each.name: each for each in model.encoding.columns}
    assert columns["code"].codes and columns["day"].zone and columns["day"].cycles
    kinds = {each["kind"] for each in inputs_of(session)}
    assert kinds == {"number", "category", "text", "date", "time", "duration"}
    assert_agrees(model, session, table()[0].head(239))  # in two parts, with one row to fill


def test_a_rare_level_is_known_though_the_file_does_not_name_it():
    model, session = exported("plain")
    rows = table()[0].iloc[[0, 0]].assign(shop=["élan  VITAL", "élan vitam"])
    assert np.ptp(run(session, rows)[0]) > 1e-3
    assert b"vital" not in to_bytes(model, 0.8).lower()


@pytest.mark.parametrize(
    "name", ["1/model", "2/regressor", "2/classifier", "3/classifier", "3/counts", "3/rates"]
)
def test_a_stored_model_of_any_format_is_exported(name):
    model, rows = folder.load(SAMPLES / name), pd.read_csv((SAMPLES / name).with_name("rows.csv"))
    assert_agrees(model, session_of(to_bytes(model, 0.8)), rows)


@pytest.mark.parametrize("whole", [True, False])
@pytest.mark.parametrize("parameters", [(-1, -1, 0, 0.5), (-9, -12, 8, 1), (2, 1, -1, 0.2)])
def test_the_quantiles_under_an_exposure_are_those_of_scipy(whole, parameters):
    model, rows = folder.load(SAMPLES / "3/rates"), pd.read_csv(SAMPLES / "3/rows.csv")
    scatter = replace(model.calibration, whole=whole, parameters=np.array(parameters, float))
    model, rows = replace(model, calibration=scatter), rows.sample(9, replace=True, random_state=0)
    rows["years"] = [0, *np.geomspace(1e-4, 1e3, 8)]
    assert_agrees(model, session_of(to_bytes(model, 0.8)), rows)


@pytest.mark.parametrize("offsets", [(330.0,), (60.0, 120.0)])
def test_dates_with_offsets_go_in_by_the_clock_that_the_metadata_names(offsets):
    model = with_column(fitted(), "day", zone=None, offsets=offsets)
    rows = table()[0].head(20).astype({"day": str})
    assert_agrees(model, session_of(to_bytes(model, 0.8)), rows)


def test_no_rows_give_no_predictions():
    assert [each.shape for each in run(exported("plain")[1], table()[0].head(0))] == [(0,)] * 3


def test_a_row_that_the_file_cannot_read_gets_nan_and_leaves_the_others_alone():
    rows = table()[0].head(3).assign(size=[np.inf, 1, 1], shop=["12", "1.2e+01", "12"])
    assert np.isnan(run(exported("varied")[1], rows)).tolist() == [[True, True, False]] * 3


@pytest.mark.parametrize("labels", [[False, True], [3, 7], ["no", "sí"]])
def test_classes_keep_their_type_and_odd_names_are_inputs(labels, tmp_path):
    classifier = load_model(SAMPLES / "2/classifier")
    model, names = classifier._model, ["class", "_1", "class_"]
    columns = tuple(replace(c, name=n) for c, n in zip(model.encoding.columns, names, strict=False))
    classes = tuple(labels[at % 2] for at in range(len(model.task.classes)))
    classifier._model = replace(
        model, encoding=replace(model.encoding, columns=columns), task=type(model.task)(classes)
    )
    classifier.to_onnx(file := tmp_path / "m.onnx")
    session = session_of(file)
    assert [each["name"] for each in inputs_of(session)] == ["class__", "_1", "class_"]
    rows = pd.read_csv(SAMPLES / "2/rows.csv").set_axis(names, axis=1)
    likeliest, probabilities = run(session, rows)
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == list(classes)
    assert list(map(repr, likeliest.tolist())) == [
        repr(classes[at]) for at in probabilities.argmax(1)
    ]


def export(*arguments):
    return CliRunner().invoke(main, ["export", str(SAMPLES / "3/regressor"), *map(str, arguments)])


def test_the_command_writes_a_valid_file_of_standard_operators_at_its_level(tmp_path):
    result = export("--onnx", file := tmp_path / "new" / "m.onnx", "--level", 0.5)
    assert result.exit_code == 0 and "'shop', string" in result.output
    onnx.checker.check_model(file, full_check=True)
    assert {each.domain for each in onnx.load(file).opset_import} == {"", "ai.onnx.ml"}
    model, rows = folder.load(SAMPLES / "3/regressor"), pd.read_csv(SAMPLES / "3/rows.csv")
    assert_agrees(model, session_of(file), rows, level=0.5)


@pytest.mark.parametrize(
    ("name", "level", "cause"), [("m.csv", 0.9, "must end in .onnx"), ("m.onnx", 0.9999, "Too few")]
)
def test_wrong_options_write_nothing(name, level, cause, tmp_path):
    result = export("--onnx", tmp_path / name, "--level", level)
    assert result.exit_code == 2 and cause in result.output and not list(tmp_path.iterdir())


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    for name in [name for name in sys.modules if name.startswith("bdl_assets.models.formats.onnx")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "onnx", None)
    result = export("--onnx", tmp_path / "m.onnx")
    assert result.exit_code == 2 and "needs the onnx extra" in result.output


def test_rare_levels_that_cannot_be_matched_are_refused_by_their_column():
    [shop] = (each for each in fitted().encoding.columns if each.name == "shop")
    model = with_column(fitted(), "shop", categories=(*shop.categories[:-1], "1e-05"))
    with pytest.raises(InputError, match=r"'shop' cannot be exported.*1e-05"):
        to_bytes(model, 0.9)


def test_a_file_that_differs_from_its_model_is_not_written(tmp_path, monkeypatch):
    monkeypatch.setattr(quantiles, "calibrated", lambda values, *_: values + 1)
    with pytest.raises(RunError, match="would differ from the model"):
        load_model(SAMPLES / "2/regressor").to_onnx(tmp_path / "m.onnx")
    assert not list(tmp_path.iterdir())
