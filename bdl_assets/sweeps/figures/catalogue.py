"""Which figures there are. Dagster loads this on every run, so it imports nothing heavy."""

from bdl_assets.experiments.figures.catalogue import OF_EXPERIMENTS
from bdl_assets.reporting.figure import FigureSpec

_SPECS = (
    FigureSpec(
        "verdicts",
        "The three claims, case by case",
        "Each case's effect on test rows, within the bounds that its verdict uses. In a row, "
        "widths run from the narrowest at the top to the widest. An inner optimum needs a lower "
        "bound above zero. It is ruled out if the upper bound is below the dashed margin for "
        "every inner value, not only for the best one, which is drawn. For width, the lower bound "
        "must clear the margin. Long intervals run off the scale.",
    ),
    FigureSpec(
        "l1_heatmaps",
        "Test error by width and depth",
        "Mean absolute error (L1) on test rows, averaged over replicates. A dot marks the depth "
        "that validation rows choose for each width, and a star the best of all. The noise floor "
        "is the error of the true signal. After Harilal et al. (2021), Fig. 2.",
        version=2,
        kinds=("synthetic", "table"),
    ),
    FigureSpec(
        "ood_l1_landscape",
        "Error beyond the training range",
        "Mean absolute error (L1) on out-of-distribution points, averaged over replicates. "
        "Each panel has its own vertical scale; colours are shared. "
        "After Harilal et al. (2021), Fig. 3A.",
        version=2,
    ),
    FigureSpec(
        "ood_bd_landscape",
        "Distance between residual and noise beyond the training range",
        "Bhattacharyya distance between the residuals and the true noise on out-of-distribution "
        "points, averaged over replicates. It is 0 for a perfect model, so lower is better. "
        "Each panel has its own vertical scale; colours are shared. "
        "After Harilal et al. (2021), Fig. 3B.",
        version=2,
    ),
    FigureSpec(
        "width_breakdown",
        "Test error against depth, width by width",
        "Mean absolute error (L1) on test rows, a line for each width. Where there are replicates, "
        "a band spans one standard error either side of their mean. "
        "After Harilal et al. (2021), Fig. 3C.",
        version=2,
        kinds=("synthetic", "table"),
    ),
    FigureSpec(
        "ensemble_size",
        "Distance between residual and noise, by ensemble size",
        "Bhattacharyya distance between the residuals and the true noise on test rows, a line for "
        "each ensemble size; 0 is a perfect model. Each width is shown at the depth that "
        "validation rows choose for it. Where there are replicates, a band spans one standard "
        "error either side of their mean. The winning size is the verdict's, by geometric mean. "
        "After Harilal et al. (2021), Fig. 4.",
        version=2,
    ),
    FigureSpec(
        "ensemble_law",
        "One run against many, by ensemble size",
        "Test scores of each dataset's best architecture. Thin lines are single runs, each with a "
        "dot at its minimum. Panels have their own scales. Above, their mean squared error and "
        "the fitted A + V/m, which has no inner minimum. Below, Bhattacharyya distance, which can "
        "reward too small an ensemble when the noise is not centred.",
        applies=lambda shape: shape.ensemble_sizes > 2,
    ),
    FigureSpec(
        "frontier",
        "Error against cost",
        "Test L1 of every architecture against its number of parameters. Validation rows decide "
        "which are on the frontier (better than all cheaper ones) and which are tied with the "
        "best, so the frontier need not fall at every step here. Bars span one standard error.",
        applies=lambda shape: shape.widths * shape.depths > 1,
        kinds=("synthetic", "table"),
    ),
    FigureSpec(
        "best_depth",
        "How the best depth moves",
        "The depth that each replicate's validation L1 chooses, as a geometric mean. Grey lines "
        "join cases that differ in nothing else. The blue line is their mean, over the cases that "
        "have every level, within one standard error over the replicates that all datasets have.",
        version=2,
        applies=lambda shape: shape.depths > 1 and shape.widths * shape.datasets > 1,
    ),
    FigureSpec(
        "controls",
        "The valley in depth under other settings",
        "Test L1 against depth for each value of each swept setting, as a geometric mean over the "
        "other settings and the datasets; thin lines are single combinations. A diverged fit "
        "counts as the constant predictor. A dot marks the depth that validation rows choose.",
        applies=lambda shape: shape.variants > 1 and shape.depths > 1,
        kinds=("synthetic", "table"),
    ),
    FigureSpec(
        "recovered_order",
        "Does a network capture the polynomial's order?",
        "A network's mean prediction is projected on the Legendre basis. Left: the highest degree "
        "with a sizeable coefficient, for each dataset's best architecture; a disc's area is its "
        "share of the fits. Right: the distance from the true coefficients, whose own length is 1, "
        "with each width at the depth that validation rows choose.",
        applies=lambda shape: "polynomial" in shape.signals,
    ),
    FigureSpec(
        "fits",
        "Fits and their uncertainty",
        "Predictions of the first replicate over points that it was not trained on. The best "
        "network, chosen on validation rows, has bands of two standard deviations: the inner one "
        "is the model's own uncertainty, and the outer one adds the noise. Grey margins lie "
        "beyond the training range, where points may run off the scale.",
        version=2,
        applies=lambda shape: shape.one_input,
    ),
    FigureSpec(
        "method_bands",
        "Bands side by side",
        "Each method's best fit of the first replicate, with the true signal subtracted, so that a "
        "perfect mean is the dashed line. The draws should cover that line, and the scaled band "
        "with the noise should cover the points. Grey margins lie beyond the training range.",
        applies=lambda shape: shape.compares and shape.one_input,
    ),
    FigureSpec(
        "calibration_curves",
        "Do intervals hold what they promise?",
        "The share of points inside central intervals, averaged over replicates, at the "
        "architecture that validation rows choose. Above the diagonal a model is too cautious, and "
        "below it too sure. Scaling uses validation rows, which all lie in the training range.",
        applies=lambda shape: shape.compares,
        kinds=("synthetic", "table"),
    ),
    FigureSpec(
        "uncertainty_shift",
        "Uncertainty in and out of distribution",
        "Each model at the architecture that validation rows choose. Its spread (A) should grow "
        "beyond the training range as much as its error does (B), or its coverage falls (C).",
        applies=lambda shape: shape.compares,
    ),
    FigureSpec(
        "quality_cost",
        "Quality against cost",
        "Scores at the largest ensemble size against the time of one fit on one thread or device. "
        "Lower is better on every axis. The distance from HMC compares the means and the unscaled "
        "spreads of the same architecture on the same data.",
        applies=lambda shape: shape.compares,
        kinds=("synthetic", "table"),
    ),
    FigureSpec(
        "noise_recovery",
        "Does the uncertainty recover the true noise?",
        "Harilal et al. (2021) suppose that a network's uncertainty captures the noise. That may "
        "mean the spread of its draws (A), or the noise that the method estimates beside it (B). "
        "Both are unscaled, on test rows, at the architecture that validation rows choose.",
        applies=lambda shape: shape.compares,
    ),
    FigureSpec(
        "depth_by_method",
        "The valley in depth, method by method",
        "Test L1 against depth, within one standard error. A star marks the winning depth where "
        "the verdict supports an inner optimum. Panels have their own vertical scales.",
        applies=lambda shape: shape.compares and shape.depths > 1,
        kinds=("synthetic", "table"),
    ),
    FigureSpec(
        "coverage",
        "Do the intervals hold?",
        "Left: reached against promised coverage over all held-out rows. Each row's interval is "
        "calibrated on the other folds (in time, the earlier ones), so this holds unless folds"
        " differ. Right: the harder test, "
        "90% intervals in regions of the data. Grey is the binomial band that holds 95% of "
        "results if the promise is kept.",
        kinds=("model",),
    ),
    FigureSpec(
        "residuals",
        "Predictions and residuals",
        "Held-out rows, at most 2,000 of them. In B, residuals are in the model's own standard "
        "deviations, and should form an even band about zero. C sets the error of all held-out rows"
        " "
        "beside the baselines', on the same folds and inputs.",
        kinds=("model",),
    ),
    FigureSpec(
        "search",
        "The search over width, depth and training length",
        "Each cell is how much one network's validation loss, which scores the mean and the "
        "uncertainty together, exceeds the best candidate's. The cheapest of the tied is chosen.",
        kinds=("model",),
    ),
)

FIGURES: dict[str, FigureSpec] = {spec.name: spec for spec in _SPECS + OF_EXPERIMENTS}
