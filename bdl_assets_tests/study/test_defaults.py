"""Changed defaults hold for new studies, and leave stored ones as they were."""

import json

import pytest

from bdl_assets.kinds import parse_study, read_study
from bdl_assets.library import as_last_run, find_study, known_studies, preset, preset_names
from bdl_assets.store.layout import Layout
from bdl_assets.store.manifest import manifest_path
from bdl_assets.store.registration import register
from bdl_assets_tests.studies import TABLE, small_study, study_text, write_table


def test_a_file_that_says_nothing_draws_fresh_signals_and_leads_by_the_signal():
    study = small_study()
    assert study.data[0].fresh_signal and study.criteria.leading == ("signal_l1", "test")
    assert not small_study(data={"signal": "sine", "orders": None}).data[0].fresh_signal


def test_a_table_is_still_judged_by_l1(tmp_path):
    write_table(tmp_path, 60)
    assert parse_study(TABLE, path=tmp_path / "a.toml").criteria.metrics == ("l1", "bd")


def test_the_old_values_spelt_out_give_the_old_study():
    text = study_text(data={"fresh_signal": False}) + '[verdicts]\nmetrics = ["l1", "bd"]'
    assert parse_study(text).definition_id == parse_study(study_text(), defaults={}).definition_id


def test_a_methods_default_can_change_and_its_old_value_keeps_its_id():
    changed = {"methods.mc_dropout.rate": 0.2}
    assert parse_study(study_text(), defaults=changed).variants[0].config.rate == 0.2
    spelt = parse_study(study_text(methods={"mc_dropout": {"rate": 0.05}}), defaults=changed)
    assert spelt.definition_id == parse_study(study_text(), defaults={}).definition_id


@pytest.mark.parametrize("name", preset_names())
def test_no_presets_data_or_criteria_depend_on_a_changed_default(name):
    study = preset(name)
    before = parse_study(study.text, defaults={})
    assert (study.data, study.columns) == (before.data, before.columns)


def test_a_released_study_keeps_its_meaning_however_it_is_found(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    layout, file = Layout.at("w"), tmp_path / "studies" / "small.toml"
    file.parent.mkdir()
    file.write_text(study_text())
    old = register(layout, read_study(file, defaults={}))
    stored = json.loads(manifest_path(layout, "small").read_text())
    del stored["defaults"], stored["checksum"]
    manifest_path(layout, "small").write_text(json.dumps(stored))

    found = [find_study("small", layout), find_study(file, layout), as_last_run("small", layout)]
    found.append(known_studies(layout)[0]["small"])
    assert {study.definition_id for study in found} == {old.definition_id}
    file.write_text(study_text(grid={"widths": [4]}))
    assert register(layout, find_study("small", layout)).data == old.data
    file.unlink()
    assert find_study("small", layout).data == old.data
    file.with_name("other.toml").write_text(study_text())
    assert find_study("small", layout).data[0].fresh_signal
