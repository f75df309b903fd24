"""The Bayesian methods: one module each, all of the shape of `method.Method`."""

from bdl_assets.inference import deep_ensemble, hmc, laplace, mc_dropout, sgld, vi
from bdl_assets.inference.method import Method

METHODS: dict[str, Method] = {
    "mc_dropout": mc_dropout,
    "deep_ensemble": deep_ensemble,
    "vi": vi,
    "laplace": laplace,
    "sgld": sgld,
    "hmc": hmc,
}
