"""The latest definition of each study that was run.

A manifest spells out the study's ids, so a later release publishes it without parsing it again.
"""

import json
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

import pyarrow as pa

from bdl_assets.data.spec import DataSpec, Replicate
from bdl_assets.identity import content_id
from bdl_assets.nets.architecture import Architecture
from bdl_assets.store.files import FORMAT, write_atomically
from bdl_assets.store.layout import Layout, refuse_newer
from bdl_assets.store.shards import Damaged, parquet_bytes, write_shard
from bdl_assets.study.model import Study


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
    file: str | None = None  # the study file, as last run
    images: list[str] = field(default_factory=list)  # the ids of its attacks on a photograph

    @property
    def name(self) -> str:
        return self.study["study"]

    @property
    def definition_id(self) -> str:
        return self.study["definition_id"]

    @property
    def looks(self) -> list[int]:
        return self.study.get("looks", [self.study["replicates"]])

    def cells_path(self, layout: Layout) -> Path:
        return layout.studies / self.name / self.cells


def register(layout: Layout, study: Study) -> Study:
    """Returns the study with the replicates that have been added to it."""
    path = _path(layout.create(), study)
    with layout.lock():
        old = read_manifest(path) if path.exists() else None
        study = _with_added(study, old)
        same = old and (old.definition_id, old.text) == (study.definition_id, study.text)
        same = same and old and old.study.get("kind") == study.kind
        if old and same and old.file == _file(study) and old.cells_path(layout).exists():
            return study
        cells = write_shard(path.parent, ".parquet", parquet_bytes(_cells(study)))
        described = asdict(_describe(study, cells.name))
        write_atomically(path, json.dumps(described | {"checksum": content_id(described)}).encode())
        if old and old.cells != cells.name:
            old.cells_path(layout).unlink(missing_ok=True)
    return study


def as_stored(layout: Layout, study: Study) -> Study:
    """What `register` would return."""
    path = _path(layout, study)
    return _with_added(study, read_manifest(path)) if study.looks[1:] and path.exists() else study


def manifests(layout: Layout) -> list[Manifest]:
    return [read_manifest(path) for path in sorted(layout.studies.glob("*/study.json"))]


def read_manifest(path: Path) -> Manifest:
    try:
        stored = json.loads(path.read_bytes())
        checksum = stored.pop("checksum", None)  # format 1 may lack one
        manifest = Manifest(
            **{f.name: stored[f.name] for f in fields(Manifest) if f.name in stored}
        )
    except (ValueError, TypeError, AttributeError) as error:
        raise Damaged(path) from error
    if checksum and checksum != content_id(stored):
        raise Damaged(path)
    refuse_newer(path, manifest.format)
    return manifest


def _path(layout: Layout, study: Study) -> Path:
    return layout.studies / study.name / "study.json"


def _with_added(study: Study, old: Manifest | None) -> Study:
    if not (old and study.looks[1:]):
        return study
    stored = {row["dataset_id"] for row in old.datasets}
    return study.at_least(
        {
            spec.label: count
            for spec in study.data
            for count in study.looks  # ascending, so the largest that is stored wins
            if Replicate(spec, count - 1, study.seed).dataset_id in stored
        }
    )


def _file(study: Study) -> str | None:
    return str(study.file) if study.file else None


def _describe(study: Study, cells: str) -> Manifest:
    shared = ("title", "seed", "replicates", "widths", "depths", "ensemble_sizes", "definition_id")
    return Manifest(
        format=FORMAT,
        text=study.text,
        study={"study": study.name}
        | {name: getattr(study, name) for name in shared}
        | {"kind": study.kind, "looks": study.looks},
        methods=list(study.methods),
        architectures=[architecture.key for architecture in study.architectures],
        datasets=[
            {
                "dataset": replicate.spec.label,
                "dataset_id": replicate.dataset_id,
                "signal": replicate.spec.signal,
                "poly_order": replicate.spec.order,
                "replicate": replicate.number,
                "train_size": study.sizes[replicate]["train"],
                "seed": replicate.seed,
            }
            | _noise(replicate.spec)
            for replicate in study.datasets
        ],
        settings=[
            {"method": variant.method, "variant": variant.name, "key": key, "value": str(value)}
            for variant in study.variants
            for key, value in (asdict(variant.training) | asdict(variant.config)).items()
        ],
        cells=cells,
        file=_file(study),
        images=study.image_ids,
    )


def _noise(spec: DataSpec) -> dict[str, Any]:
    known = {"noise": spec.noise, "snr_db": spec.snr_db, "centred": spec.centre_noise}
    return known if spec.synthetic else {}


def _cells(study: Study) -> pa.Table:
    def rows(method: str, architecture: Architecture) -> list[dict[str, Any]]:
        return [
            {
                "fit_id": cell.fit_id,
                "dataset_id": cell.replicate.dataset_id,
                "method": method,
                "variant": cell.variant.name,
                "architecture": architecture.key,
                "width": architecture.width,
                "depth": architecture.depth,
                "parameters": study.network(cell).parameters,
            }
            for cell in study.cells(method, architecture)
        ]

    parts = [
        pa.Table.from_pylist(rows(method, architecture))
        for method in study.methods
        for architecture in study.architectures_of(method)
    ]
    return pa.concat_tables(parts) if parts else pa.table({"fit_id": pa.array([], pa.string())})
