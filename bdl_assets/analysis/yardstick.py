"""Whether a method predicts as well as HMC, each at the architecture that validation chooses."""

from collections.abc import Iterator
from typing import Any

from bdl_assets.analysis.bounds import judged_excess
from bdl_assets.analysis.cube import whole_rows
from bdl_assets.arrays import Array


def against_hmc(log_crps: list[tuple[dict[str, str], Array]]) -> Iterator[dict[str, Any]]:
    """From each model's labels and test scores by replicate. HMC's first variant is the measure."""
    hmc = {labels["dataset"]: own for labels, own in log_crps[::-1] if labels["method"] == "hmc"}
    for labels, own in log_crps:
        dataset, method = labels["dataset"], labels["method"]
        if method != "hmc" and dataset in hmc and len(paired := whole_rows(own - hmc[dataset])):
            row: dict[str, Any] = labels | judged_excess(paired)
            yield row | {
                "finding": "predicts_as_well_as_hmc",
                "statement": f"On {dataset}, the test CRPS of {method} is"
                f" {1 + row['effect']:.2f} times HMC's.",
            }
