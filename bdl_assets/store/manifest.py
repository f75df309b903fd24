"""The latest definition of each study that was run.

A manifest spells out the study's ids, so a later release publishes it without parsing it again.
"""

import json
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

import pyarrow as pa

from bdl_assets.data.spec import DataSpec
from bdl_assets.errors import InputError
from bdl_assets.nets.architecture import Architecture
from bdl_assets.store.files import FORMAT, write_atomically
from bdl_assets.store.layout import Layout
from bdl_assets.store.shards import parquet_bytes, write_shard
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

    @property
    def name(self) -> str:
        return self.study["study"]

    @property
    def definition_id(self) -> str:
        return self.study["definition_id"]


def register(layout: Layout, study: Study) -> None:
    path = layout.create().studies / study.name / "study.json"
    with layout.lock():
        old = _read(path) if path.exists() else None
        same = old and (old.definition_id, old.text) == (study.definition_id, study.text)
        same = same and old and old.study.get("kind") == study.kind
        if old and same and old.file == _file(study) and path.with_name(old.cells).exists():
            return
        cells = write_shard(path.parent, ".parquet", parquet_bytes(_cells(study)))
        write_atomically(path, json.dumps(asdict(_describe(study, cells.name))).encode())
        if old and old.cells != cells.name:
            path.with_name(old.cells).unlink(missing_ok=True)


def manifests(layout: Layout) -> list[Manifest]:
    return [_read(path) for path in sorted(layout.studies.glob("*/study.json"))]


def _read(path: Path) -> Manifest:
    try:
        stored = json.loads(path.read_bytes())
        return Manifest(**{f.name: stored[f.name] for f in fields(Manifest) if f.name in stored})
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} is damaged. Delete it, and run its study again.") from error


def _file(study: Study) -> str | None:
    return str(study.file) if study.file else None


def _describe(study: Study, cells: str) -> Manifest:
    shared = ("title", "seed", "replicates", "widths", "depths", "ensemble_sizes", "definition_id")
    return Manifest(
        format=FORMAT,
        text=study.text,
        study={"study": study.name}
        | {name: getattr(study, name) for name in shared}
        | {"kind": study.kind},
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
