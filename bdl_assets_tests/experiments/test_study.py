"""Every kind of experiment, from its study file to its report, at a size that shows nothing."""

import re

import pytest

import bdl_assets
from bdl_assets.core.errors import InputError
from bdl_assets.experiments.claims import claims_of
from bdl_assets.experiments.kind import EXPERIMENTS
from bdl_assets.experiments.study import EXPERIMENT_KINDS
from bdl_assets.kinds import parse_study
from bdl_assets.library import preset
from bdl_assets.reporting.reader import Reader
from bdl_assets.store.layout import Layout
from bdl_assets_tests.figures import blank_figures
from bdl_assets_tests.studies import rows, without_dagster

PLAIN = "methods.mc_dropout.rate = 0"
SMALL = "validation_size = 16, test_size = 16, ood_size = 16"
ATTACKS = "attacks = { radii = [0.1, 0.2], steps = 2, restarts = 1, points = 8 }"
CHAINS = "{ draws = 4, samples = 10, warmup = 8, leapfrog_steps = 3, max_samples = 0 }"
BLOCKS = {  # data, widths, training, the rest
    "decomposition": ('"sine", train_size = [8, 16, 32]', [1, 2], "steps = [5, 50]", PLAIN),
    "capacity": ('"sine", train_size = 9', [1, 2, 3], "steps = 5", PLAIN),
    "training_time": ('"sine", train_size = 10', [2], "steps = [5, 50]", PLAIN),
    "random_labels": ('"digits", random_labels = [false, true]', [2], "steps = [2, 4]", PLAIN),
    "double_descent": ('"ridge", dimensions = 2', [1, 2, 3], "steps = 6", PLAIN),
    "dimension": ('"waves", dimensions = [1, 2], train_size = [8, 16]', [2], "steps = 7", PLAIN),
    "batch_size": ('"sine"', [2], 'steps = 5, batch_size = [2, 8], optimiser = "sgd"', PLAIN),
    "bands": (
        '"sine", train_size = [5, 20]', [2], 'steps = 5, activation = ["tanh"]',
        f"methods = {{ vi.iterations = 20, hmc = {CHAINS} }}",
    ),
    "attacks": ('"digits"', [3], "steps = 20", f"{ATTACKS}\nmethods.mc_dropout.rate = [0, 0.1]"),
    "adversarial_training": (
        '"sine"', [3], "steps = [3, 6], adversarial_radius = [0, 0.1]", f"{ATTACKS}\n{PLAIN}"
    ),
}  # fmt: skip


def text_of(*kinds):
    text = 'name = "mine"\nreplicates = 6\nensemble_size = 4\n'
    for kind in kinds:
        data, widths, training, rest = BLOCKS[kind]
        data = f"{{ signal = {data}, {SMALL} }}"
        if kind == "dimension":
            data += f", {data.replace('waves', 'ridge')}"
        text += f"""[[experiment]]\nkind = "{kind}"\ndata = [{data}]\n{rest}
grid = {{ widths = {widths}, depths = [1] }}\ntraining = {{ {training} }}\n"""
    return text


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    folder = Layout.at(tmp_path_factory.mktemp("experiments")).create().root
    (folder / "mine.toml").write_text(text_of(*EXPERIMENT_KINDS))
    return folder, bdl_assets.run_study(folder / "mine.toml", folder)


def test_every_kind_gives_verdicts_with_bounds_and_a_figure_with_lineage(ran):
    folder, run = ran
    found = rows(
        folder, "SELECT finding, replicates, effect_low, effect, effect_high FROM findings"
    )
    assert len({row[0] for row in found} - {"double_descent"}) == 22
    assert all(n == 6 and low <= effect <= high for _, n, low, effect, high in found)
    assert not re.search(r"\bnan\b|\{\}", " ".join(run.findings))
    traced = rows(folder, "SELECT DISTINCT figure FROM figure_fits JOIN fits USING (fit_id)")
    others = {"attack_kinds", "attack_uncertainty", "chains", "verdicts"}
    assert {name for (name,) in traced} == {*EXPERIMENT_KINDS, *others}


def test_the_answer_is_short_and_lists_every_claim_that_a_case_refutes(ran):
    with bdl_assets.connect(ran[0]) as connection:
        answer = EXPERIMENTS.answer(Reader(connection, "mine"))
    refuted = claims_of(
        rows(ran[0], "SELECT finding, verdict FROM findings WHERE verdict = 'not_supported'")
    )
    assert refuted and {c.text for c in refuted} == {c.text for c in answer.claims[: len(refuted)]}
    assert answer.headline.startswith("22 claims") and len(answer.as_text().split()) <= 105
    assert any(
        note.startswith("Chains did not converge in 12 fits of hmc") for note in answer.notes
    )


def test_a_ratio_is_the_quotient_of_the_two_values_after_it(ran):
    found = rows(
        ran[0],
        "SELECT effect, statement FROM findings WHERE statement ~ '.*times.*: .* against .*'",
    )
    assert len(found) >= 6
    for effect, statement in found:
        first, second = re.search(r": ([\d.]+) against (\d+\.?\d*)", statement).groups()
        assert float(first) / float(second) == pytest.approx(effect, rel=0.01)


