"""A rule for the depth and the width, given a polynomial's order, SNR and sample size.

Harilal et al. (2021) close by asking for one. It is tested on orders that it was not fitted to.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress, product
from typing import Any, Self

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.core.formatting import count, listed
from bdl_assets.core.identity import generator
from bdl_assets.data.synthetic import SyntheticSpec
from bdl_assets.pipeline.batches import grouped
from bdl_assets.reporting.finding import Finding, Unit
from bdl_assets.reporting.wording import number
from bdl_assets.stats.bounds import non_inferiority_test, superiority_test
from bdl_assets.stats.optima import share_saved
from bdl_assets.sweeps.analysis.cube import ScoreCube
from bdl_assets.sweeps.analysis.verdicts import NO_ROOM, refuted_without_room
from bdl_assets.sweeps.criteria import LOGARITHMIC, measure_in_words

FEWEST_ORDERS = 4  # so that three are left to fit a slope to
FIXED = (64, 3)  # the width and the depth that one might use for everything
_TARGETS = ("width", "depth")
# Each term in words, and where it is 1. The SNR is a ratio of variances here.
_TERMS = {
    "order": ("the order", "order 5"),
    "snr": ("the SNR", "20 dB"),
    "train_size": ("the sample size", "256 rows"),
}
_RESAMPLES = 1000
_NOT_SHOWN = "is not shown to depend on"

Rows = list[dict[str, Any]]


@dataclass(frozen=True, kw_only=True)
class Landscape:
    """One polynomial dataset's log errors under one model, each [replicate, width, depth]."""

    labels: dict[str, str]
    metric: str
    order: int
    terms: Array  # the logarithms of _TERMS
    axes: tuple[tuple[int, ...], tuple[int, ...]]  # the widths and the depths
    parameters: Array  # [width, depth]
    validation: Array
    test: Array
    floor: Array  # [replicate]: a perfect model's test error
    unconverged: bool

    @classmethod
    def of(cls, cube: ScoreCube, metric: str) -> Iterator[Self]:
        """It gives none for another signal, or for a grid that is small, incomplete or failed."""
        spec = cube.spec
        if not isinstance(spec, SyntheticSpec) or spec.order is None:
            return
        validation, test = (cube.log_scores(metric, s)[..., -1] for s in ("validation", "test"))
        if min(test.shape[1:]) > 1 and np.isfinite(validation + test).all() and cube.ok.any():
            ratios = [spec.order / 5, 10 ** ((spec.snr_db - 20) / 10), spec.train_size / 256]
            yield cls(
                labels=cube.labels,
                metric=metric,
                order=spec.order,
                terms=np.log(ratios),
                axes=(cube.widths, cube.depths),
                parameters=cube.parameters,
                validation=validation.copy(),
                test=test.copy(),
                floor=cube.log_floor(metric, "test"),
                unconverged=bool(cube.unconverged.any()),
            )

    @property
    def best(self) -> tuple[int, int]:
        return _least(self.validation.mean(axis=0))

    def saturation(self, margin: float) -> list[int]:
        """The narrowest width that validation rows see within the margin, and its best depth."""
        means = self.validation.mean(axis=0)
        w = int((means.min(axis=1) <= means.min() + np.log1p(margin)).argmax())
        return [self.axes[0][w], self.axes[1][means[w].argmin()]]

    def nearest(self, log_sizes: Array) -> tuple[int, int]:
        """The grid's place that is nearest to a width and a depth."""
        pairs = zip(self.axes, log_sizes, strict=True)
        w, d = (int(np.abs(np.log(axis) - size).argmin()) for axis, size in pairs)
        return w, d


def _least(errors: Array) -> tuple[int, int]:
    w, d = np.unravel_index(errors.argmin(), errors.shape)
    return int(w), int(d)


