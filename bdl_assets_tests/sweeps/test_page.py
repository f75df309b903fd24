import re
from base64 import b64encode

import pytest

from bdl_assets.reporting import explorer
from bdl_assets.reporting.page import index_page
from bdl_assets.sweeps.kind import SWEEPS
from bdl_assets_tests.sweeps.synthetic import publish, report_page, warehouse


@pytest.fixture(scope="module")
def connection():
    return warehouse()


def test_the_page_embeds_each_figure_with_its_pdf_csv_and_sql(tmp_path):
    connection = warehouse()
    rendered = publish(connection, "best_depth", tmp_path)
    page = report_page(connection, tmp_path, ["best_depth"])
    for content in (rendered.png, rendered.pdf, rendered.csv["choices"]):
        assert b64encode(content).decode() in page
    assert "AS best_depth" in page
    assert "What is missing" not in page
    assert "1 of 9" in page  # tied

    (tmp_path / "best_depth.png").unlink()
    assert "<code>best_depth</code>." in report_page(connection, tmp_path, ["best_depth"])


def test_an_unscored_study_says_what_is_missing(tmp_path):
    page = report_page(warehouse(scored="false"), tmp_path, ["l1_heatmaps"])
    assert "Nothing can be concluded here" in page
    assert "27 cells to score" in page
    assert "<code>l1_heatmaps</code>" in page
    assert "explorer-data" not in page


def test_metrics_beyond_the_explorers_budget_are_named(connection, tmp_path, monkeypatch):
    monkeypatch.setattr(explorer, "BUDGET", 1)
    page = report_page(connection, tmp_path)
    assert "only in the warehouse: bd, l2, coefficient_error, recovered_order." in page


def test_the_index_links_a_study_once_it_has_a_report(connection, tmp_path):
    assert "No report yet" in index_page(connection, [SWEEPS], tmp_path)
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "index.html").touch()
    page = index_page(connection, [SWEEPS], tmp_path)
    assert '<a href="mine/index.html">A title</a>' in page
    assert "<dt>Optimal ensemble size</dt><dd>not supported in 3 of 3 cases</dd>" in page


def test_the_sections_come_in_order_and_each_hypothesis_has_its_row(connection, tmp_path):
    page = report_page(connection, tmp_path, ["frontier"])
    assert re.findall(r'<section id="(\w+)">', page) == [
        "pooled", "findings", "claims", "missing", "recommendations", "explorer", "failures",
        "design", "methods",
    ]  # fmt: skip
    assert "The other hypotheses, case by case (2)" in page
    assert "<td>supported; share 100% (54% to 100%)</td>" in page
