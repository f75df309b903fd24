"""Studies that cannot be read, as the UI shows them."""

from pathlib import Path

import dagster as dg
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from bdl_assets import library
from bdl_assets.definitions import defs
from bdl_assets.defs.broken import broken_asset, forget_mended
from bdl_assets.kinds import read_study
from bdl_assets.library import BrokenStudy, known_studies
from bdl_assets.store.layout import Layout
from bdl_assets.store.manifest import manifest_path
from bdl_assets.store.registration import register
from bdl_assets_tests.studies import study_text

TYPO = BrokenStudy(Path("studies/typo.toml"), "studies/typo.toml: grid.widht is not a setting.")


@pytest.fixture
def studies(tmp_path, monkeypatch):
    """The folder ./studies, with only one preset beside it."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("BDL_WAREHOUSE", raising=False)
    monkeypatch.setattr(library, "preset_names", lambda: ["quick"])
    (tmp_path / "studies").mkdir()
    return tmp_path / "studies"


@pytest.mark.filterwarnings("ignore:Parameter `include_sources`")
def test_each_broken_file_is_an_asset_beside_the_studies_that_load(studies):
    (studies / "raises.py").write_text("raise SystemExit('no licence')")
    files = {
        "good": study_text(name="good"),
        "taken": study_text(name="good"),
        "reserved": study_text(name="quick"),
        "typo": study_text(grid={"widht": [4]}),
        "signal": study_text(data={"signal": "raises:wave", "orders": None}),
        "nested": "a = " + "[" * 5000,
        "a b": "",
        "a  b": "",
    }
    for name, text in files.items():
        (studies / f"{name}.toml").write_text(text)
    definitions = defs()
    dg.Definitions.validate_loadable(definitions)
    graph = definitions.resolve_asset_graph()
    broken = dg.AssetSelection.from_string("group:_BROKEN_STUDIES and tag:mine").resolve(graph)
    shown = {key.path[1]: graph.get(key).description for key in broken}
    assert {key.path[0] for key in graph.get_all_asset_keys() - broken} == {"quick", "good"}
    assert len(shown) == len(files) - 1
    assert "is taken by studies/good.toml" in shown["taken.toml"]
    assert "reserved for a preset" in shown["reserved.toml"]
    assert "studies/typo.toml: grid.widht is not a setting" in shown["typo.toml"]
    assert "no licence" in shown["signal.toml"]
    assert "studies/nested.toml" in shown["nested.toml"]


def test_a_study_that_was_run_and_has_since_broken_is_shown_once(studies, tmp_path):
    layout = Layout.at()
    files = [studies / "inside.toml", tmp_path / "outside.toml", tmp_path / "damaged.toml"]
    for file in files:
        file.write_text(study_text(name=file.stem))
        register(layout, read_study(file))
        file.write_text(study_text(name=file.stem, grid={"widths": [0]}))
    manifest_path(layout, "damaged").write_text("{")
    found, broken = known_studies(layout)
    inside, damaged, outside = (broken_asset(study).get_asset_spec() for study in broken)
    assert list(found) == ["quick"]
    assert "studies/inside.toml: grid.widths = 0" in inside.description
    assert f"{files[1]}: grid.widths = 0" in outside.description
    assert "bdl gc --forget damaged" in damaged.description


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.text(st.characters(exclude_characters="/", exclude_categories=["Cc", "Zl", "Zp"])))
@example("\udcff")
@example("`` <img src=x> [a](b) *c* ```")
def test_any_file_name_gives_a_valid_asset_whose_description_shows_it_as_text(stem):
    message = f"studies/{stem}.toml: it is wrong."
    asset = broken_asset(BrokenStudy(Path(f"studies/{stem}.toml"), message))
    dg.Definitions.validate_loadable(dg.Definitions(assets=[asset]))
    [shown] = MarkdownIt().parse(asset.get_asset_spec().description)[1].children
    assert shown.type == "code_inline"
    assert shown.content.encode() == message.encode(errors="backslashreplace")


def test_materialising_fails_with_the_mistake_and_leaves_no_trace_once_that_is_mended():
    asset, instance = broken_asset(TYPO), dg.DagsterInstance.ephemeral()
    instance.report_runless_asset_event(dg.AssetMaterialization(["gone", "report"]))
    result = dg.materialize([asset], instance=instance, raise_on_error=False)
    [failure] = result.get_step_failure_events()
    assert TYPO.message in failure.step_failure_data.error.message
    forget_mended(instance, [asset])
    assert asset.key in instance.get_asset_keys()
    forget_mended(instance, [])
    assert instance.get_asset_keys() == [dg.AssetKey(["gone", "report"])]
