"""A sweep's figures, and when each applies.

Dagster loads this on every run, so it does not import the modules that draw them.
"""

from collections.abc import Callable
from dataclasses import dataclass

from bdl_assets.data.synthetic import SyntheticSpec
from bdl_assets.reporting.figure import FigureSpec
from bdl_assets.sweeps.study import Sweep


@dataclass(frozen=True, kw_only=True)
class SweepFigure:
    name: str
    title: str
    description: str
    applies: Callable[[Sweep], bool]
    version: int = 1  # raise it when the drawing changes
    shows_baselines: bool = False  # it draws the methods without an architecture too
    after_race: bool = False  # whether it needs none of the cells that a race leaves out
    module: str | None = None  # in this package, if it is not named after the figure

    @property
    def spec(self) -> FigureSpec:
        return FigureSpec(
            name=self.name,
            title=self.title,
            description=self.description,
            module=f"{__package__}.{self.module or self.name}",
            version=self.version,
        )


def figures_for(study: Sweep) -> list[FigureSpec]:
    figures = (figure for figure in CATALOGUE if figure.after_race or not study.stopped)
    if not study.network_variants:
        figures = (figure for figure in figures if figure.shows_baselines)
    return [figure.spec for figure in figures if figure.applies(study)]


def _has_curves(study: Sweep) -> bool:
    """Whether any dataset has a known signal of one input, which can be drawn along x."""
    return study.is_synthetic and 1 in study.inputs.values()


def _has_polynomial(study: Sweep) -> bool:
    return any(isinstance(spec, SyntheticSpec) and spec.order is not None for spec in study.data)


def _has_depth_trend(study: Sweep) -> bool:
    """Whether there is a depth to choose, and a width or a dataset for it to move with."""
    has_factor = len(study.widths) > 1 or len(study.data) > 1
    return study.is_synthetic and len(study.depths) > 1 and has_factor


def _compares_depths(study: Sweep) -> bool:
    """Whether several methods have a depth to choose."""
    designs = (design for design in study.designs if len(design.depths) > 1)
    return len({variant.method for design in designs for variant in design.variants}) > 1


def _sweeps_a_setting(study: Sweep) -> bool:
    return len({variant.method for variant in study.network_variants}) < len(study.network_variants)


