"""All the methods in one small study, from the file to the report."""

import os
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import bdl_assets
from bdl_assets.reporting import render
from bdl_assets_tests.brief import BRIEF
from bdl_assets_tests.studies import rows, study_text
from bdl_assets_tests.sweeps.synthetic import FIGURES_OF_METHODS, assert_legends_inside

pytestmark = pytest.mark.filterwarnings("error:.*layout.*:UserWarning")


@pytest.fixture(scope="module")
def drawn():
    """What the run rendered, and the figure behind it, by name. No test need draw one again."""
    found, plain = {}, render.render

    def record(connection, study, spec):
        with patch.object(Figure, "savefig", autospec=True, side_effect=Figure.savefig) as save:
            rendered = plain(connection, study, spec)
        found[spec.name] = rendered, save.call_args.args[0]
        return rendered

    # With one core, no other process draws.
    with patch.object(render, "render", record), patch.dict(os.environ, LOKY_MAX_CPU_COUNT="1"):
        yield found


@pytest.fixture(scope="module")
def folder(tmp_path_factory, drawn):
    folder = tmp_path_factory.mktemp("methods")
    text = study_text(
        grid={"widths": [6], "depths": [1, 2]},
        training={"steps": 300},
        methods=BRIEF | {"mc_dropout": {"rate": 0.3}},
    )
    (folder / "small.toml").write_text(text)
    bdl_assets.run_study(folder / "small.toml", warehouse=folder / "warehouse")
    return folder / "warehouse"


def test_a_reloaded_fit_still_has_spread(folder):
    spreads = rows(
        folder,
        """SELECT method, min(value) FROM scores
        WHERE metric = 'raw_epistemic_std' AND ensemble_size = 4 GROUP BY ALL""",
    )
    assert {method for method, spread in spreads if spread > 1e-4} == set(BRIEF)


def test_short_chains_are_flagged_in_the_warehouse_and_the_report(folder):
    flags = dict(rows(folder, "SELECT method, list(DISTINCT converged) FROM fits GROUP BY ALL"))
    assert flags == {
        method: [False if method in ("hmc", "mclmc", "sgld") else None] for method in BRIEF
    }
    found = set(rows(folder, "SELECT method, diagnostic FROM diagnostics WHERE value IS NOT NULL"))
    assert found >= {
        ("hmc", "r_hat"), ("hmc", "ess"), ("hmc", "divergences"), ("sgld", "r_hat"),
        ("vi", "free_energy"), ("laplace", "log_marginal_likelihood"),
    }  # fmt: skip
    page = (folder / "reports/small/index.html").read_text()
    assert (
        "did not converge in 4 of 4 fits of hmc, 4 of 4 fits of mclmc and 4 of 4 fits of sgld"
        in page
    )
    assert "Raw 90% coverage" in page


def test_only_hmc_is_at_no_distance_from_hmc(folder):
    at = "FROM landscape WHERE ensemble_size = 4 AND metric"
    distances = dict(rows(folder, f"SELECT method, min(mean) {at} = 'hmc_distance' GROUP BY ALL"))
    assert distances.pop("hmc") == 0
    assert len(distances) == 7 and min(distances.values()) > 1e-3
    [(ratios,)] = rows(
        folder,
        """SELECT list(ratio.value * reference.value / spread.value) FROM scores AS ratio
        JOIN scores AS spread USING (fit_id, split, ensemble_size)
        JOIN scores AS reference
            ON (reference.depth, reference.replicate, reference.split, reference.metric)
            = (spread.depth, spread.replicate, spread.split, spread.metric)
        WHERE ratio.metric = 'hmc_spread_ratio' AND spread.metric = 'raw_epistemic_std'
            AND reference.method = 'hmc'
            AND spread.ensemble_size = 4 AND reference.ensemble_size = 4""",
    )
    np.testing.assert_allclose(ratios, [1] * 8 * 4 * 3, rtol=1e-3)


