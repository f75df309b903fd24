import io
import re
import sys

import dagster as dg
import pandas as pd
import pytest

import bdl_assets
from bdl_assets.defs.assets import study_assets
from bdl_assets.defs.events import DATA_VERSION, asset_key, partition_key
from bdl_assets.defs.instance import open_instance
from bdl_assets.defs.resources import Compute, Warehouse
from bdl_assets.store.layout import Layout
from bdl_assets_tests.figures import blank_figures, unpainted_figures
from bdl_assets_tests.studies import rows, small_study, study_text


def materialisations(folder, *path):
    with open_instance(Layout.at(folder)) as instance:
        records = instance.fetch_materializations(dg.AssetKey(["small", *path]), limit=100).records
    return [record.asset_materialization for record in records]


def assert_sql_gives_the_csv_files(folder, png, queries):
    names = re.findall(r"^-- (\w+)$", queries, re.MULTILINE)
    with bdl_assets.connect(folder) as connection:
        for name, statement in zip(names, connection.extract_statements(queries), strict=True):
            saved = pd.read_csv(png.with_suffix(f".{name}.csv"))
            queried = pd.read_csv(
                io.StringIO(connection.execute(statement).df().to_csv(index=False))
            )
            pd.testing.assert_frame_equal(queried, saved, rtol=1e-6, check_dtype=False)


def test_a_study_runs_through_dagster_resumes_and_grows(tmp_path):
    file, folder = tmp_path / "small.toml", tmp_path / "warehouse"
    file.write_text(study_text())
    first = bdl_assets.run_study(file, folder)
    assert (first.fits, first.trained) == (8, 8)
    assert first.report == folder / "reports" / "small" / "index.html"
    assert first.report.exists()

    ensembles = materialisations(folder, "mc_dropout", "ensembles")
    assert len({event.partition for event in ensembles}) == 8
    assert len({event.tags[DATA_VERSION] for event in ensembles}) == 8
    assert all(e.metadata["content_id"].value == e.tags[DATA_VERSION] for e in ensembles)
    [figure] = materialisations(folder, "figures", "fits")
    assert "data:image/png;base64," in figure.metadata["preview"].value

    figures = rows(folder, "SELECT figure, path, queries FROM figures")
    assert len(figures) >= 6
    for name, path, queries in figures:
        assert (folder / path).read_bytes().startswith(b"\x89PNG")
        assert_sql_gives_the_csv_files(folder, folder / path, queries)
        traced = f"FROM figure_fits JOIN fits USING (study, fit_id) WHERE figure = '{name}'"
        assert rows(folder, f"SELECT DISTINCT dataset {traced}")

    drawn = (folder / figures[0][1]).stat().st_mtime_ns
    again = bdl_assets.run_study("small", folder)
    assert (again.trained, again.findings) == (0, first.findings)
    assert (folder / figures[0][1]).stat().st_mtime_ns == drawn
    assert len(materialisations(folder, "mc_dropout", "ensembles")) == 8

    file.write_text(study_text(grid={"widths": [4, 6, 8]}))
    with blank_figures(figures[0][0]):
        assert bdl_assets.run_study(file, folder).trained == 4
    assert len(materialisations(folder, "mc_dropout", "networks")) == 6
    assert (folder / figures[0][1]).stat().st_mtime_ns > drawn


@unpainted_figures()
def test_one_partition_gives_a_report_that_says_what_is_missing(tmp_path):
    study = small_study()
    assets = study_assets(study)
    resources = {"warehouse": Warehouse(folder=str(tmp_path)), "compute": Compute()}
    dg.materialize(
        assets,
        selection=[asset_key(study, "mc_dropout", "ensembles")],
        partition_key=partition_key(("w0008-d02", "m004")),
        resources=resources,
    )
    whole = [asset for asset in assets if asset.partitions_def is None]
    dg.materialize(assets, selection=whole, resources=resources)
    assert rows(tmp_path, "SELECT DISTINCT width, depth, ensemble_size FROM scores") == [(8, 2, 4)]
    assert rows(tmp_path, "SELECT count(*), sum(untrained), sum(unscored) FROM missing") == [
        (7, 12, 14)
    ]
    assert "missing" in (tmp_path / "reports" / "small" / "index.html").read_text().lower()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("telemetry: [", "line 1"),
        ("telemetry: {enabled: 3}", "telemetry:enabled"),
        ("storage: {postgres: {postgres_url: nonsense}}", r"\[postgres\]"),
        ("storage: {sqlite: {base_dir: {env: BDL_UNSET}}}", "BDL_UNSET"),
    ],
)
def test_wrong_dagster_settings_are_named(tmp_path, monkeypatch, text, message):
    monkeypatch.setitem(sys.modules, "dagster_postgres", None)
    (Layout.at(tmp_path).create().root / "dagster").mkdir()
    (tmp_path / "dagster" / "dagster.yaml").write_text(text)
    with pytest.raises(ValueError, match=rf"(?s)dagster\.yaml: .*{message}") as caught:
        open_instance(Layout.at(tmp_path))
    assert '.py", line' not in str(caught.value)
    assert not list(tmp_path.glob("dagster/.*.tmp"))
