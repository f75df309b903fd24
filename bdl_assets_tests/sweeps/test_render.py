import csv
import io
import subprocess
import sys
from math import log

import duckdb
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bdl_assets.kinds import parse_study
from bdl_assets.reporting.figure import Source, csv_files, literal
from bdl_assets.reporting.render import render
from bdl_assets.sweeps.figures import ensemble_size
from bdl_assets.sweeps.figures.catalogue import figures_for
from bdl_assets.sweeps.figures.panels import BEST, TO_BUILD
from bdl_assets_tests.studies import TABLE, small_study, write_table
from bdl_assets_tests.sweeps.synthetic import (
    BEST_DEPTH,
    FIGURES,
    FIGURES_OF_METHODS,
    assert_legends_inside,
    drawn,
    warehouse,
)

# A layout that fails is only a warning to matplotlib.
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture(scope="module")
def awkward():
    return warehouse(
        signals=[3, "it's $a_{$; <b>"],
        scored="width < 24 OR ensemble_size = 1",
        status="if(width = 6 AND depth = 9, 'diverged', 'ok')",
    )


@pytest.mark.parametrize(
    "name", [name for name in FIGURES if name not in (*FIGURES_OF_METHODS, "race")]
)
def test_a_partial_grid_with_awkward_labels_is_drawn_and_its_sql_gives_its_data(
    name, awkward, saved
):
    connection = warehouse(rates=["0", "$x^{$"]) if name == "controls" else awkward
    rendered = render(connection, "mine", FIGURES[name])
    assert rendered.png[1:4] == rendered.preview[1:4] == b"PNG"
    assert rendered.pdf.startswith(b"%PDF")
    assert rendered.fit_ids
    assert_legends_inside(saved[-1])
    statements = connection.extract_statements(rendered.queries)
    for statement, table in zip(statements, rendered.data.values(), strict=True):
        assert len(table)
        pd.testing.assert_frame_equal(connection.execute(statement).df(), table)


def marks(axes, label):
    return [line.get_xydata().tolist() for line in axes.lines if line.get_label() == label]


@pytest.mark.parametrize("state", [{"scored": "false"}, {"status": "'diverged'"}])
def test_without_values_every_figure_says_why_it_is_empty(state):
    connection = warehouse(**state)
    for name in FIGURES:
        assert drawn(connection, name).texts[0].get_text().startswith("Nothing to draw"), name


def test_one_run_of_one_network_on_a_field_has_the_figures_that_apply():
    connection = warehouse(["field"], widths=[6], depths=[1], sizes=[1], replicates=1)
    study = small_study(
        data={"signal": "field", "orders": None},
        grid={"widths": [6], "depths": [1], "ensemble_sizes": [1]},
    )
    names = {spec.name for spec in figures_for(study)}
    assert not names & {"fits", "recovered_order", "frontier", "controls", "ensemble_law"}
    assert {name for name in names if not drawn(connection, name).axes} == {"verdicts"}


def test_the_marks_are_where_the_scores_were_built_to_put_them():
    connection = warehouse()
    [[[depth, _]]] = marks(drawn(connection, "width_breakdown").axes[0], BEST)
    assert depth == BEST_DEPTH
    [[[parameters, _]]] = marks(drawn(connection, "frontier").axes[0], BEST)
    assert parameters == 1273  # width 24, depth 3
    [means] = marks(drawn(connection, "best_depth").axes[0], "mc_dropout")
    assert [depth for _, depth in means] == pytest.approx([BEST_DEPTH] * 2)
    [effects] = marks(drawn(connection, "verdicts").axes[0], "Supported")
    assert [gain for gain, _ in effects] == pytest.approx([1 - 1 / (1 + log(3) ** 2)] * 3)


def test_the_network_to_build_is_marked_and_its_model_has_a_panel():
    scale = "if(variant = 'rate=7', 0.5, 1)"
    connection = warehouse(rates=list("01234567"), widths=[6, 60, 120], sizes=[4], scale=scale)
    marked = [mark for axes in drawn(connection, "frontier").axes for mark in marks(axes, TO_BUILD)]
    [[[parameters, error]]] = marked
    assert parameters == 7501  # width 60, depth 3
    [axes] = drawn(connection, "what_to_build").axes
    assert marks(axes, f"{TO_BUILD}:\n60 × 3") == [[[BEST_DEPTH, error]]]


