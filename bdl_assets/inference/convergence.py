"""Whether Markov chains have converged, by the standard of Vehtari et al. (2021).

They are judged on their predictions, since many sets of weights give one function. A sampler asks
this while it runs, on a worker that has no ArviZ. The tests compare the two.
"""

import numpy as np
from scipy.special import ndtri

from bdl_assets.core.arrays import Array

MAX_R_HAT, MIN_ESS_PER_CHAIN = 1.01, 100
MAX_DIVERGENT = 0.01  # of the samples
_TAILS = (0.05, 0.95)


@np.errstate(all="ignore")  # a stuck or diverged chain is a result
def diagnose(trace: Array) -> dict[str, Array]:
    """Each point's R-hat and effective sample sizes, from [point, chain, sample]."""
    trace = np.where(np.isfinite(trace).all(axis=(1, 2), keepdims=True), trace, 0).astype(float)
    half = trace.shape[-1] // 2
    halves = np.concatenate([trace[..., :half], trace[..., -half:]], axis=1)
    scores = _normal_scores(halves)
    folded = _normal_scores(np.abs(halves - np.median(halves, axis=(1, 2), keepdims=True)))
    tails = np.quantile(trace, _TAILS, axis=(1, 2), keepdims=True)
    return {
        "r_hat": np.maximum(_r_hat(scores), _r_hat(folded)),
        "ess": _ess(scores),
        "tail_ess": np.minimum(*(_ess(1.0 * (halves <= tail)) for tail in tails)),
    }


def judge(by_point: dict[str, Array], chains: int, divergent_share: float = 0) -> dict[str, float]:
    """The worst of each diagnostic, and `converged`. An unknown value fails."""
    r_hat, ess, tail_ess = (
        by_point["r_hat"].max(),
        by_point["ess"].min(),
        by_point["tail_ess"].min(),
    )
    enough = np.minimum(ess, tail_ess) >= MIN_ESS_PER_CHAIN * chains
    converged = r_hat <= MAX_R_HAT and enough and divergent_share <= MAX_DIVERGENT
    return {"r_hat": r_hat, "ess": ess, "tail_ess": tail_ess, "converged": float(converged)}


def _normal_scores(chains: Array) -> Array:
    from scipy.stats import rankdata  # slow to import

    ranks = rankdata(chains.reshape(len(chains), -1), axis=1)
    return ndtri((ranks - 3 / 8) / (ranks.shape[1] + 1 / 4)).reshape(chains.shape)


def _variances(chains: Array) -> tuple[Array, Array]:
    """The variance within chains, and the estimate that adds the variance between them."""
    within = chains.var(axis=2, ddof=1).mean(axis=1)
    return within, within * (1 - 1 / chains.shape[2]) + chains.mean(axis=2).var(axis=1, ddof=1)


def _r_hat(chains: Array) -> Array:
    within, total = _variances(chains)
    return np.sqrt(total / within)


def _ess(chains: Array) -> Array:
    """By Geyer's initial monotone sequence of the autocorrelations, summed in pairs."""
    from scipy.fft import irfft, next_fast_len, rfft

    length, samples = chains.shape[2], chains[0].size
    size = next_fast_len(2 * length, real=True)
    power = np.square(np.abs(rfft(chains - chains.mean(axis=2, keepdims=True), size))).mean(axis=1)
    covariances = irfft(power, size)[:, : length // 2 * 2] / length
    within, total = _variances(chains)
    correlations = 1 - (within[:, None] - covariances) / total[:, None]
    correlations[:, 0] = 1
    pairs = np.minimum.accumulate(correlations[:, ::2] + correlations[:, 1::2], axis=1)
    time = 2 * np.maximum(pairs, 0).sum(axis=1) - 1
    return samples / np.maximum(time, 1 / np.log10(samples))
