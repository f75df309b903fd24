"""How the best depth moves with width, order, SNR and noise."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from bdl_assets.core.arrays import Array
from bdl_assets.data.synthetic import SyntheticSpec
from bdl_assets.reporting.finding import Finding, Unit
from bdl_assets.stats.bounds import MARGIN, Differences, Estimate, Verdict
from bdl_assets.sweeps.analysis.cube import ScoreCube

_FACTORS = {"width": "width", "order": "order", "snr_db": "SNR", "noise": "noise"}
_NO_ORDER = 0


class DepthChoice(NamedTuple):
    """The depth that one replicate's validation rows choose at one width."""

    method: str
    variant: str
    replicate: int
    width: int
    log_depth: float
    unconverged: bool  # whether any fit that it chose among is
    held_fixed: tuple[object, ...]  # whatever else tells its dataset from the others
    # A table has none of these factors, so all tables share one level of each.
    order: int = _NO_ORDER
    snr_db: float = 0.0
    noise: str = ""
    overlap: float = 0.0


@dataclass(frozen=True)
class Contrast:
    """Two levels of a factor, and the log depths chosen at them."""

    factor: str  # the field of `DepthChoice`
    subject: str  # ends the finding's name
    first: str  # each level, in words
    second: str
    pairs: pd.DataFrame  # a row for each case, and a column for each of the two levels
    levels: pd.DataFrame  # the same rows and columns, with the level that each is at

    @property
    def log_depths(self) -> Array:
        return self.pairs.groupby("replicate").mean().to_numpy()  # [replicate, level]


def best_depths(cube: ScoreCube) -> Iterator[DepthChoice]:
    """Each replicate chooses on its own validation rows, so that replicates stay independent."""
    if len(cube.depths) < 2:
        return
    spec = cube.spec
    errors = cube.scores("l1", "validation")[..., -1]  # [replicate, width, depth]
    usable = ~np.isnan(errors).any(axis=-1) & cube.ok.any(axis=-1)
    for replicate, w in zip(*np.nonzero(usable), strict=True):
        choice = DepthChoice(
            method=cube.variant.method,
            variant=cube.variant.name,
            replicate=int(replicate),
            width=cube.widths[w],
            log_depth=np.log(cube.depths[errors[replicate, w].argmin()]),
            unconverged=bool(cube.unconverged[replicate, w].any()),
            held_fixed=(spec.label,),
            overlap=spec.overlap,
        )
        yield _with_factors(choice, spec) if isinstance(spec, SyntheticSpec) else choice


def _with_factors(choice: DepthChoice, spec: SyntheticSpec) -> DepthChoice:
    signal = (spec.signal, spec.fingerprint or "", spec.dimensions, spec.fresh_signal)
    return choice._replace(
        held_fixed=(*signal, spec.centre_noise, spec.ood, spec.ood_reach, *spec.sizes.values()),
        order=spec.order or _NO_ORDER,
        snr_db=spec.snr_db,
        noise=spec.noise,
    )


def depth_trends(choices: Iterable[DepthChoice], alpha: float) -> Iterator[Finding]:
    """Compares each factor's last level with its first, and each noise with the Gaussian.

    Only cases that differ in nothing else are compared.
    """
    table = pd.DataFrame(choices, columns=DepthChoice._fields)
    for (method, variant), rows in table.groupby(["method", "variant"]):
        for contrast in contrasts(rows):
            log_depths = contrast.log_depths
            first, second = np.exp(log_depths.mean(axis=0))
            yield Finding(
                name=f"depth_moves_with_{contrast.subject}",
                statement=f"The best depth is {first:.1f} {contrast.first} and {second:.1f}"
                f" {contrast.second}. These are geometric means of what validation L1 chooses.",
                estimate=_shift(log_depths, alpha, rows["overlap"].max()),
                unit=Unit.CHANGE,
                method=method,
                variant=variant,
            ).unless_unconverged(rows["unconverged"].any())


def contrasts(choices: pd.DataFrame) -> Iterator[Contrast]:
    """Those of one model's choices. The findings and the figure `best_depth` share them."""
    for factor, name in _FACTORS.items():
        case = ["replicate", "held_fixed", *(other for other in _FACTORS if other != factor)]
        table = choices.pivot(index=case, columns=factor, values="log_depth")
        if factor == "order":
            table = table.drop(columns=_NO_ORDER, errors="ignore")
        if factor == "noise":
            base = "gaussian" if "gaussian" in table else table.columns[0]
            for noise in table.columns.drop(base):
                if len(pairs := table[[base, noise]].dropna()):
                    yield Contrast(
                        factor=factor,
                        subject=f"{noise}_noise",
                        first=f"under {base} noise",
                        second=f"under {noise} noise",
                        pairs=pairs,
                        levels=pd.DataFrame([[base, noise]] * len(pairs), pairs.index),
                    )
        elif len(table := table[table.count(axis=1) > 1]):
            lowest, highest = table.bfill(axis=1).iloc[:, 0], table.ffill(axis=1).iloc[:, -1]
            known = table.notna()
            yield Contrast(
                factor=factor,
                subject=name.lower(),
                first=f"at the lowest {name}",
                second="at the highest",
                pairs=pd.concat([lowest, highest], axis=1),
                levels=pd.concat(
                    [known.idxmax(axis=1), known.iloc[:, ::-1].idxmax(axis=1)], axis=1
                ),
            )


def _shift(log_depths: Array, alpha: float, overlap: float) -> Estimate:
    """A two-sided test of the change in depth. `log_depths` is [replicate, level]."""
    shift = Differences.of(log_depths[:, 1] - log_depths[:, 0], overlap)
    low, high = float(shift.lower(alpha / 2)), float(shift.upper(alpha / 2))
    if low == high == 0:  # no choice moved, so the shift is anything below a step of the grid
        low = high = np.nan
    negligible = max(-low, high) < np.log1p(MARGIN)
    moves = low > 0 or high < 0
    verdict = Verdict.of(supported=moves and not negligible, refuted=negligible, replicates=shift.n)
    effect = float(np.expm1(shift.mean))
    return Estimate(effect, np.expm1(low), np.expm1(high), shift.n, verdict, is_real=moves)
