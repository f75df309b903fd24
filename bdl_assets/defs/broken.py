"""A study that cannot be read, shown as an asset that says why."""

import re
from collections.abc import Iterable

import dagster as dg

from bdl_assets.core.identity import content_id
from bdl_assets.defs.wiping import warehouse_tags, wipe_if_ours
from bdl_assets.library import STUDIES_FOLDER, BrokenStudy
from bdl_assets.store.layout import Layout
from bdl_assets.study.schema import NAME

# The group and the key prefix. No study can have this name, and the UI sorts it before them all.
_GROUP = "_BROKEN_STUDIES"
_LONGEST_NAME = 40


def broken_asset(broken: BrokenStudy) -> dg.AssetsDefinition:
    # A file's name need not be valid Unicode, which Dagster's API cannot send.
    message = broken.message.encode(errors="backslashreplace").decode()
    digest = content_id(ascii(str(broken.file)))[:8]
    advice = "Correct this, then press **Reload definitions**."
    if broken.stored_name:
        advice += f" To give the study up instead, use `bdl gc --forget {broken.stored_name}`."
    lines = [_as_code(line) for line in message.splitlines() if line.strip()]
    spec = dg.AssetSpec(
        [_GROUP, _name(broken, digest)],
        description="\n\n".join([*lines, advice]),
        group_name=_GROUP,
    )

    @dg.multi_asset(name=f"broken_study_{digest}", specs=[spec])
    def asset(context: dg.AssetExecutionContext) -> dg.MaterializeResult:
        tags = warehouse_tags(context.instance, Layout.at())
        context.log_event(dg.AssetObservation(spec.key, tags=tags))
        raise dg.Failure(message, allow_retries=False)

    return asset


def forget_mended(instance: dg.DagsterInstance, assets: Iterable[dg.AssetsDefinition]) -> None:
    """Drops the studies that are broken no longer. The catalog lists any asset that had a run."""
    defined = {key for asset in assets for key in asset.keys}
    for key in set(instance.get_asset_keys(prefix=[_GROUP])) - defined:
        wipe_if_ours(instance, Layout.at(), key)


def _as_code(line: str) -> str:
    """Keeps text as it is in Markdown. The catalog shows the source, where escapes would show."""
    quote = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    return f"{quote} {line} {quote}"


def _name(broken: BrokenStudy, digest: str) -> str:
    """The file's name where that is plain and unique, and otherwise what a key can hold of it."""
    stem = broken.file.stem
    if broken.file.parent == STUDIES_FOLDER and re.fullmatch(NAME, stem):
        return broken.file.name
    plain = re.sub(r"[^A-Za-z0-9_-]+", "_", broken.stored_name or stem)
    return f"{plain[:_LONGEST_NAME]}-{digest}"
