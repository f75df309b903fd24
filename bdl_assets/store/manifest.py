"""The latest definition of each study that was run.

A manifest spells out the study's ids, so a later release publishes it without parsing it again.
"""

import json
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from bdl_assets.core.errors import InputError
from bdl_assets.core.identity import ANY_ID, content_id
from bdl_assets.store.layout import Layout, refuse_newer
from bdl_assets.store.migrations import upgrade_manifest
from bdl_assets.store.shards import DamagedError


@dataclass(frozen=True)
class Manifest:
    format: int
    text: str
    study: dict[str, Any]  # its row of `studies`
    methods: list[str]
    architectures: list[str]
    datasets: list[dict[str, Any]]
    settings: list[dict[str, Any]]
    cells: str  # the shard in the study's folder with a row per planned fit
    defaults: dict[str, Any]  # as `Study.defaults`
    file: str | None = None  # the study file, as last run
    images: list[str] = field(default_factory=list)  # the ids of its attacks on a photograph
    # The last dataset of each look that an earlier definition grew to, should an edit be undone.
    grew_to: list[str] = field(default_factory=list)
    # The source of each variant's own method or network, so that `load_fit` outlives an edit.
    code: list[dict[str, Any]] = field(default_factory=list)
    partial_state: str | None = None  # as `Study.partial_state`
    tuned_settings: list[dict[str, Any]] = field(default_factory=list)  # the values keep their type
    # The ids behind `Study.trials`, which `bdl gc` must keep.
    trial_fits: list[str] = field(default_factory=list)
    trial_datasets: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.study["study"]

    @property
    def definition_id(self) -> str:
        return self.study["definition_id"]

    @property
    def kind(self) -> str:
        return self.study["kind"]

    @property
    def looks(self) -> list[int]:
        return self.study["looks"]

    def cells_path(self, layout: Layout) -> Path:
        return layout.studies / self.name / self.cells


def study_names(layout: Layout) -> list[str]:
    """A folder that holds only other people's files is no study."""
    signs = ("study.json", "study.json.damaged", f"{ANY_ID}.parquet", f"{ANY_ID}.parquet.damaged")
    return sorted({p.parent.name for sign in signs for p in layout.studies.glob(f"[a-z]*/{sign}")})


def manifest_of(layout: Layout, name: str) -> Manifest:
    if not (path := manifest_path(layout, name)).exists():
        raise InputError(
            f"{path} is missing, so that study is unknown. Run it from its file or by `bdl fit`"
            f" again, or give it up with `bdl gc --forget {name}`."
        )
    return read_manifest(path)


def manifests(layout: Layout) -> list[Manifest]:
    return [read_manifest(path) for path in sorted(layout.studies.glob("*/study.json"))]


def readable_manifests(layout: Layout) -> list[Manifest]:
    """The manifests that are not damaged, for work that one damaged study must not stop."""
    found = []
    for name in study_names(layout):
        with suppress(InputError):
            found.append(manifest_of(layout, name))
    return found


def read_manifest(path: Path) -> Manifest:
    try:
        stored = json.loads(path.read_bytes())
        checksum = stored.pop("checksum", None)  # it is optional
        values = upgrade_manifest(stored)
        manifest = Manifest(
            **{f.name: values[f.name] for f in fields(Manifest) if f.name in values}
        )
    except (ValueError, TypeError, AttributeError, KeyError) as error:
        raise DamagedError(path) from error
    if checksum and checksum != content_id(stored):
        raise DamagedError(path)
    refuse_newer(path, manifest.format)
    # Release 0.2.0 recorded its one partial state only as a column.
    return replace(manifest, partial_state="raced") if "raced" in manifest.study else manifest


def manifest_path(layout: Layout, name: str) -> Path:
    return layout.studies / name / "study.json"
