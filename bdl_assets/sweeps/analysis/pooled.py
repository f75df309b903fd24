"""One estimate for each claim over all of a model's functions, giving the rows of `pooled`."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from bdl_assets.core.formatting import count, percent
from bdl_assets.data.synthetic import SyntheticSpec
from bdl_assets.pipeline.batches import grouped
from bdl_assets.stats.bounds import EXPLORATORY_UP_TO, Verdict
from bdl_assets.stats.optima import share_saved
from bdl_assets.stats.pooling import pooled_gain
from bdl_assets.sweeps.analysis.cube import complete_replicates
from bdl_assets.sweeps.analysis.verdicts import ClaimCase, lack_of_room, statement

_SCOPE = ("method", "variant", "claim", "metric", "split")


def pooled_claims(
    cases: Sequence[ClaimCase], alpha: float, margin: float
) -> Iterator[dict[str, Any]]:
    """Over all widths, and at each. Cases that cannot be tested are left out."""
    testable = [case for case in cases if not case.obstacle]
    for group in grouped(testable, lambda case: tuple(case.scope[key] for key in _SCOPE)):
        yield from _pool(group, None, alpha, margin)
        if group[0].claim.is_inner:
            for at_width in grouped(group, lambda case: case.scope["width"]):
                yield from _pool(at_width, at_width[0].scope["width"], alpha, margin)


@np.errstate(over="ignore")  # with few replicates, a bound may be infinite
def _pool(
    cases: Sequence[ClaimCase], width: int | None, alpha: float, margin: float
) -> Iterator[dict[str, Any]]:
    claim, shared = cases[0].claim, min(len(case.errors) for case in cases)
    errors = complete_replicates(np.stack([case.errors[:shared] for case in cases], axis=1))
    if not (replicates := len(errors)):
        return
    if claim.is_inner:
        gain = pooled_gain(errors[..., 1:-1], errors[..., [0, -1]], alpha)
        refuted = gain.high < -np.log1p(-margin)
        supported = gain.low > 0 and not refuted
    else:
        gain = pooled_gain(errors[..., -1:], errors[..., :-1], alpha)
        supported, refuted = -gain.low < np.log1p(margin), gain.high < 0
    verdict = Verdict.of(supported=supported, refuted=refuted, replicates=replicates)
    room = float(np.mean([case.room for case in cases]))
    reason = next(filter(None, (case.unconverged for case in cases)), None)
    if reason := reason or lack_of_room(claim, verdict, room, margin):
        verdict = Verdict.INCONCLUSIVE
    elif verdict == Verdict.EXPLORATORY:
        reason = f"it needs more than {EXPLORATORY_UP_TO} replicates"
    functions = _functions(cases, replicates)
    row: dict[str, Any] = {key: cases[0].scope[key] for key in _SCOPE} | {
        "width": width,
        "verdict": verdict.value,
        "effect": share_saved(gain.mean),
        "effect_low": share_saved(gain.low),
        "effect_high": share_saved(gain.high),
        "varies_low": share_saved(gain.mean - gain.between_std),
        "varies_high": share_saved(gain.mean + gain.between_std),
        "cases": len(cases),
        "functions": sum(functions),
        "replicates": replicates,
        "reason": reason,
    }
    noun = "fixed function" if max(functions) == 1 else "function"
    text = statement(f"Over {count(sum(functions), noun)}", claim, row)
    if gain.between_std > 0:
        text += (
            f" Cases differ: a standard deviation either way is {percent(row['varies_low'])} to"
            f" {percent(row['varies_high'])}."
        )
    yield row | {"statement": text}


def _functions(cases: Sequence[ClaimCase], replicates: int) -> list[int]:
    """How many functions each family has. Noises and sizes share them."""
    families = {
        (spec.signal, spec.order, spec.dimensions, spec.fresh_signal)
        for case in cases
        if isinstance(spec := case.spec, SyntheticSpec)
    }
    return [replicates if fresh else 1 for *_, fresh in families]