def test_a_legend_of_many_long_names_lies_inside_its_figure():
    connection = warehouse(widths=[6], depths=[1], sizes=[1], replicates=1)
    connection.execute(
        """UPDATE scores SET metric = 'crps' WHERE metric = 'l2'; UPDATE fits SET seconds = 1;
        CREATE TABLE names AS
        SELECT i || repeat(',noise_model=input_dependent', 3) AS name FROM range(12) AS t(i)"""
    )
    for table in ("scores", "recommendations"):
        connection.execute(
            f"""CREATE OR REPLACE TABLE {table} AS
            SELECT t.* REPLACE (name AS variant) FROM {table} AS t, names"""
        )
    figure = drawn(connection, "quality_cost")
    assert len(figure.legends[0].texts) == 12
    assert_legends_inside(figure)
    assert figure.axes[0].bbox.height > 2 * figure.dpi


def test_the_best_depth_is_averaged_over_the_replicates_that_all_datasets_have():
    connection = warehouse(signals=[2, 3], replicates=4, scale="if(poly_order = 3, depth ** 9, 1)")
    connection.execute("DELETE FROM datasets WHERE poly_order = 3 AND replicate > 0")
    [means] = marks(drawn(connection, "best_depth").axes[0], "mc_dropout")
    assert [depth for _, depth in means] == pytest.approx([BEST_DEPTH**0.5] * 2)


def test_each_surface_has_its_own_vertical_scale():
    connection = warehouse(signals=[2, 3], scale="if(poly_order = 3, 100, 1)")
    low, high = drawn(connection, "ood_l1_landscape").axes[:2]
    assert low.get_zlim()[1] < high.get_zlim()[0]


def test_lineage_is_the_fits_of_the_shown_panels_at_the_chosen_depth():
    connection = warehouse(signals=[*"abcdefg", 7], widths=[6], replicates=1)
    expected = connection.execute(
        "SELECT fit_id FROM fits WHERE depth = ? AND dataset[1] NOT IN ('f', 'g') ORDER BY ALL",
        [BEST_DEPTH],
    ).df()
    source = Source(connection, "mine")
    assert ensemble_size.read(source) == list(expected["fit_id"])
    first = source.data["panels"].loc[0, ["dataset", "available"]].tolist()
    assert first == ["poly07-gaussian-20db", 8]


def test_a_table_has_only_the_figures_that_need_no_true_signal(tmp_path):
    write_table(tmp_path, 100)
    text = TABLE.replace("depths = [1]", "depths = [1, 2]") + "methods = { vi = {}, sgld = {} }"
    study = parse_study(text, path=tmp_path / "table.toml")
    assert [spec.name for spec in figures_for(study)] == [
        "what_to_build", "l1_heatmaps", "width_breakdown", "frontier", "calibration_curves",
        "quality_cost", "depth_by_method",
    ]  # fmt: skip


def test_each_landscape_shows_the_metric_in_its_name():
    connection = warehouse(scale="if(metric = 'bd', 100, 1)")
    l1, bd = (drawn(connection, f"ood_{metric}_landscape").axes[0] for metric in ("l1", "bd"))
    assert (l1.get_zlabel(), bd.get_zlabel()) == ("L1", "Bhattacharyya distance")
    assert l1.get_zlim()[1] < bd.get_zlim()[0]


def test_csv_defuses_formulas_and_keeps_negative_numbers():
    table = pd.DataFrame({"text": ["=1+1", "@a", " -b", "a-b"], "number": -1.5})
    rows = list(csv.reader(io.StringIO(csv_files({"t": table})["t"].decode())))
    assert rows[1:] == [[text, "-1.5"] for text in ("'=1+1", "'@a", "' -b", "a-b")]


@settings(derandomize=True, deadline=None, max_examples=50, database=None)
@given(st.text(alphabet="a'\"\\;$?-\n é"))
def test_a_literal_reads_back_as_the_same_text(text):
    assert duckdb.sql(f"SELECT {literal(text)}").fetchall() == [(text,)]


def test_the_kind_loads_without_the_slow_libraries():
    code = "import sys, bdl_assets.sweeps.kind; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"matplotlib", "sklearn", "torch", "scipy.stats"} & set(loaded)
