"""Wiping an asset's history only if all of it is one warehouse's.

Projects that share a Dagster instance may use the same asset keys, and Dagster can wipe only a
whole asset. So each of our events has a tag that names its warehouse.
"""

from collections.abc import Iterator
from pathlib import Path

import dagster as dg

from bdl_assets.core.identity import content_id
from bdl_assets.store.layout import Layout

_WAREHOUSE = "bdl/warehouse"
_HOME = "home"  # the warehouse that holds the instance, wherever both are moved to
_PAGE = 500


def warehouse_tags(instance: dg.DagsterInstance, layout: Layout) -> dict[str, str]:
    is_home = Path(instance.root_directory).resolve() == (layout.root / "dagster").resolve()
    return {_WAREHOUSE: _HOME if is_home else content_id(str(layout.root))}


def wipe_if_ours(instance: dg.DagsterInstance, layout: Layout, asset: dg.AssetKey) -> bool:
    """Returns whether it was wiped."""
    ours = warehouse_tags(instance, layout)[_WAREHOUSE]
    is_ours = ours == _HOME  # for an asset whose runs all failed, which left no event
    for event in _events(instance, asset):
        # Earlier releases set no tag, so their events count only in a warehouse's own instance.
        untagged = _HOME if "content_id" in event.metadata else None
        if not (is_ours := (event.tags or {}).get(_WAREHOUSE, untagged) == ours):
            break
    if is_ours:
        instance.wipe_assets([asset])
    return is_ours


def _events(
    instance: dg.DagsterInstance, asset: dg.AssetKey
) -> Iterator[dg.AssetMaterialization | dg.AssetObservation]:
    for fetch in (instance.fetch_materializations, instance.fetch_observations):
        cursor, has_more = None, True
        while has_more:
            records, cursor, has_more = fetch(asset, limit=_PAGE, cursor=cursor)
            for record in records:
                if event := record.asset_materialization or record.asset_observation:
                    yield event
