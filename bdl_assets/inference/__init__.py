"""The Bayesian methods: one module each, all of the shape of `method.Method`."""

from collections.abc import Callable

from bdl_assets.inference import (
    black_box,
    deep_ensemble,
    gaussian_process,
    hmc,
    laplace,
    mc_dropout,
    mclmc,
    sgld,
    swag,
    vi,
)
from bdl_assets.inference.method import Capabilities, FittedMethod, Method, StoredMethod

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
BASELINES: dict[str, FittedMethod] = {"gaussian_process": gaussian_process}  # they are no networks
ALL_METHODS: dict[str, FittedMethod] = {**METHODS, **BASELINES}


def method_named(name: str, config: object = None) -> StoredMethod:
    """A user's method has a name that is not ours, or a baseline's name with its own config."""
    if isinstance(config, black_box.BlackBoxConfig):
        return black_box
    return ALL_METHODS.get(name, black_box)


def methods_with(test: Callable[[Capabilities], object]) -> list[str]:
    """The names of the methods whose capabilities pass the test."""
    return [name for name, method in METHODS.items() if test(method.CAPABILITIES)]
