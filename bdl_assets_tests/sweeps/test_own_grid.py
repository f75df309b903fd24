"""A method that is trained on only a part of the grid, beside a network without dropout."""

import pytest

import bdl_assets
from bdl_assets.core.errors import InputError
from bdl_assets.kinds import parse_study
from bdl_assets.reporting.reader import Reader
from bdl_assets.store.layout import Layout
from bdl_assets.store.reader import connect
from bdl_assets.sweeps.kind import SWEEPS
from bdl_assets.sweeps.race import contests_of
from bdl_assets_tests.figures import unpainted_figures
from bdl_assets_tests.studies import rows, study_text


def text_with(widths=(8,), depths=(1,), **others):
    own = {"grid.widths": widths, "grid.depths": depths, "training.steps": 400}
    methods = {"mc_dropout": {"rate": 0.0}} | others | {"deep_ensemble": own}
    return study_text(top={"replicates": 6}, methods={k: v for k, v in methods.items() if v})


@pytest.fixture(scope="module")
@unpainted_figures()
def warehouse(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own_grid")
    (folder / "small.toml").write_text(text_with())
    bdl_assets.run_study(folder / "small.toml", folder / "w")
    return folder / "w"


def test_it_is_trained_on_its_part_alone_and_has_no_verdicts(warehouse):
    shapes = "SELECT DISTINCT width, depth FROM fits WHERE method = 'deep_ensemble'"
    assert rows(warehouse, shapes) == [(8, 1)]
    assert not rows(warehouse, "FROM missing")
    assert rows(warehouse, "SELECT DISTINCT method FROM verdicts") == [("mc_dropout",)]


def test_only_a_model_without_a_spread_gets_one_draw(warehouse):
    sizes = "SELECT method, ensemble_size FROM recommendations WHERE rule = 'smallest_ensemble'"
    assert dict(rows(warehouse, sizes)) == {"mc_dropout": 1, "deep_ensemble": 4}


def test_the_answer_says_how_far_each_method_holds_off_the_data(warehouse):
    with connect(warehouse) as connection:
        answer = SWEEPS.answer(Reader(connection, "small"))
    shares = """SELECT method, mean FROM landscape
        JOIN recommendations USING (study, dataset, method, variant, width, depth, ensemble_size)
        WHERE rule = 'best' AND metric = 'coverage_90' AND split = 'ood'"""
    [first, second] = rows(warehouse, shares)
    for method, share in (first, second):
        assert f"{share:.0%} for {method}" in answer.notes[-1]
    assert answer.claims_title.endswith("mc_dropout, for one recipe")


def test_it_is_not_raced(warehouse):
    contests = contests_of(parse_study(text_with(), "small.toml"), Layout.at(warehouse))
    assert [contest.variant.method for contest in contests] == ["mc_dropout"]


def test_another_part_is_another_definition():
    one, other = (parse_study(text_with(widths=[width]), "small.toml") for width in (4, 8))
    assert one.definition_id != other.definition_id


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"widths": [5]}, "methods.deep_ensemble.grid.widths has 5, which grid.widths lacks"),
        ({"mc_dropout": None}, "no method is left on the whole"),
    ],
)
def test_a_grid_that_is_no_part_of_a_trained_one_is_refused(changes, words):
    with pytest.raises(InputError, match=words):
        parse_study(text_with(**changes), "small.toml")
