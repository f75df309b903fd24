"""Nothing is removed or replaced unless we can show that we wrote it."""

import os
import shutil
import time
from contextlib import chdir
from pathlib import Path

import dagster as dg
import duckdb
import pytest
from click.testing import CliRunner
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

import bdl_assets
from bdl_assets.cli import main
from bdl_assets.defs.broken import broken_asset, forget_mended
from bdl_assets.defs.instance import open_instance
from bdl_assets.defs.status import correct_status
from bdl_assets.library import BrokenStudy
from bdl_assets.models.fit import recipes
from bdl_assets.store.layout import Layout
from bdl_assets_tests.figures import blank_figures
from bdl_assets_tests.processes import slow_study
from bdl_assets_tests.studies import TABLE, compute, small_study, write_table

FORMATS = Path(__file__).with_name("formats")
MODEL = 'training.noise_model = "input_dependent"\nmethods.deep_ensemble.members = 2\n'
FIT = "fit t.csv --target y --out out"
ID = "0123456789abcdef0123"


def bdl(command, code=0):
    result = CliRunner().invoke(main, command.split(), catch_exceptions=False)
    assert result.exit_code == code, (command, result.output)
    return result


def plant(*names, content=b"mine", mode=0o640):
    for path in map(Path, names):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        path.chmod(mode)
    return state(names)


def state(names):
    paths = [Path(name) for name in names]
    return {p: p.exists() and (p.read_bytes(), p.lstat().st_mode, p.is_symlink()) for p in paths}


@pytest.fixture(scope="module", autouse=True)
def _blank_figures():
    with blank_figures():
        yield


@pytest.fixture(scope="module")
def restore(tmp_path_factory):
    """Puts back a project with three studies. A fit's study is named by its folder's path."""
    project, copy = tmp_path_factory.mktemp("project"), tmp_path_factory.mktemp("copy") / "p"
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(
            recipes.RECIPES,
            "recipes.toml",
            {"brief": recipes.RECIPES["recipes.toml"]["shallow"] | {"steps": 5}},
        )
        with chdir(project):
            write_table(project, 60)
            Path("slow.toml").write_text(slow_study(steps=20, top="replicates = 1"))
            bdl("run slow.toml")
            bdl(FIT)
            methods = {"mc_dropout": {"rate": [0.1, 0.2]}}
            compute(small_study(grid={"widths": [4], "depths": [1]}, methods=methods), "warehouse")
        shutil.copytree(project, copy)

        def restored():
            shutil.rmtree(project)
            return chdir(shutil.copytree(copy, project))

        yield restored


@pytest.fixture
def project(restore):
    with restore():
        yield