CATALOGUE = (
    SweepFigure(
        name="race",
        title="Where the race stopped",
        description=(
            "The replicates that each architecture got before it was shown to be out of contention."
            " The one to build is chosen among those that got all."
        ),
        after_race=True,
        applies=lambda study: bool(study.stopped),
    ),
    SweepFigure(
        name="what_to_build",
        title="The network to build, among the others",
        description=(
            "Test L1 of the first dataset's chosen model at the largest ensemble size, within one"
            " standard error, for up to four widths. Validation rows choose the best network and"
            " the one to build, so neither need be the lowest here. A model with one architecture"
            " is drawn among the lines of the best model that has more."
        ),
        version=2,
        applies=lambda study: True,
    ),
    SweepFigure(
        name="verdicts",
        title="The three claims, case by case",
        description=(
            "Each case's effect, within the bounds that its verdict uses. In a row,"
            " widths run from the narrowest at the top to the widest. A middle value needs a"
            " lower bound above zero. It is ruled out if the upper bound is below the dashed margin"
            " for every middle value, not only for the best one, which is drawn. For width, the"
            " lower bound must clear the margin. Long intervals run off the scale."
        ),
        version=3,
        applies=lambda study: study.is_synthetic,
    ),
    SweepFigure(
        name="l1_heatmaps",
        title="Test error by width and depth",
        description=(
            "Mean absolute error (L1) on test rows, averaged over replicates. A dot marks the"
            " depth that validation rows choose for each width, a star the best of all, and a"
            " diamond the one to build. The noise floor is the error of the true signal. After"
            " Harilal et al. (2021), Fig. 2."
        ),
        version=3,
        applies=lambda study: True,
    ),
    SweepFigure(
        name="ood_l1_landscape",
        title="Error out of distribution",
        description=(
            "Mean absolute error (L1) on out-of-distribution points, averaged over replicates."
            " Each panel has its own vertical scale; colours are shared. After Harilal et al."
            " (2021), Fig. 3A."
        ),
        version=2,
        module="ood_landscapes",
        applies=lambda study: study.is_synthetic,
    ),
    SweepFigure(
        name="ood_bd_landscape",
        title="Distance between residual and noise out of distribution",
        description=(
            "Bhattacharyya distance between the residuals and the true noise on"
            " out-of-distribution points, averaged over replicates. It is 0 for a perfect model, so"
            " lower is better. Each panel has its own vertical scale; colours are shared. After"
            " Harilal et al. (2021), Fig. 3B."
        ),
        version=2,
        module="ood_landscapes",
        applies=lambda study: study.is_synthetic,
    ),
    SweepFigure(
        name="width_breakdown",
        title="Test error against depth, width by width",
        description=(
            "Mean absolute error (L1) on test rows, a line for each width. Where there are"
            " replicates, a band spans one standard error either side of their mean. After Harilal"
            " et al. (2021), Fig. 3C."
        ),
        version=2,
        applies=lambda study: True,
    ),
    SweepFigure(
        name="ensemble_size",
        title="Distance between residual and noise, by ensemble size",
        description=(
            "Bhattacharyya distance between the residuals and the true noise on test rows, a line"
            " for each ensemble size; 0 is a perfect model. Each width is shown at the depth that"
            " validation rows choose for it. Where there are replicates, a band spans one standard"
            " error either side of their mean. The winning size is the verdict's, by geometric"
            " mean. After Harilal et al. (2021), Fig. 4."
        ),
        version=3,
        applies=lambda study: study.is_synthetic,
    ),
    SweepFigure(
        name="ensemble_law",
        title="One run against many, by ensemble size",
        description=(
            "Test scores of each dataset's best architecture. Thin lines are single runs, each"
            " with a dot at its minimum. Panels have their own scales. Above, their mean squared"
            " error and the curve A + V/m that is fitted to it, for m members. Below, Bhattacharyya"
            " distance, which can reward too small an ensemble when the noise is not centred."
        ),
        version=2,
        applies=lambda study: study.is_synthetic and len(study.ensemble_sizes) > 2,
    ),
    SweepFigure(
        name="frontier",
        title="Error against cost",
        description=(
            "Test L1 of every architecture against its number of parameters. Validation rows"
            " decide which are on the frontier (better than all cheaper ones) and which are tied"
            " with the best, so the frontier need not fall at every step here. Bars span one"
            " standard error."
        ),
        version=2,
        applies=lambda study: len(study.architectures) > 1,
    ),
    SweepFigure(
        name="best_depth",
        title="Does the best depth move?",
        description=(
            "The depth that each replicate's validation L1 chooses, as a geometric mean. Grey"
            " lines join cases that differ in nothing else. A heavy line is a finding's contrast:"
            " one model's mean at the lowest and at the highest level of each case, or under two"
            " noises. Bars span one standard error over the replicates that all datasets have."
        ),
        version=3,
        applies=_has_depth_trend,
    ),
    SweepFigure(
        name="controls",
        title="Is some depth best under other settings?",
        description=(
            "Test L1 against depth for each value of each swept setting, as a geometric mean over"
            " the other settings and the datasets; thin lines are single combinations. A diverged"
            " fit counts as the constant predictor. A dot marks the depth that validation rows"
            " choose."
        ),
        applies=lambda study: _sweeps_a_setting(study) and len(study.depths) > 1,
    ),
    SweepFigure(
        name="recovered_order",
        title="Does a network capture the polynomial's order?",
        description=(
            "A network's mean prediction is projected on the Legendre basis. Left: the highest"
            " degree with a sizeable coefficient, for each dataset's best architecture; a disc's"
            " area is its share of the fits. Right: the distance from the true coefficients, whose"
            " own length is 1, with each width at the depth that validation rows choose."
        ),
        applies=_has_polynomial,
    ),
    SweepFigure(
        name="fits",
        after_race=True,
        title="Fits and their uncertainty",
        description=(
            "Predictions of the first replicate over points that it was not trained on. The best"
            " network, chosen on the validation rows of all replicates, has bands of two standard"
            " deviations: the inner one is the epistemic uncertainty, and the outer one adds the"
            " noise. Grey areas are out of distribution, where points may run off the"
            " scale. A network that diverged in this replicate is left out."
        ),
        version=3,
        applies=_has_curves,
    ),
    SweepFigure(
        name="method_bands",
        shows_baselines=True,
        after_race=True,
        title="Bands side by side",
        description=(
            "Each model's best architecture on the first replicate, with the true signal"
            " subtracted, so that a perfect mean is the dashed line. The draws should cover that"
            " line, and the scaled band with the noise should cover the points. Grey areas are"
            " out of distribution."
        ),
        version=2,
        applies=lambda study: study.compares_methods and _has_curves(study),
    ),
    SweepFigure(
        name="calibration_curves",
        shows_baselines=True,
        after_race=True,
        title="Do intervals reach their nominal coverage?",
        description=(
            "The share of points inside central intervals, averaged over replicates, at the"
            " architecture that validation rows choose. Above the diagonal a model is too cautious,"
            " and below it overconfident. Scaling uses validation rows, which all lie in the"
            " training range."
        ),
        version=2,
        applies=lambda study: study.compares_methods,
    ),
    SweepFigure(
        name="uncertainty_shift",
        shows_baselines=True,
        after_race=True,
        title="Uncertainty in and out of distribution",
        description=(
            "Each model at the architecture that validation rows choose. Its spread (A) should"
            " grow out of distribution as much as its error does (B), or its coverage falls"
            " (C)."
        ),
        applies=lambda study: study.compares_methods and study.is_synthetic,
    ),
    SweepFigure(
        name="quality_cost",
        shows_baselines=True,
        title="Quality against cost",
        description=(
            "Scores at the largest ensemble size against the time of one fit on one thread or"
            " device. Lower is better on every axis. The distance from HMC compares the means and"
            " the unscaled spreads of the same architecture on the same data."
        ),
        version=2,
        applies=lambda study: study.compares_methods,
    ),
    SweepFigure(
        name="noise_recovery",
        after_race=True,
        title="Does the uncertainty recover the true noise?",
        description=(
            "Harilal et al. (2021) suppose that a network's uncertainty captures the noise. That"
            " may mean the spread of its draws (A), or the noise that the method estimates beside"
            " it (B). Both are unscaled, on test rows, at the architecture that validation rows"
            " choose."
        ),
        applies=lambda study: study.compares_methods and study.is_synthetic,
    ),
    SweepFigure(
        name="depth_by_method",
        title="Is some depth best, method by method?",
        description=(
            "The leading metric against depth, within one standard error and without diverged fits."
            " A star marks the winning depth where the verdict supports a middle depth. Panels"
            " have their own vertical scales."
        ),
        version=2,
        applies=_compares_depths,
    ),
)
