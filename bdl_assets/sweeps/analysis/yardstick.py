"""Whether a method predicts as well as HMC, each at the architecture that validation chooses."""

from collections.abc import Iterator
from typing import Any

from bdl_assets.core.arrays import Array
from bdl_assets.stats.bounds import judged_excess
from bdl_assets.study.definition import Study
from bdl_assets.sweeps.analysis.cube import whole_rows


def against_hmc(
    study: Study, log_crps: dict[tuple[str, str, str], Array]
) -> Iterator[dict[str, Any]]:
    """From the test scores, by replicate, of each dataset, method and variant."""
    yardsticks = {(own.method, own.name): study.yardstick(own) for own in study.variants}
    for (dataset, method, variant), own in log_crps.items():
        hmc = None if method == "hmc" else yardsticks[method, variant]
        theirs = log_crps.get((dataset, "hmc", hmc.name)) if hmc else None
        if theirs is not None and len(paired := whole_rows(own - theirs)):
            row = judged_excess(paired)
            yield row | {
                **{"dataset": dataset, "method": method, "variant": variant},
                "finding": "predicts_as_well_as_hmc",
                "statement": f"On {dataset}, the test CRPS of {method} is"
                f" {1 + row['effect']:.2f} times HMC's.",
            }
