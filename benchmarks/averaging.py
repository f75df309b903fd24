"""How much narrower a model's intervals may be than those of its single folds, on fresh rows.

`bdl_assets.tabular.calibration` takes this to be a tenth of the epistemic share of the variance.
"""

import sys
from functools import partial

import numpy as np
from sklearn.datasets import make_friedman1, make_friedman3

from bdl_assets.tabular.calibration import Moments
from bdl_assets.tabular.regressor import BayesianRegressor
from benchmarks.tables import Target, print_table, print_targets

TABLES = {
    "Friedman 1, little noise": partial(make_friedman1, n_features=8, noise=0.3),
    "Friedman 1, much noise": partial(make_friedman1, n_features=8, noise=2),
    "Friedman 3": partial(make_friedman3, noise=0.02),
}


def measure(rows: int, x: np.ndarray, y: np.ndarray) -> tuple[float, float, float]:
    """Return the epistemic share, how much narrower intervals could be, and the coverage in %."""
    regressor = BayesianRegressor(budget=0.5).fit(x[:rows], y[:rows])
    model, (lower, upper) = regressor._model, regressor.predict_interval(x[rows:]).T
    fresh, targets = model.encoding._standardised(x[rows:]), (y[rows:] - model.y_mean) / model.y_std
    folds = model.fold_moments(fresh)
    whole = Moments.average(folds)

    def scores(moments: Moments) -> np.ndarray:
        return abs(targets - moments.mean) / np.hypot(*model.calibration.stds(moments))

    single, averaged = np.quantile(list(map(scores, folds)), 0.9), np.quantile(scores(whole), 0.9)
    epistemic, aleatoric = np.square(model.calibration.stds(whole))
    coverage = np.mean((lower <= y[rows:]) & (y[rows:] <= upper))
    return np.mean(epistemic / (epistemic + aleatoric)), 1 - averaged / single, 100 * coverage


def main() -> int:
    results = [
        (name, rows, *measure(rows, *make(rows + 5000, random_state=seed)))
        for name, make in TABLES.items()
        for seed, rows in enumerate((200, 400, 800))
    ]
    header = ["", "rows", "epistemic share", "narrower by", "% in the 90% interval"]
    print_table("On 5,000 fresh rows", header, results)
    gain = float(np.median([narrower / share for _, _, share, narrower, _ in results]))
    return print_targets([Target("narrower by, over the epistemic share: median", gain, 0.1)])


if __name__ == "__main__":
    sys.exit(main())
