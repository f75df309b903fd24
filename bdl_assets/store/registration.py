"""Making a study the warehouse's latest definition, with the replicates that were added to it."""

import json
from dataclasses import asdict
from typing import Any

import pyarrow as pa

from bdl_assets.core.files import write_atomically
from bdl_assets.core.identity import content_id
from bdl_assets.data.spec import Replicate
from bdl_assets.nets.architecture import Architecture
from bdl_assets.store.layout import FORMAT, Layout
from bdl_assets.store.manifest import Manifest, manifest_path, read_manifest
from bdl_assets.store.shards import parquet_bytes, read_rows, write_shard
from bdl_assets.study.cells import TUNED
from bdl_assets.study.definition import Study


def register(layout: Layout, study: Study) -> Study:
    """Returns the study with the replicates that have been added to it."""
    path = manifest_path(layout.create(), study.name)
    with layout.lock():
        old = _stored(layout, study)
        study = _with_added(layout, study, old)
        if old and _describes(old, study) and old.cells_path(layout).exists():
            return study
        cells = write_shard(path.parent, ".parquet", parquet_bytes(_cells(study)))
        described = asdict(_describe(study, cells.name, _grew_to(old) if old else []))
        write_atomically(path, json.dumps(described | {"checksum": content_id(described)}).encode())
        if old and old.cells != cells.name:
            old.cells_path(layout).unlink(missing_ok=True)
    return study


def as_stored(layout: Layout, study: Study) -> Study:
    """The study with the replicates that have been added to it."""
    return _with_added(layout, study, _stored(layout, study)) if study.may_grow else study


def _stored(layout: Layout, study: Study) -> Manifest | None:
    path = manifest_path(layout, study.name)
    return read_manifest(path) if path.exists() else None


def _describes(manifest: Manifest, study: Study) -> bool:
    return (
        manifest.definition_id == study.definition_id
        and manifest.text == study.text
        and manifest.defaults == study.defaults
        and manifest.kind == study.stored_kind
        and manifest.file == _file(study)
    )


def _with_added(layout: Layout, study: Study, old: Manifest | None) -> Study:
    if not study.may_grow:
        return study
    if old:
        reached = {*old.grew_to, *(row["dataset_id"] for row in old.datasets)}
    else:  # its list of cells outlives a manifest that was set aside
        reached = {name for (name,) in read_rows(layout.studies / study.name, ["dataset_id"])}
    return study.with_min_replicates(
        {
            spec.label: count
            for spec in study.data
            for count in study.looks  # ascending, so the largest that was reached wins
            if Replicate(spec, count - 1, study.seed).dataset_id in reached
        }
    )


def _grew_to(old: Manifest) -> list[str]:
    ends = (row["dataset_id"] for row in old.datasets if row["replicate"] + 1 in old.looks[1:])
    return sorted({*old.grew_to, *ends})


def _file(study: Study) -> str | None:
    return str(study.file) if study.file else None


def _describe(study: Study, cells: str, grew_to: list[str]) -> Manifest:
    shared = ("title", "seed", "replicates", "widths", "depths", "ensemble_sizes", "definition_id")
    trials = study.trials
    return Manifest(
        format=FORMAT,
        text=study.text,
        study={"study": study.name}
        | {name: getattr(study, name) for name in shared}
        | {"kind": study.stored_kind, "looks": study.looks}
        | study.columns,
        methods=list(study.methods),
        architectures=[architecture.key for architecture in study.places],
        datasets=[
            replicate.spec.columns
            | {
                "dataset_id": replicate.dataset_id,
                "replicate": replicate.number,
                "train_size": replicate.sizes["train"],
                "seed": replicate.seed,
            }
            for replicate in study.datasets
        ],
        settings=[
            {"method": variant.method, "variant": variant.name, "key": key, "value": str(value)}
            for variant in study.variants
            for key, value in (variant.settings | dict.fromkeys(variant.tuned, TUNED)).items()
        ],
        cells=cells,
        defaults=dict(study.defaults),
        file=_file(study),
        images=study.image_ids,
        grew_to=grew_to,
        partial_state=study.partial_state,
        tuned_settings=study.tuned_settings,
        trial_fits=[cell.fit_id for cell in trials],
        trial_datasets=sorted({cell.replicate.dataset_id for cell in trials}),
        code=[
            {"method": variant.method, "variant": variant.name}
            | (asdict(variant.config) if variant.is_black_box else {"function": asdict(module)})
            for variant in study.variants
            if (module := variant.module or (variant.is_black_box and variant.config.function))
        ],
    )


def _cells(study: Study) -> pa.Table:
    def rows(method: str, architecture: Architecture) -> list[dict[str, Any]]:
        cells = study.cells(method, architecture)
        alike = {(id(cell.variant), id(cell.replicate.spec)): cell for cell in cells}
        parameters = {
            key: study.network(cell).parameters if architecture.width else None
            for key, cell in alike.items()
        }
        return [
            {
                "fit_id": cell.fit_id,
                "dataset_id": cell.replicate.dataset_id,
                "method": method,
                "variant": cell.variant.name,
                "architecture": architecture.key,
                "width": architecture.width or None,
                "depth": architecture.depth or None,
                "parameters": parameters[id(cell.variant), id(cell.replicate.spec)],
            }
            for cell in cells
        ]

    parts = [
        pa.Table.from_pylist(rows(method, architecture))
        for method in study.methods
        for architecture in study.architectures_of(method)
    ]
    if not parts:
        return pa.table({"fit_id": pa.array([], pa.string())})
    return pa.concat_tables(parts, promote_options="default")  # a width may be null throughout