@dataclass(frozen=True)
class PowerLaw:
    varied: Array  # [term]: the others are left out, since nothing is known of them
    coefficients: Array  # [1 + varied term, target]

    @classmethod
    def fit(cls, landscapes: Sequence[Landscape], margin: float) -> Self:
        terms = np.array([each.terms for each in landscapes])
        varied = np.ptp(terms, axis=0) > 0
        targets = np.log([each.saturation(margin) for each in landscapes])
        # Centred, so that terms that only vary together share their slope and spare the constant.
        centre = terms[:, varied].mean(axis=0)
        slopes = np.linalg.lstsq(terms[:, varied] - centre, targets - targets.mean(axis=0))[0]
        return cls(varied, np.vstack([targets.mean(axis=0) - centre @ slopes, slopes]))

    def __call__(self, terms: Array) -> Array:
        return np.r_[1, terms[self.varied]] @ self.coefficients

    def rows(self, resampled: Array, alpha: float) -> Iterator[dict[str, Any]]:
        """`resampled` is what `bootstrap` gives."""
        ends = np.quantile(resampled, [alpha / 2, 1 - alpha / 2], axis=0)
        numbers = np.stack([self.coefficients, *ends], axis=-1)  # [1 + varied term, target, 3]
        numbers[0] = np.exp(numbers[0])
        terms = ["constant", *compress(_TERMS, self.varied)]
        for (t, target), (i, term) in product(enumerate(_TARGETS), enumerate(terms)):
            value, low, high = numbers[i, t]
            yield {"target": target, "term": term, "value": value, "low": low, "high": high}

    def bootstrap(self, landscapes: Sequence[Landscape], margin: float) -> Array:
        """The coefficients of laws fitted to resampled datasets and replicates, [resample, ...].

        Datasets may share a replicate's polynomial, so all get the same replicates.
        """
        rng, shared = generator("rule"), min(len(each.validation) for each in landscapes)
        coefficients: list[Array] = []
        while len(coefficients) < _RESAMPLES:
            replicates = rng.integers(shared, size=shared)
            some = [landscapes[i] for i in rng.integers(len(landscapes), size=len(landscapes))]
            some = [replace(each, validation=each.validation[replicates]) for each in some]
            if ((law := PowerLaw.fit(some, margin)).varied == self.varied).all():
                coefficients.append(law.coefficients)
        return np.array(coefficients)


def _in_words(rows: Rows) -> str:
    """Says that a size depends on a term only if the exponent's interval leaves out 0."""
    sentences = []
    for constant, *exponents in grouped(rows, lambda row: row["target"]):
        clauses = []
        if not any(round(row[key], 2) for row in exponents for key in ("value", "low", "high")):
            sentences.append(f"The rule's {constant['target']} is always {constant['value']:.3g}.")
            continue
        for row in exponents:
            low, high = round(row["low"], 2), round(row["high"], 2)
            verb = "grows with" if low > 0 else "falls with" if high < 0 else _NOT_SHOWN
            interval = f"exponent {row['value']:z.2f}, from {low:z.2f} to {high:z.2f}"
            clauses.append(f"{verb} {_TERMS[row['term']][0]} ({interval})")
        origin = listed(_TERMS[row["term"]][1] for row in exponents)
        sentences.append(
            f"The rule's {constant['target']} is {constant['value']:.3g} at {origin}."
            f" It {listed(clauses)}."
        )
    return " ".join(sentences)


