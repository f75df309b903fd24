"""The pipeline's checks, as Dagster shows them. None blocks: a bad result is still a result."""

from collections.abc import Sequence

import dagster as dg

from bdl_assets.pipeline.checks import DESCRIPTIONS, Check


def check_specs(asset: dg.AssetKey, names: Sequence[str]) -> list[dg.AssetCheckSpec]:
    return [dg.AssetCheckSpec(name, asset=asset, description=DESCRIPTIONS[name]) for name in names]


def check_result(check: Check) -> dg.AssetCheckResult:
    return dg.AssetCheckResult(
        check_name=check.name,
        passed=check.passed,
        description=check.said,
        metadata={"value": check.value},
        severity=dg.AssetCheckSeverity.WARN,
    )
