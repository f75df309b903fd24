"""Which verdicts an unconverged fit leaves open."""

from dataclasses import replace

import numpy as np
import pytest

from bdl_assets.inference.mclmc import MCLMCConfig
from bdl_assets.inference.settings import Training
from bdl_assets.reporting.reader import Reader
from bdl_assets.store.fits import FIT_SCHEMA
from bdl_assets.store.layout import Layout
from bdl_assets.store.publish import publish
from bdl_assets.store.shards import parquet_bytes, read_table, write_shard
from bdl_assets.study.cells import Variant
from bdl_assets.sweeps.analysis.hypotheses import AtBest, cold_posteriors
from bdl_assets.sweeps.kind import SWEEPS
from bdl_assets_tests.brief import BRIEF
from bdl_assets_tests.studies import compute, rows, small_study
from bdl_assets_tests.sweeps.synthetic import warehouse

LEFT_OPEN = """
SELECT DISTINCT claim, width, split, verdict FROM verdicts WHERE reason LIKE '%converge%'
ORDER BY ALL
"""
ONE_FIT = "NOT (width = 6 AND depth = {} AND replicate = 2)"


def test_a_fit_leaves_open_only_the_verdicts_that_compare_it():
    connection = warehouse(methods=["hmc"], converged=ONE_FIT.format(9), converged_ood="true")
    assert connection.sql(LEFT_OPEN).fetchall() == [
        (*claim, split, "inconclusive")
        for claim in (("no_optimal_width", None), ("optimal_depth", 6))
        for split in ("ood", "test")
    ]
    reader = Reader(connection, "mine")
    assert "Unconverged chains leave verdicts on hmc inconclusive." in SWEEPS.answer(reader).notes
    assert "in 1 case: the chains of some" in " ".join(map(str, SWEEPS.findings(reader)))
    assert not reader.rows(SWEEPS.open_datasets), "more replicates would not settle it"


@pytest.mark.parametrize(
    "converged_ood", [ONE_FIT.format(3), f"nullif({ONE_FIT.format(3)}, false)"]
)
def test_verdicts_out_of_distribution_need_convergence_there(converged_ood):
    connection = warehouse(methods=["hmc"], converged="true", converged_ood=converged_ood)
    claims = [("no_optimal_width", None), ("optimal_depth", 6), ("optimal_ensemble_size", 6)]
    assert connection.sql(LEFT_OPEN).fetchall() == [(*c, "ood", "inconclusive") for c in claims]


@pytest.mark.parametrize(
    ("gain", "unconverged", "verdict"),
    [(0.1, False, "supported"), (-0.1, False, "not_supported"), (0.1, True, "inconclusive")],
)
def test_a_cold_posterior_is_compared_with_the_same_sampler_at_one(gain, unconverged, verdict):
    nll = np.random.default_rng(0).normal(0, 0.01, (3, 8))
    warm = Variant("mclmc", "warm", Training(), MCLMCConfig())
    cold = replace(warm, name="cold", config=MCLMCConfig(temperature=0.1))
    unpaired = replace(warm, name="other", config=MCLMCConfig(temperature=0.1, prior_scale=2))
    at_best = {
        ("data", warm): AtBest(nll[0], nll[0], unconverged),
        ("data", cold): AtBest(nll[1], nll[1] - gain, False),
        ("data", unpaired): AtBest(nll[2], nll[2], False),
    }
    [finding] = cold_posteriors(at_best, 0.05)
    assert (finding.variant, finding.estimate.verdict) == ("cold", verdict)
    assert finding.estimate.effect == pytest.approx(gain, abs=0.02)


def test_a_tempered_hmc_is_no_reference():
    study = small_study(methods={"hmc": {"temperature": [0.1, 1]}, "vi": {}})
    assert {study.reference_for(each).name for each in study.variants} == {"temperature=1.0"}


def test_chains_stored_under_the_looser_rule_are_judged_again(tmp_path):
    grid = {"widths": [4], "depths": [1]}
    compute(small_study(top={"replicates": 3}, grid=grid, methods={"hmc": BRIEF["hmc"]}), tmp_path)
    [path] = tmp_path.glob("shards/fits/hmc/*/*.parquet")
    stored = read_table(path).to_pydict()
    stored["diagnostics"] = [
        {"r_hat": r_hat, "ess": ess, "converged": 1}
        for r_hat, ess in ((1.005, 500), (1.03, 500), (1.005, 200))
    ]
    write_shard(
        path.parent, ".parquet", parquet_bytes(read_table(path).from_pydict(stored, FIT_SCHEMA))
    )
    path.unlink()
    publish(Layout.at(tmp_path))
    assert rows(tmp_path, "SELECT converged FROM fits ORDER BY replicate") == [
        (True,),
        (False,),
        (False,),
    ]
