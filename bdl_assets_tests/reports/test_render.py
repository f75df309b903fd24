import csv
import io
import subprocess
import sys

import duckdb
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bdl_assets.errors import InputError
from bdl_assets.reports.catalogue import FIGURES
from bdl_assets.reports.render import csv_files, render
from bdl_assets.reports.source import literal
from bdl_assets_tests.reports.synthetic import BEST_DEPTH, warehouse

# A layout that fails is only a warning to matplotlib.
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.mark.parametrize("name", FIGURES)
def test_a_partial_grid_with_awkward_labels_is_drawn_and_its_sql_gives_its_data(name):
    connection = warehouse(
        datasets=["it's $a_{$; <b>"],
        scored="width < 24 OR ensemble_size = 1",
        diverged="width = 6 AND depth = 9",
    )
    rendered = render(connection, "mine", name)
    assert rendered.png[1:4] == rendered.preview[1:4] == b"PNG"
    assert rendered.pdf.startswith(b"%PDF")
    assert rendered.fit_ids
    statements = connection.extract_statements(rendered.queries)
    for statement, table in zip(statements, rendered.data.values(), strict=True):
        pd.testing.assert_frame_equal(connection.execute(statement).df(), table)


@pytest.mark.parametrize("state", [{"scored": "false"}, {"diverged": "true"}])
def test_a_study_without_values_still_has_every_figure(state):
    connection = warehouse(**state)
    for name in FIGURES:
        assert render(connection, "mine", name).png[1:4] == b"PNG"


def test_lineage_is_the_fits_of_the_shown_panels_at_the_chosen_depth():
    papers = "poly07-gaussian-20db"
    connection = warehouse(datasets=[*"abcdefg", papers], replicates=1)
    expected = connection.execute(
        "SELECT fit_id FROM fits WHERE depth = ? AND dataset NOT IN ('f', 'g') ORDER BY ALL",
        [BEST_DEPTH],
    ).df()
    rendered = render(connection, "mine", "ensemble_size")
    assert rendered.fit_ids == list(expected["fit_id"])
    assert rendered.data["panels"].loc[0, ["dataset", "available"]].tolist() == [papers, 8]


def test_an_unknown_figure_is_refused():
    with pytest.raises(InputError, match="l1_heatmaps"):
        render(duckdb.connect(), "mine", "heat")


def test_csv_defuses_formulas_and_keeps_negative_numbers():
    table = pd.DataFrame({"text": ["=1+1", "@a", " -b", "a-b"], "number": -1.5})
    rows = list(csv.reader(io.StringIO(csv_files({"t": table})["t"].decode())))
    assert rows[1:] == [[text, "-1.5"] for text in ("'=1+1", "'@a", "' -b", "a-b")]


@settings(derandomize=True, deadline=None, max_examples=50, database=None)
@given(st.text(alphabet="a'\"\\;$?-\n é"))
def test_a_literal_reads_back_as_the_same_text(text):
    assert duckdb.sql(f"SELECT {literal(text)}").fetchall() == [(text,)]


def test_the_catalogue_and_findings_load_without_matplotlib():
    code = (
        "import sys, bdl_assets.reports.catalogue, bdl_assets.reports.findings;"
        "sys.exit('matplotlib' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