def test_the_calibration_curve_passes_through_the_scored_coverage(folder):
    gaps = rows(
        folder,
        """SELECT value - if(metric = 'coverage_90', coverage, raw_coverage)
        FROM calibration JOIN scores USING (fit_id, split)
        WHERE level = 0.9 AND ensemble_size = 4 AND metric LIKE '%coverage_90'""",
    )
    np.testing.assert_allclose(gaps, np.zeros((32 * 2 * 2, 1)), atol=1e-6)


@pytest.mark.parametrize(
    ("rule", "diagnostic", "sign"),
    [("free_energy", "free_energy", ""), ("marginal_likelihood", "log_marginal_likelihood", "-")],
)
def test_evidence_chooses_the_architecture_that_has_the_most(folder, rule, diagnostic, sign):
    assert rows(folder, f"SELECT depth FROM recommendations WHERE rule = '{rule}'") == rows(
        folder,
        f"""SELECT depth FROM diagnostics WHERE diagnostic = '{diagnostic}'
        GROUP BY ALL ORDER BY {sign}avg(value) LIMIT 1""",
    )


@pytest.mark.parametrize(("role", "rule"), [("best", "best"), ("cheapest", "smallest_ensemble")])
def test_the_traced_networks_are_those_of_the_recommendations(folder, role, rule):
    network = "SELECT DISTINCT method, width, depth, ensemble_size"
    traced = f"{network} FROM curves JOIN fits USING (fit_id) WHERE role = '{role}' ORDER BY ALL"
    recommended = rows(folder, f"{network} FROM recommendations WHERE rule = '{rule}' ORDER BY ALL")
    assert len(recommended) == len(BRIEF)
    assert rows(folder, traced) == recommended


def test_publishing_again_doubles_no_score(folder):
    bdl_assets.run_study(folder.parent / "small.toml", warehouse=folder)
    counts = "SELECT count(*) AS n FROM scores GROUP BY fit_id, ensemble_size, split, metric"
    assert rows(folder, f"SELECT max(n) FROM ({counts})") == [(1,)]


@pytest.mark.parametrize("name", FIGURES_OF_METHODS)
def test_each_figure_is_published_and_its_sql_gives_its_data(folder, name, drawn):
    assert (folder / f"reports/small/figures/{name}.png").exists()
    rendered, figure = drawn[name]
    assert len(rendered.fit_ids) >= 6
    assert_legends_inside(figure)
    with bdl_assets.connect(folder) as connection:
        statements = connection.extract_statements(rendered.queries)
        for statement, table in zip(statements, rendered.data.values(), strict=True):
            assert len(table)
            pd.testing.assert_frame_equal(connection.execute(statement).df(), table)


def test_what_rests_on_unconverged_chains_is_inconclusive_and_says_why(folder):
    found = rows(
        folder,
        """SELECT DISTINCT verdict, reason LIKE '%did not converge%' FROM findings
        WHERE method IN ('hmc', 'mclmc', 'sgld')""",
    )
    assert found == [("inconclusive", True)]
    against_hmc = "SELECT DISTINCT verdict FROM findings WHERE finding = 'predicts_as_well_as_hmc'"
    assert rows(folder, against_hmc) == [("inconclusive",)]


def test_the_report_has_the_chains_of_each_sampler_s_worst_fit(folder):
    worst = """SELECT method, if(diagnostic = 'r_hat', 'train', 'ood'), arg_max(fit_id, value), 40
        FROM diagnostics WHERE diagnostic LIKE 'r_hat%' GROUP BY ALL ORDER BY ALL"""
    traced = """SELECT method, split, fit_id, count(*) FROM traces JOIN fits USING (fit_id)
        GROUP BY ALL ORDER BY ALL"""
    assert len(rows(folder, traced)) == 6
    assert rows(folder, traced) == rows(folder, worst)
    assert "The worst chains" in (folder / "reports/small/index.html").read_text()
