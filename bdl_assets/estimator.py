"""Opens the pickles of release 0.1.0, which name classes in three modules beneath this one.

Nothing else imports this. A new pickle names only `bdl_assets.BayesianRegressor`.
"""

import sys
from typing import Any

from bdl_assets.tabular.gaussian_model import ConformalCalibration, GaussianModel
from bdl_assets.tabular.model_format import CALIBRATION_FIELDS
from bdl_assets.tabular.regressor import BayesianRegressor

__all__ = ["BayesianRegressor", "Calibration", "Model"]


class _PickledCalibration(ConformalCalibration):
    """Those pickles call its fields by their stored names."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({CALIBRATION_FIELDS.get(key, key): value for key, value in state.items()})


Calibration, Model = _PickledCalibration, GaussianModel

# Python imports this module first, and then finds the one beneath it already loaded.
for _name in ("regressor", "model", "calibration"):
    sys.modules[f"{__name__}.{_name}"] = sys.modules[__name__]
