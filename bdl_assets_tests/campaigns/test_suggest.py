import json
import os
import shutil
import time
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace

import dagster as dg
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from bdl_assets.cli import main
from bdl_assets.core.formatting import printable
from bdl_assets.defs.build import definitions_of
from bdl_assets.defs.deployment import OWN
from bdl_assets.defs.jobs import jobs_of
from bdl_assets.defs.sensors import table_sensor
from bdl_assets.library import known_studies
from bdl_assets.store.layout import Layout
from bdl_assets.tables.typed import as_written
from bdl_assets_tests.figures import blank_figures, unpainted_figures
from bdl_assets_tests.studies import rows, without_dagster

TARGET = "<i>$y$"
REMARK = "=<b>\x1b[31m"
DOSES = [f"{dose:.3f}".replace(".", ",") for dose in np.linspace(-1, 1, 41)]
COMMAND = ["suggest", "lab.csv", "--target", TARGET, "--drop", "mean"]


def bdl(*arguments, code=0):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.stderr if code else result.stdout


def write_sheet(done, path=Path("lab.csv")):
    """Row 27 has the highest result, and row 1 the lowest."""
    lines = [f"dose;mean;{TARGET}"]
    for row, dose in enumerate(DOSES, 1):
        result = str(100 - (row - 27) ** 2 / 8).replace(".", ",")
        lines.append(f"{dose};{REMARK};{result if row in done else ''}")
    path.write_text("\n".join(lines))
    os.utime(path, (time.time() - 60,) * 2)


def suggested():
    return [row for (row,) in rows(None, "SELECT row FROM suggestions ORDER BY choice")]


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch, unpainted_figures(), without_dagster():
        patch.chdir(folder := tmp_path_factory.mktemp("lab"))
        write_sheet(done := range(1, 42, 3))
        sheet = Path("lab.csv").read_bytes()
        text = bdl(*COMMAND, "--out", "next.csv")
        record = json.loads(bdl(*COMMAND, "--format", "json"))
    return SimpleNamespace(folder=folder, done=done, sheet=sheet, text=text, record=record)


@pytest.fixture
def lab(first_run, tmp_path, monkeypatch):
    """The folder after the first run. It is put back after each test."""
    shutil.copytree(first_run.folder, tmp_path / "copy")
    monkeypatch.chdir(first_run.folder)
    yield first_run
    shutil.rmtree(first_run.folder)
    shutil.move(tmp_path / "copy", first_run.folder)


def test_the_batch_has_the_peak_and_shows_each_row_as_it_is_written(lab):
    batch = lab.record["suggestions"]
    assert [each["row"] for each in batch] == suggested()
    assert len(batch) == 5 and {26, 27} & set(suggested()) and not set(suggested()) & set(lab.done)
    assert lab.text.startswith(f"Run these 5 experiments next, to maximize {TARGET}.")
    assert lab.record["outlook"] in lab.text and lab.record["report"] in lab.text
    assert (lab.record["results"], lab.record["candidates"], lab.record["best"]) == (14, 27, 99.875)
    for each, line in zip(batch, lab.text.splitlines()[3:8], strict=True):
        row, dose, remark, mean, lower, _, upper, *_ = line.split()
        assert (row, dose, remark) == (str(each["row"]), DOSES[each["row"] - 1], r"=<b>\x1b[31m")
        assert each["cells"] == {"dose": dose, "mean": REMARK, TARGET: ""}
        width = each["upper"] - each["lower"]
        for shown, name in ((mean, "mean"), (lower, "lower"), (upper, "upper")):
            assert float(shown) == pytest.approx(each[name], abs=width / 20)
    assert Path("lab.csv").read_bytes() == lab.sheet


def test_users_text_stays_text_in_the_report_and_the_csv_file(lab):
    page = Path(lab.record["report"]).read_text()
    assert "&lt;i&gt;$y$" in page and "=&lt;b&gt;" in page
    assert "<i>" not in page and "<b>" not in page and "\x1b" not in page
    table = pd.read_csv("next.csv", dtype={"dose": str})
    assert list(table) == ["dose", "mean_kept", TARGET, "row", "mean", "lower", "upper", "chance"]
    assert list(table["row"]) == suggested()
    assert list(table["dose"]) == [DOSES[row - 1] for row in suggested()]
    assert set(table["mean_kept"]) == {f"'{REMARK}"}


def test_the_figures_follow_the_best_so_far_and_the_order_of_the_predictions(lab):
    folder = Path(lab.record["report"]).with_name("figures")
    results = pd.read_csv(folder / "progress.results.csv")
    assert list(results["row"]) == list(lab.done)
    assert results["best_so_far"].equals(results["y"].cummax())
    means = pd.read_csv(folder / "candidates.candidates.csv", index_col="last_place")["mean"]
    batch = pd.read_csv(folder / "candidates.batch.csv")
    assert means.is_monotonic_decreasing and list(batch["row"]) == suggested()
    assert list(means[batch["place"]]) == list(batch["mean"])
    assert "lab.csv" in bdl("lineage", lab.record["study"], "progress")


