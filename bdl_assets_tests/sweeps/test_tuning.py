from dataclasses import replace

import pytest
from click.testing import CliRunner

from bdl_assets import load_fit, run_study
from bdl_assets.cli.lineage import lineage
from bdl_assets.core.errors import InputError
from bdl_assets.defs.events import asset_key, partition_key
from bdl_assets.kinds import parse_study
from bdl_assets.pipeline.growth import at_next_look
from bdl_assets.pipeline.plan import make_plan
from bdl_assets.pipeline.reproduction import reproduce
from bdl_assets.pipeline.rounds import next_round, train_rounds
from bdl_assets.store.fits import stored_fits
from bdl_assets.store.garbage import collect
from bdl_assets.store.layout import Layout
from bdl_assets.study.tuning import edge_of
from bdl_assets.sweeps.race import with_race
from bdl_assets.work.runner import Runner
from bdl_assets_tests.defs.test_status import materialise, reload, shown
from bdl_assets_tests.figures import unpainted_figures
from bdl_assets_tests.studies import compute, rows, small_study, study_text

RUNNER = Runner("fused", "cpu", threads=1)


def tuned_text(settings='["learning_rate", "rate"]', **changes):
    defaults = {
        "top": {"replicates": 3},
        "grid": {"depths": [1]},
        "training": {"learning_rate": [1e-7, 0.03]},
        "methods": {"mc_dropout": {"rate": [0.8, 0.01]}},
    }
    return study_text(**defaults | changes) + f"[tuning]\nsettings = {settings}\n"


def tuned_study(*settings, **changes):
    return parse_study(tuned_text(*settings, **changes), "small.toml")


