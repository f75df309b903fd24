import pandas as pd
import pytest

from bdl_assets.core.errors import InputError
from bdl_assets.library import find_study, known_studies
from bdl_assets.pipeline.results import open_results
from bdl_assets.store.layout import Layout
from bdl_assets.store.registration import register
from bdl_assets_tests.studies import small_study, study_text


def test_a_study_that_was_run_follows_its_file_until_that_is_gone(tmp_path):
    layout, file = Layout.at(tmp_path / "w"), tmp_path / "any.toml"
    file.write_text(study_text())
    register(layout, find_study(file, layout))
    file = file.rename(tmp_path / "moved.toml")
    register(layout, find_study(file, layout))
    file.write_text(study_text(grid={"widths": [5]}))
    assert find_study("small", layout).widths == (5,)
    file.write_text(study_text(grid={"widths": [0]}))
    with pytest.raises(InputError, match=r"^\S+moved.toml: grid.widths = 0"):
        find_study("small", layout)
    file.unlink()
    assert find_study("small", layout).widths == (4, 8)


def test_a_figure_is_drawn_again_once_the_rows_that_it_shows_are_there(computed):
    with open_results(small_study(), Layout.at(computed)) as results:
        figure = results.derived("fits", 1, "figures", "figure_fits")
        figure.write(pd.DataFrame(), pd.DataFrame())
        assert figure.is_stored()
        results.derived("curves", 1, "curves").write(pd.DataFrame())
        assert not figure.is_stored()


def test_a_users_study_keeps_its_name_when_a_later_preset_takes_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    layout = Layout.at(tmp_path / "warehouse")
    assert find_study("rule", layout).source == "preset"
    (tmp_path / "studies").mkdir()
    (tmp_path / "studies" / "mine.toml").write_text(study_text("rule"))
    studies, broken = known_studies(layout)
    assert (studies["rule"].replicates, find_study("rule", layout).replicates, broken) == (2, 2, [])
