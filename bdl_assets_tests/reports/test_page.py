from base64 import b64encode

from bdl_assets.reports.findings import findings
from bdl_assets.reports.page import study_page
from bdl_assets.reports.summary import best_architectures
from bdl_assets_tests.reports.synthetic import BEST_DEPTH, publish, warehouse


def test_findings_state_the_gains_that_the_scores_were_built_with():
    best, depth, width, size = findings(warehouse(), "mine")
    assert "width 24 and depth 3" in best
    assert "between 1 and 9 in 3 of 3 cases" in depth
    assert "17% lower than at 12" in width  # (1 + 6/24) / (1 + 6/12)
    assert "45% lower than at 1 " in size  # (1 + 1/10) / (1 + 1/1)


def test_test_rows_do_not_choose_the_best_architecture():
    connection = warehouse()
    connection.execute("UPDATE landscape SET mean = 9 WHERE split = 'test' AND depth = 3")
    best = best_architectures(connection, "mine").iloc[0]
    assert (best["depth"], best["mean"]) == (BEST_DEPTH, 9)


def test_the_page_embeds_its_files_and_escapes_the_title(tmp_path):
    connection = warehouse()
    connection.execute("UPDATE studies SET title = '<script>x</script>'")
    rendered = publish(connection, "mine", "width_breakdown", tmp_path)
    page = study_page(connection, "mine", tmp_path)
    assert "<script>" not in page
    assert "&lt;script&gt;x" in page
    assert b64encode(rendered.pdf).decode() in page
    assert 'download="width_breakdown.cells.csv"' in page


def test_an_unscored_study_says_what_is_missing(tmp_path):
    page = study_page(warehouse(scored="false"), "mine", tmp_path)
    assert "No architecture has a score yet" in page
    assert "18 cells to score" in page
    assert "<code>l1_heatmaps</code>" in page


def test_diverged_fits_are_counted():
    sentences = findings(warehouse(diverged="depth = 9"), "mine")
    assert "Of 27 fits" in sentences[-1]
    assert "9 diverged" in sentences[-1]