@pytest.fixture
def empty(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def figure(study="slow"):
    return min(Path(f"warehouse/reports/{study}/figures").glob("*.csv"))


def places():
    """Names that we use or match, and ordinary ones, in every folder that we write to."""
    [model], name = Path("warehouse/models").iterdir(), figure().name.split(".")[0]
    [derived] = Path("warehouse/shards/studies/slow/derived").iterdir()
    in_warehouse = [
        *("reports/index.html", "reports/slow/thesis.docx", "reports/slow/compare-old.png"),
        *(f"reports/slow/figures/{name}.{end}" for end in ("svg", "notes.csv")),
        *(f"reports/slow/figures/mine.{end}" for end in ("png", "pdf", "preview.png")),
        *("reports/slow/images/attacked-9.png", "models/slow/trees.pkl", "models/slow/model.json"),
        *("cache/notes.txt", "cache/locks/home.work", f"notes/.{'a' * 32}.tmp", "dagster/creating"),
        *("shards/studies/slow/notes.txt", f"shards/studies/slow/derived/{ID}/a.b.parquet"),
        *("shards/errors/mc_dropout/wide-deep.json", f"shards/images/{ID}/cat.png"),
    ]
    return [
        *(f"warehouse/{name}" for name in in_warehouse),
        *(derived / "figure_ideas.old.parquet", model / "trees.pkl", model / "report.html"),
        *(model / f"{ID}.safetensors", "out/notes.txt", f"out/{ID}.safetensors"),
        *("home/creating", "home/open.lock", "home/history/notes.txt", "home/schedules/notes.txt"),
    ]


@settings(max_examples=2, derandomize=True, deadline=None, phases=[Phase.explicit, Phase.generate])
@given(
    random=st.randoms(use_true_random=True),
    share=st.floats(0.5, 0.9),
    content=st.binary(max_size=8),
    mode=st.sampled_from([0o444, 0o664]),
)
@example(random=None, share=1, content=b"mine", mode=0o600)
def test_no_command_changes_a_foreign_file(restore, random, share, content, mode):
    with restore(), pytest.MonkeyPatch.context() as patch:
        patch.setenv("DAGSTER_HOME", str(shutil.copytree("warehouse/dagster", "home")))
        chosen = [name for name in places() if share == 1 or random.random() < share]
        planted = plant(*chosen, content=content, mode=mode)
        planted |= plant("home/dagster.yaml", content=Path("home/dagster.yaml").read_bytes())
        os.link("warehouse/reports/slow/index.html", "linked.html")
        planted |= state(["linked.html"])
        [model] = Path("warehouse/models").glob("fit-*")
        commands = [
            *("predict out t.csv --out out/p.csv", "explain out --out out/e.csv", "init mine"),
            *(
                "example",
                "verify",
                "gc --delete",
                f"gc --delete --forget slow --forget {model.name}",
            ),
        ]
        if share == 1:  # these take seconds, so they run once, with every file planted
            (model / "model.json").write_bytes((model / "model.json").read_bytes()[:99])
            Path("slow.toml").write_text(slow_study(steps=21, top="replicates = 1"))
            commands = ["run slow.toml", FIT, "compare small", "rebuild", *commands]
        for command in commands:
            bdl(command)
            assert state(planted) == planted, command
        bdl_assets.load_model(FORMATS / "1" / "model").save("out")
        assert state(planted) == planted
        forgotten = [*Path("warehouse").glob("*/slow/**/*"), *model.glob("*")]
        assert {path for path in forgotten if path.is_file()} <= planted.keys()


def test_a_project_s_folder_is_refused_as_a_warehouse(empty):
    planted = plant("models/pumps/trees.pkl", "reports/index.html", "reports/pumps/thesis.docx")
    plant("shards/part-1.tar")
    write_table(Path(), 60)
    Path("pumps.toml").write_text(f"model = true\n{TABLE}{MODEL}".replace("table", "pumps", 1))
    before = set(Path().rglob("*"))
    assert "no warehouse" in bdl("run pumps.toml --warehouse .", code=2).stderr
    bdl("gc --forget pumps --delete --warehouse .", code=2)
    assert (state(planted), set(Path().rglob("*"))) == (planted, before)


def test_a_folder_with_only_a_readme_becomes_a_warehouse(empty):
    plant("warehouse/README.md", "warehouse/.gitignore")
    open_instance(Layout.at()).dispose()
    assert Layout.at().exists


@pytest.mark.parametrize(
    ("pattern", "command"),
    [
        ("warehouse/reports/slow/index.html", "run slow.toml"),
        ("warehouse/reports/slow/figures/*.csv", "run slow.toml"),
        ("warehouse/models/*/model.json", FIT),
        ("out/report.html", FIT),
        ("out/.bdl-ledger", FIT),
    ],
)
def test_a_foreign_file_with_a_name_that_we_need_stops_the_run(project, pattern, command):
    planted = plant(path := min(Path().glob(pattern)), content=b"<body>\nmine")
    figure().with_name(f"{figure().name.split('.')[0]}.pdf").unlink()  # so it is drawn again
    assert path.name in bdl(command, code=2).stderr
    assert state(planted) == planted


def test_a_foreign_database_is_kept_even_if_its_table_has_one_of_our_names(project):
    Path("warehouse/bdl.duckdb").unlink()
    with duckdb.connect("warehouse/bdl.duckdb") as connection:
        connection.execute("CREATE TABLE scores AS SELECT 1")
    content = Path("warehouse/bdl.duckdb").read_bytes()
    bdl("rebuild")
    assert [path.read_bytes() for path in Path("warehouse").glob("yours-*")] == [content]


def without_ledgers():
    for ledger in Path().rglob(".bdl-ledger"):
        ledger.unlink()


def test_a_report_without_a_ledger_is_drawn_again_and_keeps_its_mode(project):
    without_ledgers()
    (report := Path("warehouse/reports/slow/index.html")).chmod(0o600)
    before = report.read_bytes(), figure().read_bytes()
    Path("slow.toml").write_text(slow_study(steps=21, top="replicates = 1"))
    bdl("run slow.toml")
    assert report.read_bytes() != before[0] and figure().read_bytes() != before[1]
    assert report.stat().st_mode & 0o777 == 0o600


def test_a_study_without_a_ledger_is_forgotten_but_for_an_edited_file(project):
    without_ledgers()
    plant(edited := figure())
    bdl("gc --forget slow --delete")
    assert [p for p in Path("warehouse/reports/slow").rglob("*") if p.is_file()] == [edited]


@pytest.mark.parametrize("is_ours", [True, False])
def test_saving_an_old_model_again_removes_only_a_report_of_ours(project, is_ours):
    old = shutil.copytree(FORMATS / "2" / "regressor", Path("old"))
    plant(old / "report.html", content=Path("out/report.html").read_bytes() if is_ours else b"mine")
    shutil.copy(*FORMATS.glob("1/model/*.safetensors"), old)  # as a killed save leaves them
    bdl_assets.load_model(old).save(old)
    assert (old / "report.html").exists() != is_ours
    assert len(list(old.glob("*.safetensors"))) == 1


@pytest.mark.parametrize("out", ["private.csv", "link.csv"])
def test_an_output_keeps_its_mode_and_a_link_stays_a_link(empty, out):
    shutil.copytree(FORMATS / "1" / "model", "model")
    shutil.copy(FORMATS / "1" / "rows.csv", ".")
    plant("private.csv", mode=0o600)
    Path("link.csv").symlink_to("private.csv")
    bdl(f"predict model rows.csv --out {out}")
    assert Path("link.csv").is_symlink() and "mean" in Path("private.csv").read_text()
    assert Path("private.csv").stat().st_mode & 0o777 == 0o600


@pytest.fixture
def home(tmp_path, monkeypatch):
    plant(tmp_path / "home" / "dagster.yaml", content=b"telemetry: {enabled: false}")
    monkeypatch.setenv("DAGSTER_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


def test_runs_that_follow_an_interrupted_first_use_of_a_dagster_home_are_kept(home, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(dg.DagsterInstance, "from_config", interrupt)
        open_instance(Layout.at(home.parent / "w"))
    with dg.DagsterInstance.from_config(str(home)) as instance:
        run = instance.add_run(dg.DagsterRun("theirs"))
    with open_instance(Layout.at(home.parent / "w")) as instance:
        assert instance.has_run(run.run_id)


def test_projects_that_share_a_dagster_home_wipe_only_their_own_history(home):
    def study(steps):
        return small_study(grid={"widths": [4], "depths": [1]}, training={"steps": steps})

    first, second = (Layout.at(home.parent / name) for name in "ab")
    networks = dg.AssetKey(["small", "mc_dropout", "networks"])
    compute(study(20), first.root)
    compute(study(21), second.root)
    with open_instance(first) as instance:
        instance.report_runless_asset_event(dg.AssetMaterialization(["small", "report"]))
        correct_status([study(20)], first, instance, time.time())
        [shown] = instance.fetch_materializations(networks, 9).records
        correct_status([study(21)], second, instance, time.time())
        assert shown in instance.fetch_materializations(networks, 9).records
        correct_status([study(22)], first, instance, time.time())
        assert not instance.get_materialized_partitions(networks)


def test_another_project_s_broken_study_keeps_its_history(empty, monkeypatch):
    asset = broken_asset(BrokenStudy(Path("studies/typo.toml"), "It is wrong."))
    dg.materialize(
        [asset], instance=(shared := dg.DagsterInstance.ephemeral()), raise_on_error=False
    )
    monkeypatch.setenv("BDL_WAREHOUSE", "other")
    forget_mended(shared, [])
    assert shared.get_asset_keys() == [asset.key]
