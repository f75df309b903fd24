import csv
import json
import socket

import pytest
from click.testing import CliRunner

from bdl_assets.cli import main
from bdl_assets_tests.figures import blank_figures
from bdl_assets_tests.studies import rows, study_text


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    (home / "small.toml").write_text(study_text(top={"title": "[red]$x$ <b>"}))
    (home / "wrong.toml").write_text(study_text(grid={"widths": [0]}))
    with pytest.MonkeyPatch.context() as patch, blank_figures("l1_heatmaps", "fits"):
        patch.chdir(home)
        result = bdl("run", "small.toml")
        assert "8 trained now" in result.stdout
        assert result.stdout.strip().endswith("warehouse/reports/small/index.html")
        assert len(result.stdout.split()) < 200  # into a pipe, too
        assert "small/mc_dropout/networks" in result.stderr
        yield home


def bdl(*arguments, **options):
    return CliRunner().invoke(main, arguments, catch_exceptions=False, **options)


def test_json_has_the_answer_and_the_findings_that_the_text_leaves_out(home):
    text = bdl("run", "small.toml").stdout
    found = json.loads(bdl("run", "small.toml", "--format", "json").stdout)
    assert found["answer"] in text and found["report"] in text and found["fits"] == 8
    assert found["findings"] and not any(finding in text for finding in found["findings"])


def test_sql_gives_tables_csv_and_json(home):
    query = "SELECT count(*) AS n, '=1+1' AS text, 'nan'::DOUBLE AS x, -0.5 AS y FROM fits"
    assert json.loads(bdl("sql", query, "--format", "json").stdout) == [
        {"n": 8, "text": "=1+1", "x": None, "y": -0.5}
    ]
    assert list(csv.reader(bdl("sql", query, "--format", "csv").stdout.splitlines())) == [
        ["n", "text", "x", "y"],
        ["8", "'=1+1", "nan", "-0.5"],
    ]
    assert bdl("sql", query).stdout.split()[-4:] == ["8", "=1+1", "nan", "-0.5"]
    assert json.loads(bdl("sql", "FROM fits LIMIT 0", "--format", "json").stdout) == []


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["sql", "SELEC 1"], "syntax error"),
        (["sql", "SELECT widht FROM fits"], "width"),
        (["sql", "DELETE FROM fits"], "read-only"),
        (["sql", "COPY fits TO 'small.toml'"], "COPY is not allowed"),
        (["sql", "FROM read_text('small.toml')"], "disabled"),
        (["sql", " "], "empty"),
        (["sql", "SELECT 1", "--warehouse", "nowhere"], "no results"),
        (["run", "wrong.toml"], "wrong.toml: grid.widths = 0"),
        (["run", "absent.toml"], "absent.toml: No such file"),
        (["run", "quik"], "Did you mean quick"),
        (["run", "--warehouse", "small.toml"], "is a file"),
        (["run", "--warehouse", "small.toml/below"], "Not a directory"),
        (["run", "--warehouse", "a\\b"], "backslash"),
        (["lineage", "small", "fit"], "Did you mean fits"),
        (["lineage", "large", "fits"], "It has: small"),
        (["init", "../x"], "cannot name a study"),
    ],
)
def test_wrong_input_exits_with_2_and_names_the_cause(home, arguments, words):
    result = bdl(*arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert words in result.stderr


def test_the_flag_beats_the_environment_which_beats_the_default(home):
    elsewhere = {"BDL_WAREHOUSE": "nowhere"}
    assert bdl("sql", "SELECT 1", env=elsewhere).exit_code == 2
    assert bdl("sql", "SELECT 1", "--warehouse", "warehouse", env=elsewhere).exit_code == 0


def test_lineage_reaches_queries_fits_datasets_and_seeds(home):
    output = bdl("lineage", "small", "l1_heatmaps").stdout
    assert "SELECT" in output
    for row in rows(home / "warehouse", "SELECT fit_id, dataset_id, key FROM fits"):
        assert all(str(value) in output for value in row)


def test_studies_lists_presets_files_and_what_was_run(home):
    bdl("init", "mine")
    (home / "studies" / "broken.toml").write_text("name =")
    result = bdl("studies")
    assert {"quick", "mine", "small"} <= {line.split()[0] for line in result.stdout.splitlines()}
    assert "[red]$x$ <b>" in result.stdout
    assert "broken.toml" in result.stderr


def test_plan_counts_the_fits_done_and_to_do(home):
    (home / "grown.toml").write_text(study_text(grid={"widths": [4, 6, 8]}))
    lines = dict(line.split(":") for line in bdl("plan", "grown.toml").stdout.splitlines())
    assert (int(lines["already done"]), int(lines["to do"])) == (8, 4)


def test_a_port_in_use_is_named(home):
    with socket.create_server(("127.0.0.1", 0)) as server:
        result = bdl("ui", "--port", str(server.getsockname()[1]))
    assert result.exit_code == 2
    assert "in use" in result.stderr


@pytest.mark.parametrize(("command", "code"), [("run small", 130), ("rebuild", 1)])
def test_ctrl_c_that_duckdb_meets_gives_no_traceback(home, monkeypatch, command, code):
    def interrupted(*_):
        raise RuntimeError("Query interrupted")

    monkeypatch.setattr("bdl_assets.store.publish._loaded", interrupted)
    assert bdl(*command.split()).exit_code == code
    assert "failed" not in bdl("status").stdout
