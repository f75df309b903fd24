"""What an earlier release stored opens whole. The files in `formats` are never made again."""

import pickle
import shutil
from pathlib import Path

import duckdb
import joblib
import pandas as pd
import pytest
from click.testing import CliRunner

import bdl_assets
from bdl_assets.cli.lineage import lineage
from bdl_assets.kinds import KINDS, parse_study
from bdl_assets.pipeline.stages import write_index
from bdl_assets.store.layout import Layout
from bdl_assets.store.migrations import upgrade_rows, upgrade_tables
from bdl_assets.store.publish import publish
from bdl_assets.store.schema import create_tables, table_names
from bdl_assets.store.verify import deleted_results, verify_shards
from bdl_assets_tests.figures import unpainted_figures
from bdl_assets_tests.processes import slow_study
from bdl_assets_tests.studies import TABLE, rows, study_text, write_table

FIRST = Path(__file__).with_name("formats") / "1"
SECOND = FIRST.with_name("2")


def contents(folder, columns=None):
    listed = "SELECT table_name, list(column_name) FROM information_schema.columns GROUP BY ALL"
    columns = columns or dict(rows(folder, listed))
    tables = {}
    for table, names in columns.items():
        quoted = ", ".join(f'"{name}"' for name in names)
        tables[table] = rows(folder, f"SELECT {quoted} FROM {table} ORDER BY ALL")
    return columns, tables


def assert_holds(found, released, columns, rtol):
    """Every released row is among those found."""
    found, released = (pd.DataFrame(each, columns=columns) for each in (found, released))
    keys = [name for name in columns if name not in ("value", "mean", "stderr")]
    found = released[keys].merge(found, on=keys, how="left")[columns]
    pd.testing.assert_frame_equal(found, released, rtol=rtol)


@pytest.mark.parametrize(
    ("sample", "sweep"), [(FIRST, "first"), (SECOND, "second")], ids=["1", "2"]
)
@unpainted_figures()
def test_a_released_warehouse_keeps_every_row_and_trains_nothing_again(tmp_path, sample, sweep):
    shutil.unpack_archive(sample / "warehouse.tar.xz", tmp_path)
    layout, (columns, released) = Layout.at(tmp_path), contents(tmp_path)
    assert columns.keys() <= table_names()
    assert released["scores"] and released["verdicts"]
    assert not deleted_results(layout, layout.database)
    if sample == FIRST:  # the second has emptied files in place of its model's weights
        assert not verify_shards(layout).faults
    publish(layout, afresh=True)
    _, rebuilt = contents(tmp_path, columns)
    for table in released.keys() - {"landscape", "baselines"}:
        assert rebuilt[table] == released[table], table
    for table in ("landscape", "baselines"):  # computed anew, so rounding may differ
        assert_holds(rebuilt[table], released[table], columns[table], rtol=1e-9)
    write_index(layout, KINDS)
    index = (layout.reports / "index.html").read_text(encoding="utf-8")
    assert all(name in index for (name,) in rows(tmp_path, "SELECT study FROM studies"))
    assert ("networks of width 48 and depth 2" in index) == (sample == SECOND)
    fits = rows(tmp_path, f"FROM fits WHERE study = '{sweep}'")
    run = bdl_assets.run_study(sweep, tmp_path)
    assert (run.fits, run.trained) == (len(fits), 0)
    # The run may add later metrics, and so score the stored fits again on this machine.
    rescored = contents(tmp_path, columns)[1]["scores"]
    assert_holds(rescored, released["scores"], columns["scores"], rtol=1e-3)


def test_lineage_reads_a_database_of_the_first_release_as_it_lies(tmp_path):
    shutil.unpack_archive(FIRST / "warehouse.tar.xz", tmp_path)
    result = CliRunner().invoke(lineage, ["first", "fits", "--warehouse", str(tmp_path)])
    assert "Fits (" in result.output


OF_THE_FIRST_RELEASE = """
INSERT INTO studies (study, replicates) VALUES ('old', 3);
INSERT INTO datasets (study, signal) VALUES ('old', 'table');
INSERT INTO candidates (width, chosen, share)
    VALUES (1, true, NULL), (2, false, NULL), (3, true, 0.5);
INSERT INTO predictions (row, weight) VALUES (1, NULL), (2, 3);
INSERT INTO series (position) VALUES (0);
INSERT INTO findings (finding, unit)
    VALUES ('baselines', NULL), ('baselines', 'gain'), ('folds', NULL);
"""


