"""How wide, how deep and how many members should a Bayesian neural network have?

The names in `__all__` are public; everything else is internal. They are imported on first use,
because workers have neither Dagster nor DuckDB.
"""

from importlib import import_module
from typing import Any

_MODULES = {
    "BayesianRegressor": "models.estimators",
    "BayesianClassifier": "models.estimators",
    "load_model": "models.estimators",
    "load_fit": "export.loading",
    "connect": "store.reader",
    "run_study": "defs.run",
    "build_definitions": "defs.build",
}
__all__ = [
    "BayesianClassifier",
    "BayesianRegressor",
    "build_definitions",
    "connect",
    "load_fit",
    "load_model",
    "run_study",
]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
