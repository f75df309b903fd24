"""The figures of each kind of experiment. They are drawn from the table `series`."""

from collections.abc import Collection
from functools import partial

from bdl_assets.reporting.figure import FigureSpec

_figure = partial(FigureSpec, module="bdl_assets.experiments.figures.series")

_VERDICTS = FigureSpec(
    "verdicts",
    "Every claim's verdicts",
    "A claim has a case for each model, dataset or setting that it was tested on. The claims with"
    " the largest share of refuting cases come first.",
    module="bdl_assets.experiments.figures.verdicts",
)
_FIGURES_BY_KIND = {
    "decomposition": [
        _figure(
            "decomposition",
            "Approximation, estimation and optimisation error",
            "The three add up to a network's excess over the Bayes risk (after Eq. 7), measured"
            " against the true signal on test rows. Approximation is the error of the best fit to"
            " any sample, an upper bound. Estimation is what the fit with the least training risk"
            " adds to that. Optimisation is what the first of the listed training settings adds"
            " again; it is negative where stopping early avoids overfitting. The scale is linear"
            " near zero.",
        ),
    ],
    "capacity": [
        _figure(
            "capacity",
            "Too small, about right, too large",
            "The first replicate at three widths, and the risks of all replicates. After Fig. 2.",
        ),
    ],
    "training_time": [
        _figure(
            "training_time",
            "Risk against training time",
            "Early stopping ends the training where validation risk is least. After Fig. 3.",
        ),
    ],
    "random_labels": [
        _figure(
            "random_labels",
            "Memorising random labels",
            "The same network and images, with true training labels and with random ones. Test"
            " labels are always true, so guessing errs nine times in ten.",
        ),
    ],
    "double_descent": [
        _figure(
            "double_descent",
            "Risk against the number of parameters",
            "The interpolation threshold is the smallest network whose median training error is"
            " below 1% of the noise's variance. After Fig. 4.",
        ),
    ],
    "dimension": [
        _figure(
            "dimension",
            "The curse of dimensionality",
            "The generic target is equally rough along every axis; the other varies along one"
            " direction alone. A count beyond the sizes tried is drawn at their end. After Eq. 8.",
        ),
    ],
    "batch_size": [
        _figure(
            "batch_size",
            "Gradient descent against stochastic gradient descent",
            "The same points, initial weights, rate and number of steps, with all points in each"
            " step or with a small batch. The curves are the first replicate's. After Example 2.1.",
        ),
    ],
    "bands": [
        _figure(
            "bands",
            "Bands after more and more points",
            "The first replicate's draws, without the noise. With no points, every method has the"
            " same answer, the prior, which is drawn from directly. After Example 4.1.",
        ),
    ],
    "attacks": [
        _figure(
            "attack_kinds",
            "Noise, one step, and many",
            "Test error when every input may move by the radius: at random, by one signed"
            " gradient step (FGSM), or by many steps from several starts (PGD).",
        ),
        _figure(
            "attacks",
            "What an attack does to each model",
            "Test error under PGD, and the smallest radius that attains a target (Eq. 10): a"
            " wrong class drawn at random, or a prediction one standard deviation of y away. An"
            " attack sees the same draws as the prediction does.",
        ),
        _figure(
            "attack_uncertainty",
            "Does uncertainty notice?",
            "The AUROC is the chance that a model is less sure of an attacked or"
            " out-of-distribution row than of a clean one, by its predictive entropy or standard"
            " deviation. A plain regression network with constant noise is equally sure"
            " everywhere.",
        ),
    ],
    "adversarial_training": [
        _figure(
            "adversarial_training",
            "Adversarial training",
            "Clean and robust error as training goes on (Eq. 11). Robust overfitting is a rise of"
            " the error on attacked test rows while that on attacked training rows falls.",
        ),
    ],
}


def figures_of(kinds: Collection[str]) -> list[FigureSpec]:
    """The figures of these kinds of experiment, in the order of a report."""
    own = [spec for kind, specs in _FIGURES_BY_KIND.items() if kind in kinds for spec in specs]
    return [_VERDICTS, *own]