@pytest.mark.parametrize("upgrade", [upgrade_rows, upgrade_tables])
def test_the_gaps_of_the_first_release_are_filled_and_later_values_stay(upgrade):
    connection = duckdb.connect()
    connection.execute("ATTACH ':memory:' AS bdl; USE bdl")
    create_tables(connection)
    connection.execute(OF_THE_FIRST_RELEASE)
    upgrade(connection)
    for query, expected in {
        "kind, looks FROM studies": [("table", [3])],
        "width, share FROM candidates": [(1, 1), (2, 0), (3, 0.5)],
        "row, weight FROM predictions": [(1, 1), (2, 3)],
        "x_scale, y_scale FROM series": [("linear", "linear")],
        "finding, unit FROM findings": [("baselines", "gain"), ("folds", None)],
    }.items():
        assert connection.sql(f"SELECT {query} ORDER BY ALL").fetchall() == expected


def test_a_model_of_format_1_predicts_as_it_did():
    expected = pd.read_csv(FIRST / "predictions.csv")
    found = bdl_assets.load_model(FIRST / "model").predict_table(pd.read_csv(FIRST / "rows.csv"))
    pd.testing.assert_frame_equal(found, expected, rtol=1e-4)


def test_a_model_of_format_1_predicts_as_it_did_once_it_is_saved_again(tmp_path):
    bdl_assets.load_model(FIRST / "model").save(tmp_path)
    found = bdl_assets.load_model(tmp_path).predict_table(pd.read_csv(FIRST / "rows.csv"))
    pd.testing.assert_frame_equal(found, pd.read_csv(FIRST / "predictions.csv"), rtol=1e-4)


@pytest.mark.parametrize(
    ("name", "load"), [("regressor.pkl", pickle.load), ("regressor.joblib", joblib.load)]
)
def test_a_regressor_pickled_by_the_first_release_predicts_as_it_did(name, load):
    with (FIRST / name).open("rb") as file:
        regressor = load(file)
    assert type(regressor) is bdl_assets.BayesianRegressor
    assert regressor.get_params() == {
        "budget": 0.9,
        "random_state": 5,
        "n_jobs": -1,
        "exposure": None,
    }
    pickled_again = pickle.dumps(regressor)
    assert b"bdl_assets." not in pickled_again
    table, expected = (pd.read_csv(FIRST / f"{n}.csv") for n in ("rows", "regressor_predictions"))
    for each in (regressor, pickle.loads(pickled_again)):
        pd.testing.assert_frame_equal(each.predict_table(table), expected, rtol=1e-4)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "sample",
    [
        "2/regressor",
        "2/classifier",
        "3/regressor",
        "3/classifier",
        "3/classifier.pkl",
        "3/counts",
        "3/rates",
    ],
)
def test_a_model_of_format_2_or_3_predicts_and_explains_as_it_did(sample):
    path = FIRST.parent / sample
    model = joblib.load(path) if path.suffix else bdl_assets.load_model(path)
    for found, expected in (
        (model.predict_table(pd.read_csv(path.with_name("rows.csv"))), "predictions"),
        (model.explain(), "importances"),
    ):
        stored = pd.read_csv(path.with_name(f"{path.stem}_{expected}.csv"))
        pd.testing.assert_frame_equal(found, stored, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize(
    ("text", "definition_id"),
    [
        (study_text(top={"max_replicates": 8}), "5b53d6f5701a03f7922d"),
        (TABLE, "b317372d0c7685fa45ea"),
        (slow_study(), "1d0e385a92fcfe64cacf"),
        ('name = "photo"\n[image]\nradius = 2', "30ce1cd429e21b5e02bf"),
    ],
    ids=["sweep", "sweep of a table", "experiments", "image"],
)
def test_each_kind_of_study_keeps_the_id_of_the_first_release(tmp_path, text, definition_id):
    write_table(tmp_path, 60)
    assert (
        parse_study(text, path=tmp_path / "study.toml", defaults={}).definition_id == definition_id
    )


def test_the_nightly_schedule_can_read_a_database_of_the_first_release(tmp_path):
    shutil.unpack_archive(FIRST / "warehouse.tar.xz", tmp_path)
    with upgrade_tables(bdl_assets.connect(tmp_path)) as connection:
        for query in filter(None, (kind.open_datasets for kind in KINDS)):
            assert connection.execute(query, {"study": "absent"}).fetchall() == []
