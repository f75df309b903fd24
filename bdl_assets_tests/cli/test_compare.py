"""`bdl compare`, tables for papers, and the page that leads to them."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from bdl_assets.cli import main
from bdl_assets.core.typesetting import Entry, TextTable, latex_text, plus_minus
from bdl_assets.kinds import parse_study
from bdl_assets.stats.ranking import Pairs, critical_difference, may_be_best
from bdl_assets.sweeps.compare import figure
from bdl_assets.sweeps.compare.comparison import Comparison
from bdl_assets.sweeps.compare.scores import PairedScores
from bdl_assets_tests.figures import blank_figures
from bdl_assets_tests.studies import compute, study_text

COPY = """
import numpy as np
from bdl_assets.inference import mc_dropout
from bdl_assets.inference.method import Problems
from bdl_assets.inference.settings import Training
from bdl_assets.nets.fused import FusedEngine

def copy(x, y, *, width, depth, seed, steps):
    training, engine = Training(steps=steps), FusedEngine()
    inputs = lambda rows: ((rows - x.mean(0)) / x.std(0)).astype("f4")[None]
    targets = ((y - y.mean()) / y.std()).astype("f4")[None]
    problems = Problems(training.network(width, depth, 1), training.likelihood(), training,
                        mc_dropout.Config(), inputs(x), targets)
    fit = mc_dropout.fit(problems, np.array([seed], "u8"), engine)
    draws = lambda new, n: mc_dropout.predict(fit, inputs(new), n, engine).draws[0]
    return lambda new, n: draws(new, n) * y.std() + y.mean()

def patchy(x, y, *, width, depth, seed):
    assert width == 4
    return copy(x, y, width=width, depth=depth, seed=seed, steps=600)
