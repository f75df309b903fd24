"""The Bayesian methods: one module each, all of the shape of `method.Method`."""

from collections.abc import Callable

from bdl_assets.inference import (
    black_box,
    deep_ensemble,
    hmc,
    laplace,
    mc_dropout,
    mclmc,
    sgld,
    swag,
    vi,
)
from bdl_assets.inference.method import Capabilities, Method, StoredMethod

METHODS: dict[str, Method] = {
    "mc_dropout": mc_dropout,
    "deep_ensemble": deep_ensemble,
    "vi": vi,
    "laplace": laplace,
    "sgld": sgld,
    "hmc": hmc,
    "mclmc": mclmc,
    "swag": swag,
}
DEFAULT_METHOD = "mc_dropout"


def method_named(name: str) -> StoredMethod:
    """Any name that is not ours is that of a user's method."""
    return METHODS.get(name, black_box)


def methods_with(test: Callable[[Capabilities], object]) -> list[str]:
    """The names of the methods whose capabilities pass the test."""
    return [name for name, method in METHODS.items() if test(method.CAPABILITIES)]