def test_the_sensor_renews_the_suggestions_and_withdraws_them_when_no_candidate_is_left(lab):
    name, instance, cursors = lab.record["study"], dg.DagsterInstance.ephemeral(), [None]
    definitions = definitions_of([known_studies(Layout.at())[0][name]], OWN)
    assert dg.AssetKey([name, "suggestions"]) in definitions.resolve_all_asset_keys()

    def tick():
        context = dg.build_sensor_context(instance, cursors[-1])
        result = definitions.resolve_sensor_def("table_changed").evaluate_tick(context)
        cursors.append(result.cursor)
        return result.run_requests

    def succeeds(request):
        job = definitions.resolve_job_def("rerun_job")
        with blank_figures():
            return job.execute_in_process(
                request.run_config, instance, raise_on_error=False
            ).success

    tick()
    assert not tick()
    write_sheet(done := {*lab.done, *suggested()})
    [request] = tick()
    assert succeeds(request)
    assert len(suggested()) == 5 and not done & set(suggested())
    assert "19 results" in Path(lab.record["report"]).read_text()

    write_sheet(range(1, 42))
    [request] = tick()
    assert not succeeds(request)
    assert not suggested()
    page = Path(lab.record["report"]).read_text()
    assert "The last run failed" in page and "there are no candidates" in page
    with without_dagster():
        assert "there are no candidates" in bdl(*COMMAND, code=2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--count", "28"], "only 27 candidates"),
        (["--category", "dos"], "--category 'dos' is not a column"),
        (["--candidates", "pool.csv"], "pool.csv: No such file"),
        (["--candidates", os.devnull], "is not a file"),
        (["--out", "lab.csv"], "is the table itself"),
        (["--out", "next.csv", "--candidates", "next.csv"], "is the table itself"),
        (["--out", "warehouse/a.parquet", "--candidates", "warehouse"], "a part of the table"),
    ],
)
def test_a_wrong_request_loses_nothing(lab, options, message):
    before = Path("next.csv").read_bytes()
    assert message in bdl(*COMMAND, *options, code=2)
    assert suggested() == [each["row"] for each in lab.record["suggestions"]]
    assert (Path("lab.csv").read_bytes(), Path("next.csv").read_bytes()) == (lab.sheet, before)


def test_a_study_file_spreads_a_first_batch_and_follows_its_file_of_candidates(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (folder := Path("lab")).mkdir()
    pd.DataFrame(columns=["dose", "y"]).to_excel(folder / "lab.xlsx", sheet_name="A", index=False)
    (folder / "pool.csv").write_text("dose\n1\n2\n3\n")
    (folder / "lab.toml").write_text(
        'name = "lab"\nsuggest = { goal = "minimize", count = 4, candidates = "pool.csv" }\n'
        'data = [{ file = "lab.xlsx", target = "y", sheet = "A" }]'
    )
    assert "only 3 candidates" in bdl("run", "lab/lab.toml", code=2)
    assert not Path("warehouse").exists()

    (folder / "pool.csv").write_text("dose\n1\n2\n3\n4\n")
    with unpainted_figures(), without_dagster():
        text = bdl("run", "lab/lab.toml")
    assert "only spread" in text and "pool.csv" in text and "prediction" not in text
    assert sorted(rows(None, "SELECT cells['dose'], mean FROM suggestions")) == [
        (dose, None) for dose in "1234"
    ]
    sensor = table_sensor(jobs_of(OWN).rerun, OWN)
    monkeypatch.setattr("bdl_assets.defs.sensors._SETTLED_SECONDS", 0)
    instance = dg.DagsterInstance.ephemeral()
    first = sensor.evaluate_tick(dg.build_sensor_context(instance))
    (folder / "pool.csv").write_text("dose\n1\n2\n3\n4\n5\n")
    second = sensor.evaluate_tick(dg.build_sensor_context(instance, first.cursor))
    assert (len(first.run_requests), len(second.run_requests)) == (0, 1)


def test_a_workbook_s_cells_are_shown_as_they_were_typed():
    days = [datetime(2024, 1, 2), None, datetime(2024, 3, 4)]
    cells = pd.DataFrame({"x": [1, 0.1 + 0.2, None], "mixed": ["1.0", 1 / 3, True], "day": days})
    assert as_written(cells).to_dict("list") == {
        "x": ["1", "0.3", ""],
        "mixed": ["1.0", str(1 / 3), "True"],
        "day": ["2024-01-02", "", "2024-03-04"],
    }


@settings(derandomize=True, max_examples=50, database=None)
@given(st.text(st.characters(categories=["Cc", "Cs", "Ll"])))
def test_printable_text_has_its_letters_and_no_control_character(text):
    assert printable(text).isprintable()
    assert (printable(text) == text) == text.isprintable()