def fitted_rules(
    landscapes: Sequence[Landscape], alpha: float, margin: float
) -> tuple[Rows, Rows, list[Finding]]:
    """The rows of `rules` and of `rule_trials`, and the findings, for each model."""
    rules: Rows = []
    trials: Rows = []
    findings: list[Finding] = []
    for group in grouped(landscapes, lambda each: (each.labels["method"], each.labels["variant"])):
        if len(orders := {each.order for each in group}) < FEWEST_ORDERS:
            continue
        model: dict[str, Any] = {key: group[0].labels[key] for key in ("method", "variant")}
        law = PowerLaw.fit(group, margin)
        others = {order: [each for each in group if each.order != order] for order in orders}
        without = {order: PowerLaw.fit(seen, margin) for order, seen in others.items()}
        single = {
            order: _least(np.mean([each.validation.mean(axis=0) for each in seen], axis=0))
            for order, seen in others.items()
        }
        places = {
            "rule": [each.nearest(without[each.order](each.terms)) for each in group],
            "fixed": [each.nearest(np.log(FIXED)) for each in group],
            "single": [single[each.order] for each in group],
            "best": [each.best for each in group],
        }
        terms = list(law.rows(law.bootstrap(group, margin), alpha))
        rules += [model | row for row in terms]
        trials += _trials(group, places)
        findings += [
            replace(finding, **model).unless_unconverged(any(each.unconverged for each in group))
            for finding in _findings(group, places, _in_words(terms), alpha, margin)
        ]
    return rules, trials, findings


def _trials(group: Sequence[Landscape], places: dict[str, list[tuple[int, int]]]) -> Rows:
    return [
        each.labels
        | {
            "choice": choice,
            "width": each.axes[0][w],
            "depth": each.axes[1][d],
            "parameters": each.parameters[w, d],
            "excess": np.expm1((each.test[:, w, d] - each.test[:, *each.best]).mean()),
        }
        for choice, chosen in places.items()
        for each, (w, d) in zip(group, chosen, strict=True)
    ]


def _findings(
    group: Sequence[Landscape],
    places: dict[str, list[tuple[int, int]]],
    law: str,
    alpha: float,
    margin: float,
) -> Iterator[Finding]:
    shared = min(len(each.test) for each in group)
    errors, sizes = {}, {}
    for choice, chosen in places.items():
        pairs = list(zip(group, chosen, strict=True))
        errors[choice] = np.mean([each.test[:shared, *at] for each, at in pairs], axis=0)
        sizes[choice] = np.exp(np.log([each.parameters[at] for each, at in pairs]).mean())

    metric = group[0].metric
    measure = measure_in_words(metric, "test")

    def against(choice: str) -> str:
        gap = (errors["rule"] - errors[choice]).mean()
        size = f"{number(sizes['rule'] / sizes[choice], '.2f')} times the parameters"
        if metric in LOGARITHMIC:
            return f"its networks have {gap:+.3f} more {measure} and {size}"
        return f"its networks have {number(np.exp(gap), '.2f')} times the {measure} and {size}"

    def beats(name: str, choice: str, statement: str) -> Finding:
        logs = superiority_test(errors[choice] - errors["rule"], -np.log1p(-margin), alpha)
        effect, low, high = map(share_saved, (logs.effect, logs.low, logs.high))
        found = Finding(
            name, statement, replace(logs, effect=effect, low=low, high=high), Unit.GAIN
        )
        room = errors[choice].mean() - np.mean([each.floor[:shared] for each in group])
        if refuted_without_room(logs.verdict, room, margin):
            return found.left_open(f"It is inconclusive, as {NO_ROOM}.")
        return found

    width, depth = (axis[at] for axis, at in zip(group[0].axes, places["fixed"][0], strict=True))
    edge = ""
    if widest := sum(each.saturation(margin)[0] == each.axes[0][-1] for each in group):
        edge = f" On {widest:,} of them the width is the grid's last, so its law may be too flat."
    yield beats(
        "rule_beats_a_fixed_network",
        "fixed",
        f"On orders that the rule has not seen, {against('fixed')} of always taking width {width}"
        f" and depth {depth}. {law} The rule is fitted to {count(len(group), 'dataset')}.{edge}",
    )
    yield beats(
        "rule_beats_the_best_single_network",
        "single",
        f"On orders that the rule has not seen, {against('single')} of the one network that does"
        " best on all the other orders.",
    )
    yield Finding(
        "rule_is_near_the_best",
        f"On orders that the rule has not seen, {against('best')} of those that a search of the"
        " whole grid chooses.",
        non_inferiority_test(errors["rule"] - errors["best"], alpha),
        Unit.EXCESS,
    )