"""


@pytest.fixture(scope="module")
def bdl(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compare")
    (folder / "mine.py").write_text(COPY)
    fixed = {"fresh_signal": False}
    shared = {"grid": {"widths": [4, 24], "depths": [2]}, "training": {"steps": 600}}
    methods = {"mc_dropout": {}, '"mine:copy"': {"steps": [600, 20]}}
    for text in (
        study_text("a", {"replicates": 10}, fixed | {"orders": [2, 3]}, methods=methods, **shared),
        study_text("fewer", {"replicates": 7}, fixed, **shared),
        study_text("patchy", methods={"mc_dropout": {}, '"mine:patchy"': {}}, **shared),
        study_text("reseeded", {"seed": 1}, fixed, **shared),
    ):
        compute(parse_study(text, path=folder / "a.toml"), folder / "w")
    return lambda *words: CliRunner().invoke(main, ["--warehouse", str(folder / "w"), *words])


def test_a_copy_of_our_method_ties_with_it_and_a_worse_one_loses(bdl):
    """The copy has seeds of its own, so on other data a tie may fail by chance, at the rate α."""
    result = bdl("compare", "a", "--metric", "l1", "--format", "json")
    found = json.loads(result.stdout)
    outcomes = {frozenset([row["model"], row["against"]]): row["outcome"] for row in found["pairs"]}
    assert outcomes[frozenset(["mc_dropout", "copy, steps=600"])] == "ties"
    assert [row["tied"] for row in found["models"]] == [True, True, False]
    assert (found["models"][-1]["model"], found["models"][-1]["mean_rank"]) == ("copy, steps=20", 3)
    assert {row["width"] for row in found["architectures"] if row["model"] == "mc_dropout"} == {24}
    assert Path(result.stderr.removeprefix("Plot: ").strip()).read_bytes()[1:4] == b"PNG"


def test_two_studies_are_paired_on_the_points_that_they_share(bdl, tmp_path):
    options = "--metric", "nll", "--format", "json", "--plot", str(tmp_path / "ranks.pdf")
    found = json.loads(bdl("compare", "a", "fewer", *options).stdout)
    [same] = [
        row for row in found["pairs"] if (row["model"] + row["against"]).count("dropout") == 2
    ]
    assert (same["excess"], same["low"], same["high"], same["p"]) == (0, 0, 0, 1)
    assert found["notes"] == [
        "Only the datasets and replicates that both studies have are compared."
    ]
    assert (tmp_path / "ranks.pdf").read_bytes().startswith(b"%PDF")


def test_a_coverage_is_ranked_by_its_distance_from_the_level(bdl):
    found = json.loads(bdl("compare", "a", "--metric", "coverage_90", "--format", "json").stdout)
    assert {row["width"] for row in found["architectures"] if row["model"] == "mc_dropout"} == {24}
    query = """SELECT avg(abs(value - 0.9)) FROM scores WHERE study = 'a' AND metric = 'coverage_90'
        AND method = 'mc_dropout' AND split = 'test' AND width = 24 AND ensemble_size = 4"""
    distance = float(bdl("sql", query, "--format", "csv").stdout.split()[-1])
    means = {row["model"]: row["mean"] for row in found["models"]}
    assert means["mc_dropout"] == pytest.approx(distance)
    assert list(means.values()) == sorted(means.values())


def test_the_plot_gives_a_long_name_in_full():
    names = [", ".join(f"setting_{i}=0.001" for i in range(9)) + f", rate={r}" for r in (0, 1)]
    scores = PairedScores(
        metric="l1", split="test", models=names, datasets=["a"], seconds=np.ones(2), notes=[],
        values=np.arange(1.0, 13).reshape(6, 1, 2), architectures=None, overlap=0,
    )  # fmt: skip
    labels = figure.draw(Comparison(scores)).axes[0].get_yticklabels()
    assert [" ".join(label.get_text().split()[:-1]) for label in labels] == names


def test_a_model_that_lacks_some_cells_is_said_to(bdl):
    assert (
        "Some cells of patchy have no score"
        in bdl("compare", "patchy", "--format", "markdown").stdout
    )


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["a", "reseeded"], "do not share their data.*seeds are 0 and 1"),
        (["fewer"], "nothing to compare"),
        (["absent"], "No study 'absent' was run"),
        (["a", "a"], "named twice"),
        (["a", "--metric", "raw_epistemic_std"], "lower is better"),
        (["a", "--plot", "ranks.gif"], r"\.png or \.pdf"),
    ],
)
def test_what_cannot_be_compared_is_refused(bdl, words, cause):
    result = bdl("compare", *words)
    assert result.exit_code == 2 and re.search(cause, result.stderr), result.output


def test_sql_is_rounded_by_its_standard_errors_with_ties_in_bold(bdl):
    values = "('a_b|', 0.12345, 0.0123, true), (NULL, -1234.5, 67, false)"
    query = f"FROM (VALUES {values}) t(n, mean, stderr, tied)"
    assert bdl("sql", query, "--format", "markdown").stdout.splitlines()[2:] == [
        r"| a\_b\| | **0.123** | **0.012** | True |",
        "| – | -1230 | 70 | False |",
    ]
    assert bdl("sql", query, "--format", "latex").stdout.splitlines() == [
        r"\begin{tabular}{lrrl}", r"\toprule", r"n & mean & stderr & tied \\", r"\midrule",
        r"a\_b\textbar{} & \textbf{0.123} & \textbf{0.012} & True \\",
        r"-- & $-$1230 & 70 & False \\", r"\bottomrule", r"\end{tabular}",
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("value", "stderr", "text"),
    [(1.2345, 0.0996, "1.23 ± 0.10"), (-0.001, 0.5, "0.0 ± 0.5"), (0.5, np.nan, "0.5"),
     (1.234e-12, 5e-14, "1.23e-12 ± 5e-14"), (2.0, 0.0, "2 ± 0")],
)  # fmt: skip
def test_rounding(value, stderr, text):
    assert plus_minus(value, stderr) == text


AWKWARD = st.text("ab \n\\{}[]()<>|*_`~^&%$#!-", min_size=1)


@settings(derandomize=True, deadline=None)
@given(AWKWARD)
def test_text_stays_text(text):
    table = TextTable(["name"], [False], [[Entry(text)]])
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(table.markdown())
    _, cell = (token.children for token in tokens if token.type == "inline")
    assert {token.type for token in cell} <= {"text"}
    assert "".join(token.content for token in cell) == " ".join(text.split())
    rest = re.sub(r"\\text[a-z]+\{\}|\\[&%$#_{}]|\{[\[\]*]?\}", "", latex_text(text))
    assert set(rest) <= set("ab ()!-")


def test_equal_models_are_told_apart_in_at_most_one_comparison_of_twenty():
    losses = np.random.default_rng(0).normal(size=(1000, 8, 6))
    found = [Pairs.of(each, 0.05) for each in losses]
    assert np.mean([(pairs.low > 0).any() for pairs in found]) < 0.06
    assert np.mean([may_be_best(each, 0.05)[0] for each in losses]) > 0.94
    assert all(((pairs.p < 0.05) == ((pairs.low > 0) | (pairs.high < 0))).all() for pairs in found)


def test_the_critical_difference_is_that_of_demsars_example():
    assert critical_difference(models=4, blocks=14, alpha=0.05) == pytest.approx(1.25, abs=0.005)


@blank_figures("what_to_build")
def test_the_page_on_extending_leads_from_an_empty_folder_to_a_latex_table(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "extending.md").read_text(encoding="utf-8")
    blocks = dict(reversed(re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL)))
    assert len(blocks["python"].splitlines()) <= 15
    (tmp_path / "mine.py").write_text(blocks["python"])
    (tmp_path / "mine.toml").write_text(blocks["toml"])
    monkeypatch.chdir(tmp_path)
    for line in blocks["sh"].splitlines():
        command, _, file = line.partition(" > ")
        program, *words = shlex.split(command)
        result = CliRunner().invoke(main, words, catch_exceptions=False)
        assert (program, result.exit_code) == ("bdl", 0), result.output
        if file:
            Path(file).write_text(result.stdout)
    table = (tmp_path / "table.tex").read_text()
    assert re.search(r"\\midrule\n[^\n]*\\textbf", table)
    for model in (r"deep\_ensemble", r"mc\_dropout", "forest, leaf=2", "forest, leaf=10"):
        assert f"\n{model} & " in table
    report = (tmp_path / "warehouse/reports/mine/index.html").read_text()
    assert "forest (mine:forest; leaf = 2 or 10)" in report
