"""Which figures there are. Dagster loads this on every run, so it imports nothing heavy."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Shape:
    """What a study file says before anything has run."""

    methods: tuple[str, ...]
    variants: int  # the most of any method
    signals: tuple[str, ...]
    replicates: int


@dataclass(frozen=True)
class FigureSpec:
    """A figure, drawn by the module of the same name in `reports.figures`."""

    name: str
    title: str
    description: str
    version: int = 1  # raise it when the drawing changes
    applies: Callable[[Shape], bool] = lambda shape: True


_SPECS = (
    FigureSpec(
        "l1_heatmaps",
        "Test error by width and depth",
        "Mean absolute error (L1) on test rows, averaged over replicates. A dot marks the depth "
        "that validation rows choose for each width. The noise floor is the error of the true "
        "signal. After Harilal et al. (2021), Fig. 2.",
    ),
    FigureSpec(
        "ood_l1_landscape",
        "Error beyond the training range",
        "Mean absolute error (L1) on out-of-distribution points, averaged over replicates. "
        "After Harilal et al. (2021), Fig. 3A.",
    ),
    FigureSpec(
        "ood_bd_landscape",
        "Distance between residual and noise beyond the training range",
        "Bhattacharyya distance between the residuals and the true noise on out-of-distribution "
        "points, averaged over replicates. It is 0 for a perfect model, so lower is better. "
        "After Harilal et al. (2021), Fig. 3B.",
    ),
    FigureSpec(
        "width_breakdown",
        "Test error against depth, width by width",
        "Mean absolute error (L1) on test rows, a line for each width. Where there are replicates, "
        "a band spans one standard error either side of their mean. "
        "After Harilal et al. (2021), Fig. 3C.",
    ),
    FigureSpec(
        "ensemble_size",
        "Distance between residual and noise, by ensemble size",
        "Bhattacharyya distance between the residuals and the true noise on test rows, a line for "
        "each ensemble size; 0 is a perfect model. Each width is shown at the depth that "
        "validation rows choose for it. Where there are replicates, a band spans one standard "
        "error either side of their mean. After Harilal et al. (2021), Fig. 4.",
    ),
    FigureSpec(
        "fits",
        "Fits and their uncertainty",
        "Predictions of the first replicate over points that it was not trained on. The best "
        "network, chosen on validation rows, has bands of two standard deviations: the inner one "
        "is the model's own uncertainty, and the outer one adds the noise. Grey margins lie "
        "beyond the training range, where points may run off the scale.",
    ),
)

FIGURES: dict[str, FigureSpec] = {spec.name: spec for spec in _SPECS}
