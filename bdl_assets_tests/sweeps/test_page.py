from base64 import b64encode

import pytest

from bdl_assets.core.errors import InputError
from bdl_assets.reporting import explorer
from bdl_assets.reporting.page import index_page, study_page
from bdl_assets_tests.sweeps.synthetic import publish, warehouse


@pytest.fixture(scope="module")
def connection():
    return warehouse()


def test_the_page_embeds_each_figure_with_its_pdf_csv_and_sql(tmp_path):
    connection = warehouse()
    rendered = publish(connection, "best_depth", tmp_path)
    page = study_page(connection, "mine", tmp_path, ["best_depth"])
    for content in (rendered.png, rendered.pdf, rendered.csv["choices"]):
        assert b64encode(content).decode() in page
    assert "AS best_depth" in page
    assert "What is missing" not in page
    assert "1 of 9" in page  # tied

    (tmp_path / "best_depth.png").unlink()
    assert "<code>best_depth</code>." in study_page(connection, "mine", tmp_path, ["best_depth"])


def test_an_unscored_study_says_what_is_missing(tmp_path):
    page = study_page(warehouse(scored="false"), "mine", tmp_path, ["l1_heatmaps"])
    assert "Nothing can be concluded here" in page
    assert "27 cells to score" in page
    assert "<code>l1_heatmaps</code>" in page
    assert "<script" not in page


def test_metrics_beyond_the_explorers_budget_are_named(connection, tmp_path, monkeypatch):
    monkeypatch.setattr(explorer, "BUDGET", 1)
    page = study_page(connection, "mine", tmp_path)
    assert "only in the warehouse: bd, l2, coefficient_error, recovered_order." in page


def test_the_index_links_a_study_once_it_has_a_report(connection, tmp_path):
    assert "No report yet" in index_page(connection, tmp_path)
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "index.html").touch()
    page = index_page(connection, tmp_path)
    assert '<a href="mine/index.html">A title</a>' in page
    assert "not supported in 3 of 3 cases" in page


def test_an_unknown_study_is_refused(connection, tmp_path):
    with pytest.raises(InputError, match="no study 'other'"):
        study_page(connection, "other", tmp_path)
