"""The Bayesian methods: one module each, all of the shape of `method.Method`."""

from bdl_assets.inference import mc_dropout
from bdl_assets.inference.method import Method

METHODS: dict[str, Method] = {"mc_dropout": mc_dropout}