@pytest.fixture(scope="module")
@unpainted_figures()
def whole(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tuning")
    text = tuned_text(top={"replicates": 3, "max_replicates": 6})
    (folder / "small.toml").write_text(text)
    run = run_study(folder / "small.toml", folder / "warehouse", engine="fused", device="cpu")
    return run, parse_study(text, "small.toml"), folder / "warehouse"


def test_an_untuned_twin_has_the_fits_of_a_study_that_leaves_the_settings_out():
    training = {"learning_rate": [1e-7, 0.03], "residual": [False, True]}
    study = parse_study(tuned_text(training=training) + "untuned = true\n", "small.toml")
    plain = small_study(training={"residual": [False, True]})
    assert [(v.name, v.settings_id) for v in study.variants if not v.candidates] == [
        (f"untuned,{v.name}", v.settings_id) for v in plain.variants
    ]


def test_the_tables_have_the_tuned_model_and_none_of_its_trials(whole):
    *_, folder = whole
    for table in ("scores", "landscape", "verdicts", "pooled", "recommendations"):
        assert rows(folder, f"SELECT DISTINCT variant FROM {table}") == [("tuned",)]
    assert rows(folder, "SELECT count(*), min(replicate) FROM fits") == [(6, 0)]
    assert rows(folder, "FROM missing") == []
    chosen = "SELECT key, value, edge, count(*) FROM tuned_settings GROUP BY ALL ORDER BY ALL"
    assert rows(folder, chosen) == [
        ("learning_rate", "0.03", "highest", 2),
        ("rate", "0.01", "lowest", 2),
    ]
    assert rows(folder, "FROM verdicts WHERE statement LIKE '%one training recipe%'") == []


def test_the_answer_gives_the_settings_and_their_edges(whole):
    run, *_ = whole
    assert "learning_rate = 0.03* and rate = 0.01*" in run.answer
    assert "* At an end of the values tried" in run.answer
    assert "For rate, 2 of 2 choices lie on an edge" in run.report.read_text()


def test_the_plan_counts_every_round_and_gc_keeps_the_trials(whole, tmp_path):
    run, study, folder = whole
    assert make_plan(study, Layout.at(tmp_path), 1).to_train == run.trained == run.fits == 18
    garbage = collect(layout := Layout.at(folder), [], delete=True)
    assert not {kind for kind, _ in garbage.values()} & {"fits", "scores", "datasets"}
    assert make_plan(next_round(study, layout), layout, 1).to_train == 0


def test_a_tuned_fit_loads_and_reproduces_with_its_own_values(whole):
    _, study, folder = whole
    [(fit_id,)] = rows(folder, "SELECT min(fit_id) FROM fits")
    assert load_fit(fit_id, folder)._fit.config.rate == 0.01
    reproduction = reproduce(study, Layout.at(folder), RUNNER, 9, "")
    assert reproduction.holds
    assert len(reproduction.changes) == 6


def test_a_figures_lineage_gives_the_tuned_values_of_its_fits(whole):
    *_, folder = whole
    said = CliRunner().invoke(lineage, ["small", "fits", "--warehouse", str(folder)]).output
    lines = [line.split()[-4:] for line in said.partition("Tuned settings")[2].splitlines()]
    assert ["8", "1", "learning_rate", "0.03"] in lines
    assert ["8", "1", "rate", "0.01"] in lines


def test_added_replicates_keep_the_choices(whole):
    _, study, folder = whole
    layout = Layout.at(folder)
    grown = next_round(replace(study, rules=(*study.rules, at_next_look)), layout)
    assert grown.tuned_settings == next_round(study, layout).tuned_settings
    assert make_plan(grown, layout, 1).to_train == 6


def test_a_run_that_was_cut_short_resumes_to_the_same_choices(whole, tmp_path):
    _, study, folder = whole
    compute(next_round(study, layout := Layout.at(tmp_path)), tmp_path)  # the first round
    assert rows(tmp_path, "SELECT count(*) FROM tuned_settings") == [(0,)]
    resumed, trained = train_rounds(study, layout, RUNNER)
    assert (resumed.searches, trained) == (next_round(study, Layout.at(folder)).searches, 10)


def test_a_partition_tunes_alone(tmp_path):
    study, key = tuned_study(), partition_key(("w0008-d01", "m004"))
    materialise(tmp_path, study, asset_key(study, "mc_dropout", "ensembles"), partition_key=key)
    layout = Layout.at(tmp_path)
    assert [len(stored_fits(layout, "mc_dropout", a.key)) for a in study.architectures] == [0, 9]
    reload(tmp_path, study)
    assert shown(tmp_path)[1] == {"w0008-d01"}


def test_only_the_selected_datasets_are_tuned(tmp_path):
    study = tuned_study(data={"orders": [2, 3]}, grid={"widths": [4], "depths": [1]})
    label = study.data[1].label
    current, trained = train_rounds(study, Layout.at(tmp_path), RUNNER, {label})
    assert {row["dataset"] for row in current.tuned_settings} == {label}
    assert trained == study.fits_on({label}) == 9


def test_a_race_is_between_tuned_architectures(tmp_path):
    study = tuned_study(top={"replicates": 8}, grid={"widths": [1, 32], "depths": [2]})
    raced, trained = train_rounds(with_race(study), Layout.at(tmp_path), RUNNER)
    assert [stop.width for stop in raced.stopped] == [1]
    assert (len(raced.tuned_settings), trained) == (4, raced.fits)


def test_a_setting_is_tuned_for_the_methods_that_have_it_and_others_are_swept():
    study = tuned_study(
        '"rate"',
        training={"activation": ["relu", "silu"]},
        methods={"mc_dropout": {"rate": [0.1, 0.2]}, "laplace": {}},
    )
    assert {variant.model: len(variant.candidates) for variant in study.variants} == {
        ("mc_dropout", "tuned,activation=relu"): 2,
        ("mc_dropout", "tuned,activation=silu"): 2,
        ("laplace", "activation=relu"): 0,
        ("laplace", "activation=silu"): 0,
    }


@pytest.mark.parametrize(
    ("key", "values", "reference"),
    [("steps", [5, 9], "hmc"), ("activation", ["relu", "silu"], None)],
)
def test_a_model_whose_network_is_tuned_has_no_reference(key, values, reference):
    study = tuned_study(f'"{key}"', training={key: values}, methods={"vi": {}, "hmc": {}})
    assert getattr(study.reference_for(study.variants[0]), "method", None) == reference


def test_synthetic_trials_share_no_points_with_the_study():
    study = tuned_study()

    def points(replicates):
        return {x for r in replicates for split in r.draw().values() for x in split.x.ravel()}

    assert points(study.tuning_replicates[study.data[0]]).isdisjoint(points(study.datasets))


@pytest.mark.parametrize("role", ["", ', group = "g"', ', time = "g"'])
def test_the_rows_that_tune_a_table_are_held_out_by_no_replicate(tmp_path, role):
    lines = "".join(f"{i % 13},{i // 4},{i + 0.5}\n" for i in range(200))
    (tmp_path / "t.csv").write_text("x,g,y\n" + lines)
    text = f"""name = "table"
    data = [{{ signal = "table", file = "{tmp_path}/t.csv", target = "y"{role} }}]
    grid = {{ widths = [4], depths = [1], ensemble_sizes = [2] }}
    training = {{ steps = 20, learning_rate = [1e-7, 0.03] }}
    tuning.settings = "learning_rate"
    """
    study = parse_study(text, "table.toml")
    trial = study.trials[0].replicate.draw()
    tuning = set(trial["validation"].y)
    assert len(tuning) >= 20
    assert tuning.isdisjoint(trial["train"].y)
    for dataset in (replicate.draw() for replicate in study.datasets):
        assert tuning <= set(dataset["train"].y)
        assert tuning.isdisjoint([*dataset["validation"].y, *dataset["test"].y])
    assert train_rounds(study, Layout.at(tmp_path / "warehouse"), RUNNER)[1] == study.fits


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ('["lerning_rate"]', "Did you mean learning_rate?"),
        ('["prior_scale"]', r"no setting of \[training\] or of mc_dropout"),
        ('["steps"]', "has only one value"),
        ('["network"]', "cannot be tuned"),
        ("[]", "tuning.settings"),
        ("[3]", "tuning.settings"),
    ],
)
def test_bad_tuning_is_refused_with_its_cause(settings, message):
    with pytest.raises(InputError, match=message):
        tuned_study(settings)


def test_only_a_number_with_room_beyond_it_is_on_an_edge():
    assert [edge_of(rate, [0.1, 0.0, 0.01]) for rate in (0.0, 0.01, 0.1)] == [None, None, "highest"]
    assert edge_of(True, [False, True]) is edge_of("silu", ["relu", "silu"]) is None
