"""A model's sentences have their figures' numbers, and are absent where they would be false."""

import io
import re
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bdl_assets
from bdl_assets.models.fit.shifts import Shift
from bdl_assets.models.folds import Folding
from bdl_assets.reporting.figure import csv_files
from bdl_assets.reporting.reader import Reader
from bdl_assets.tabular import findings, targets
from bdl_assets.tabular.class_check import ClassCheck
from bdl_assets.tabular.coverage_check import BY_CLASS, CoverageCheck
from bdl_assets.tabular.figures import classes
from bdl_assets.tabular.wording import labels_of, lead_of, members_in_words, size_in_words


def class_check(confidence, accuracy, names=("a", "b", "c"), count=2000):
    """A mistake is always for the next class."""
    rng, names = np.random.default_rng(0), np.array(names)
    true = rng.integers(len(names), size=count)
    predicted = (true + (rng.random(count) >= accuracy)) % len(names)
    table = pd.DataFrame({"label": names[true], "predicted": names[predicted]}).assign(
        study="s", predictor="model", row=range(count), weight=1.0, confidence=confidence
    )
    with duckdb.connect() as connection:
        connection.register("class_predictions", table)
        return ClassCheck.read(Reader(connection, "s"))


def coverage_check(overall, region=0.9):
    table = pd.DataFrame({"split_by": [None, BY_CLASS], "coverage": [overall, region]})
    return CoverageCheck.of(
        table.assign(region="a", level=0.9, n=100, band_low=0.84, band_high=0.95)
    )


def test_a_classifier_s_numbers_are_those_of_its_figure_s_csv_files():
    check = class_check(np.linspace(0.7, 0.99, 2000), 0.6)
    files = csv_files({"confusion": check.confusion, "reliability": check.reliability})
    cells, groups = (pd.read_csv(io.BytesIO(each)) for each in files.values())
    totals = cells.groupby("label")["n"].sum()
    right = cells.query("label == predicted")["n"].sum() / 2000
    worst = cells.query("label != predicted").nlargest(1, "n").iloc[0]
    assert [re.findall(r"[\d.]+%", lead_of(each.statement)) for each in check.findings] == [
        [f"{right:.1%}", f"{totals.max() / 2000:.1%}"],
        [f"{worst['n'] / totals[worst['label']]:.0%}"],
        [f"{groups['confidence'].mean():.1%}", f"{right:.1%}"],
    ]
    assert f"{worst['label']!r} for {worst['predicted']!r}" in lead_of(check.findings[1].statement)


@pytest.mark.parametrize(
    ("confidence", "accuracy", "words"),
    [
        (0.8, 0.8, "can be believed"),
        (0.9, 0.7, "too sure"),
        (0.6, 0.8, "too cautious"),
        (np.linspace(0.5, 1, 2000), 0.75, "off in places"),
    ],
)
def test_probabilities_get_only_the_verdict_that_is_true(confidence, accuracy, words):
    statement = class_check(confidence, accuracy).findings[2].statement
    assert re.findall("can be believed|too sure|too cautious|off in places", statement) == [words]


def test_a_classifier_without_mistakes_has_no_commonest_one():
    assert "mistake" not in class_check(1.0, 1.0).findings[1].statement


def test_the_reliability_of_a_small_table_shows_no_single_row():
    assert class_check(0.8, 0.8, count=12).reliability["n"].tolist() == [12]


@pytest.mark.parametrize("count", [12, 40])
def test_a_confusion_matrix_of_many_long_names_has_counts_and_different_labels(count):
    check = class_check(0.8, 0.8, [f"a_very_long_name_of_a_class_{at}" for at in range(count)])
    sizes = pd.DataFrame({"set_size": [1], "n": [2000]})
    axes = classes.draw(vars(check) | {"sizes": sizes}).axes[0]
    assert len({label.get_text() for label in axes.get_yticklabels()}) == min(count, 30)
    assert len(axes.texts) >= min(count, 30)
    assert (sum(int(text.get_text()) for text in axes.texts) == 2000) == (count <= 30)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.text("ab ", max_size=4), unique=True, max_size=8), st.integers(0, 40))
def test_different_names_get_different_short_labels(parts, before):
    labels = labels_of(["x" * before + part + "y" * (40 - before) for part in parts], 16).values()
    assert len(set(labels)) == len(parts) and all(len(label) <= 16 for label in labels)


@pytest.mark.parametrize("recipe", ["linear", "flat", "additive"])
def test_a_recipe_without_a_hidden_layer_is_no_network_of_width_1(recipe):
    words = members_in_words(20, recipe, 1, 0) + size_in_words(1, 0)
    assert f"20 {recipe} models" in words and not re.search("network|width|1", words)


@pytest.mark.parametrize("overall", [0.7, 0.9, 0.984])
def test_a_reason_for_the_coverage_is_given_only_where_it_applies(overall):
    check = coverage_check(overall)
    folds = findings._folds(Folding(by="rows", column=None, units=np.arange(100)), check, 0, 0)
    assert ("by construction" in folds.statement) == (overall == 0.9)
    for y in (1, 1.5):
        rows = pd.DataFrame([{"y": y, "lower": 1, "upper": 2, "crps": 1, "weight": 1}])
        text = " ".join(targets._of_intervals(rows, check))
        assert ("more than its level" in text) == (overall == 0.984 and y == 1)
    for size in (1, 3):
        text = " ".join(targets._of_sets(pd.DataFrame([{"set_size": size, "weight": 1}]), check))
        assert ("hold more" in text) == (overall == 0.984 and size == 1)


@pytest.mark.parametrize("region", [0.6, 0.9])
def test_a_shortfall_is_named_only_where_there_is_one_and_no_class_is_called_rare(region):
    check = coverage_check(0.9, region)
    found = [findings._regions(check, "row"), *findings._classes(check, "row")]
    text = " ".join(each.statement for each in found)
    assert ("hold only" in text) == ("short for 'a'" in text) == (region == 0.6)
    assert "rare" not in text


def test_coverage_off_the_data_is_claimed_only_for_the_uses_that_were_measured():
    shifts = [Shift("later dates", 90, 0.5, 0.71), Shift("holes", 40, 0.8, 0.85)]
    lead = lead_of(findings._shifts(shifts, "sets").statement)
    assert "71% on later dates and 85% in a hole" in lead and "beyond" not in lead
    assert (
        lead_of(findings._shifts([], "sets").statement) == "The sets were not tested off the data."
    )


def test_no_message_of_a_model_leaves_its_plural_to_the_reader():
    root = Path(bdl_assets.__file__).parent
    files = [
        path for name in ("models", "tables", "tabular") for path in (root / name).rglob("*.py")
    ]
    plural = re.compile(r"\b(row|class|column|cell|line|group|value|sample)\(e?s\)")
    assert not [
        path for path in [*files, root / "cli/models.py"] if plural.search(path.read_text())
    ]
