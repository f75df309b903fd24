"""Whether Markov chains have converged, judged on their predictions.

Weights cannot be compared between chains, since many sets of weights give one function.
"""

import numpy as np

from bdl_assets.core.arrays import Array

MAX_R_HAT, MIN_ESS = 1.05, 100
MAX_DIVERGENT = 0.01  # of the samples


@np.errstate(all="ignore")  # a stuck or diverged chain is a result
def judge_chains(trace: Array, divergences: Array | int = 0) -> dict[str, Array]:
    """The worst rank-normalised split R-hat and bulk ESS over [fit, chain, sample, point]."""
    from arviz_stats.base import array_stats  # slow to import

    trace = np.where(np.isfinite(trace), trace, np.nan)
    r_hat = array_stats.rhat(trace, chain_axis=1, draw_axis=2).max(axis=-1)
    ess = array_stats.ess(trace, chain_axis=1, draw_axis=2).min(axis=-1)
    few = divergences <= MAX_DIVERGENT * trace.shape[1] * trace.shape[2]
    return {
        "r_hat": r_hat,
        "ess": ess,
        "converged": (r_hat <= MAX_R_HAT) & (ess >= MIN_ESS) & few,
    }
