"""The names by which a pickle of release 0.1.0 finds its classes. Nothing else imports this."""

import sys

from bdl_assets.models.estimators import BayesianRegressor
from bdl_assets.models.formats.migrations import Unpickled

__all__ = ["BayesianRegressor", "Calibration", "Model"]

Calibration = Model = Unpickled

# Python imports this module first, and then finds the one beneath it already loaded.
for _name in ("regressor", "model", "calibration"):
    sys.modules[f"{__name__}.{_name}"] = sys.modules[__name__]
