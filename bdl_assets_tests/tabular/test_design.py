"""The study that `bdl fit` builds, and the study files that may ask for a model."""

import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from bdl_assets.core.errors import InputError
from bdl_assets.kinds import parse_study
from bdl_assets.models.fit.recipes import default_recipes
from bdl_assets.models.table import prepare, read_table
from bdl_assets.pipeline.drawing import Drawings
from bdl_assets.pipeline.fit import fit_architectures
from bdl_assets.pipeline.score import score_ensembles
from bdl_assets.pipeline.stage import StageContext
from bdl_assets.store.layout import Layout
from bdl_assets.store.registration import register
from bdl_assets.tables.options import Reading, Roles
from bdl_assets.tabular.definition import METHOD
from bdl_assets.tabular.design import data_block, search_study
from bdl_assets.tabular.stages import MODEL_STAGE

FRAME = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 3)), columns=["a", "b", "y"])
TABLE = prepare(FRAME, Reading(), Roles("y"))
AWKWARD = st.text(
    st.sampled_from("\"'\\\n\r\t\0\x1b\x7f\x85#=[]{}.eux ") | st.characters(codec="utf-8"),
    max_size=12,
)
STUDY = """
name = "mine"
model = true
replicates = 5
[[data]]
signal = "table"
file = "rows.csv"
target = "y"
[grid]
widths = 4
depths = 1
[training]
noise_model = "input_dependent"
[methods.deep_ensemble]
"""


@settings(derandomize=True, deadline=None, max_examples=200)
@given(AWKWARD, AWKWARD, st.lists(AWKWARD, min_size=1, max_size=3))
@example("\x1b\\e\\\x1b", '"""', ["\\"])
def test_awkward_names_and_paths_read_back_from_the_stored_text(file, target, columns):
    roles = Roles(target, drop=tuple(columns), group=columns[0])
    data = data_block(Path("/", file), Reading(separator="\t", na=tuple(columns)), roles)
    study = search_study(TABLE, name="fit", title=target, seed=2**63 - 1, data=data)
    document = tomllib.loads(study.text)
    [block] = document["data"]
    assert (document["title"], document["seed"]) == (target, 2**63 - 1)
    assert (block["file"], block["target"]) == (str(Path("/", file)), target)
    assert (block["drop"], block["na"], block["group"]) == (columns, columns, columns[0])
    assert block["separator"] == "\t"


def test_the_stored_text_defines_the_same_study(tmp_path):
    file, roles = tmp_path / 'it\'s "mine".csv', Roles("y", drop=("b\\e",))
    FRAME.rename(columns={"b": "b\\e"}).to_csv(file, index=False)
    table, data = read_table(file, Reading(), roles), data_block(file, Reading(), roles)
    study = search_study(table, name="fit", title="", seed=3, data=data)
    assert parse_study(study.text).definition_id == study.definition_id


@pytest.mark.parametrize(
    ("old", "new", "requirement"),
    [
        (
            '"table"\nfile = "rows.csv"\ntarget = "y"',
            '"polynomial"\norders = 2\nnoises = "gaussian"\nsnr_db = 10',
            "exactly one table",
        ),
        ("deep_ensemble", "mc_dropout", "deep_ensemble as the only method"),
        ("[methods.", "[methods.mc_dropout]\n[methods.", "deep_ensemble as the only method"),
        ('noise_model = "input_dependent"', "", 'training.noise_model = "input_dependent"'),
    ],
)
def test_a_study_that_cannot_make_a_model_says_what_it_needs(tmp_path, old, new, requirement):
    FRAME.to_csv(tmp_path / "rows.csv", index=False)
    path = tmp_path / "mine.toml"
    assert parse_study(STUDY, path=path).stored_kind == "model"
    with pytest.raises(InputError, match=f"model = true needs {requirement}"):
        parse_study(STUDY.replace(old, new), path=path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"budget = 2{STUDY}", "budget is for a model without a"),
        (STUDY.replace('"y"', '"y"\nweight = "a"'), "weight needs model = true, and no"),
        (STUDY.replace("[grid]\nwidths = 4\ndepths = 1", ""), "training needs a .grid."),
        ("budget = 0" + STUDY.partition("[grid]")[0], "budget = 0 is not allowed"),
    ],
)
def test_a_setting_of_the_other_search_is_refused(tmp_path, text, message):
    FRAME.to_csv(tmp_path / "rows.csv", index=False)
    with pytest.raises(InputError, match=message):
        parse_study(text, path=tmp_path / "mine.toml")


def test_the_model_stage_makes_a_model_of_the_scored_candidates(tmp_path):
    FRAME.to_csv(tmp_path / "rows.csv", index=False)
    text = STUDY.replace("[training]", "ensemble_sizes = 1\n[training]\nsteps = 20") + "members = 1"
    layout = Layout.at(tmp_path / "warehouse")
    context = StageContext(register(layout, parse_study(text, path=tmp_path / "mine.toml")), layout)
    assert MODEL_STAGE.seconds_left(context.study, layout) > 0
    with pytest.raises(ValueError, match="No candidate was scored"):
        MODEL_STAGE.run(context)
    study = context.study
    list(fit_architectures(study, METHOD, study.architectures, layout, context.runner))
    list(score_ensembles(study, METHOD, {study.architectures[0]: [1]}, layout, context.runner))
    MODEL_STAGE.run(context)
    assert MODEL_STAGE.seconds_left(context.study, layout) == 0
    with context.results() as results:
        assert results.query("FROM missing WHERE study = $study").empty
        overview = study.kind.overview(results.reader)
        assert overview.results["Model"] in study.kind.answer(results.reader).headline
        assert results.query("FROM predictions WHERE study = $study")["chose"].mean() == 0
        assert (
            b"PNG"
            in Drawings()
            .figure(study, results.layout, study.kind.figures(study)[-1])
            .png.read_bytes()[:8]
        )
    assert overview.results["Model"].endswith("0 networks of width 4 and depth 1")


def test_a_sampled_posterior_joins_the_recipes_when_the_budget_pays_for_it():
    def steps(rows, budget):
        recipes = default_recipes(TABLE.task, (rows, 5), budget)
        return sum(recipe.config.sampling_steps for recipe in recipes)

    assert steps(1000, 1) == steps(1000, 2.9) == steps(100_000, 10) == 0
    assert steps(1000, 10) == pytest.approx(2 * steps(2000, 10), abs=1) == steps(50, 10)