def test_no_detection_is_supported_that_is_worse_than_chance(ran):
    found = rows(ran[0], "SELECT verdict, statement FROM findings WHERE finding ~ '.*detects.*'")
    below_chance = [verdict for verdict, text in found if re.search(r"is 0\.[0-4]", text)]
    assert below_chance and "supported" not in below_chance


def test_an_effect_is_what_the_measurements_give(ran):
    [(expected,)] = rows(
        ran[0],
        """WITH risks AS (
            PIVOT (FROM measurements WHERE experiment = 'training_time' AND metric = 'risk')
            ON split USING first(value) GROUP BY replicate, variant
        ), ratios AS (
            SELECT first(test) FILTER (variant LIKE '%=50') / arg_min(test, validation) AS ratio
            FROM risks GROUP BY replicate
        ) SELECT geomean(ratio) FROM ratios""",
    )
    [(effect,)] = rows(ran[0], "SELECT effect FROM findings WHERE finding = 'early_stopping_helps'")
    assert effect == pytest.approx(expected)


def test_each_finding_is_stored_with_its_unit(ran):
    units = dict(rows(ran[0], "SELECT DISTINCT finding, unit FROM findings"))
    assert None not in units.values()
    assert units["early_stopping_helps"] == "ratio"
    assert units["attacks_beat_noise"] == "difference"  # of error rates
    assert units["random_labels_are_memorised"] == "share"


def test_each_series_is_stored_with_the_scales_of_its_axes(ran):
    def scales(figure):
        query = f"SELECT DISTINCT x_scale, y_scale FROM series WHERE figure = '{figure}'"
        return rows(ran[0], query)

    assert scales("training_time") == [("log", "log")]
    assert scales("random_labels") == [("log", "linear")]
    assert scales("decomposition") == [("log", "symlog")]


@blank_figures()
@without_dagster()
def test_a_model_is_not_named_by_a_setting_that_its_case_names(tmp_path):
    text = text_of("attacks").replace("steps = 20", "steps = [10, 20]")
    (tmp_path / "mine.toml").write_text(text.replace("replicates = 6", "replicates = 1"))
    bdl_assets.run_study(tmp_path / "mine.toml", Layout.at(tmp_path).create().root)
    found = rows(tmp_path, "SELECT DISTINCT panel, line FROM series WHERE panel LIKE '%each model'")
    assert set(found) == {
        (f"Steps {steps}: PGD on each model", model)
        for steps in (10, 20)
        for model in ("plain network", "mc_dropout, rate=0.1")
    }


def test_a_second_run_measures_nothing_again(ran):
    folder, first = ran
    before = {path: path.stat().st_mtime_ns for path in folder.glob("shards/measurements/*/*/*")}
    assert bdl_assets.run_study("mine", folder).findings == first.findings
    assert before == {p: p.stat().st_mtime_ns for p in folder.glob("shards/measurements/*/*/*")}


@pytest.mark.parametrize(
    ("kind", "old", "new", "message"),
    [
        ("capacity", "[1, 2, 3]", "[1, 2]", "at least 3 values of width"),
        ("capacity", '"sine"', '"field"', "a signal with one input"),
        ("capacity", '"capacity"', '"capasity"', "capacity"),
        ("attacks", ATTACKS, "", "with radii"),
        ("attacks", "mc_dropout.rate = [0, 0.1]", "laplace = {}", "laplace"),
        ("attacks", "test_size = 16", "test_size = 1000", "1,797 digits"),
        ("adversarial_training", "[0, 0.1]", "[0.1, 0.2]", "adversarial_radius = 0 among"),
        ("adversarial_training", PLAIN, "methods.vi = {}", "is for mc_dropout and deep_ensemble"),
        ("bands", "data = [", 'data = [{ signal = "step" }, ', "train_size for each kind of data"),
        ("dimension", 'ridge", dimensions = [1, 2]', 'ridge", dimensions = [1, 3]', "the same dim"),
        ("training_time", '"sine"', '"sine", dimensions = 2', "only for waves, ridge and"),
    ],
)
def test_an_experiment_that_cannot_be_judged_is_refused(kind, old, new, message):
    with pytest.raises(InputError, match=message):
        parse_study(text_of(kind).replace(old, new))


@pytest.mark.parametrize(
    ("name", "message"), [("capacity", "have the same name"), ("other", "ask for the same fit")]
)
def test_two_experiments_may_share_neither_a_name_nor_a_fit(name, message):
    text = text_of("capacity", "capacity").replace("kind =", f'name = "{name}"\nkind =', 1)
    with pytest.raises(InputError, match=message):
        parse_study(text)


def test_the_presets_hold_every_kind_with_ten_replicates():
    studies = [preset("generalization"), preset("robustness")]
    assert {e.kind for study in studies for e in study.designs} == set(EXPERIMENT_KINDS)
    assert min(study.replicates for study in studies) >= 10
