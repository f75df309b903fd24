"""The latest definition of each study that was run.

A manifest spells out the study's ids, so a later release publishes it without parsing it again.
"""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

import pyarrow as pa

from bdl_assets.data.spec import DataSpec, Replicate
from bdl_assets.errors import InputError
from bdl_assets.identity import content_id
from bdl_assets.nets.architecture import Architecture
from bdl_assets.store.files import FORMAT, write_atomically
from bdl_assets.store.layout import Layout, refuse_newer
from bdl_assets.store.shards import Damaged, parquet_bytes, read_rows, write_shard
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
    # The last dataset of each look that an earlier definition grew to, should an edit be undone.
    grew_to: list[str] = field(default_factory=list)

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
    path = _path(layout.create(), study.name)
    with layout.lock():
        old = read_manifest(path) if path.exists() else None
        study = as_stored(layout, study)
        same = old and (old.definition_id, old.text) == (study.definition_id, study.text)
        same = same and old and old.study.get("kind") == study.kind
        if old and same and old.file == _file(study) and old.cells_path(layout).exists():
            return study
        cells = write_shard(path.parent, ".parquet", parquet_bytes(_cells(study)))
        described = asdict(_describe(study, cells.name, _grew_to(old) if old else []))
        write_atomically(path, json.dumps(described | {"checksum": content_id(described)}).encode())
        if old and old.cells != cells.name:
            old.cells_path(layout).unlink(missing_ok=True)
    return study


def as_stored(layout: Layout, study: Study) -> Study:
    """With the replicates that have been added to it."""
    if not study.looks[1:]:
        return study
    if (path := _path(layout, study.name)).exists():
        old = read_manifest(path)
        reached = {*old.grew_to, *(row["dataset_id"] for row in old.datasets)}
    else:  # its list of cells outlives a manifest that was set aside
        reached = {name for (name,) in read_rows(path.parent, ["dataset_id"])}
    return study.at_least(
        {
            spec.label: count
            for spec in study.data
            for count in study.looks  # ascending, so the largest that was reached wins
            if Replicate(spec, count - 1, study.seed).dataset_id in reached
        }
    )


def study_names(layout: Layout) -> list[str]:
    return sorted(path.name for path in layout.studies.glob("[a-z]*") if path.is_dir())


def manifest_of(layout: Layout, name: str) -> Manifest:
    if not (path := _path(layout, name)).exists():
        raise InputError(
            f"{path} is missing, so that study is unknown. Run it from its file or by `bdl fit`"
            f" again, or give it up with `bdl gc --forget {name}`."
        )
    return read_manifest(path)


def manifests(layout: Layout) -> list[Manifest]:
    return [read_manifest(path) for path in sorted(layout.studies.glob("*/study.json"))]


def sound_manifests(layout: Layout) -> list[Manifest]:
    """For work that one damaged study must not stop."""
    found = []
    for name in study_names(layout):
        with suppress(InputError):
            found.append(manifest_of(layout, name))
    return found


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


def _path(layout: Layout, name: str) -> Path:
    return layout.studies / name / "study.json"


def _grew_to(old: Manifest) -> list[str]:
    ends = (row["dataset_id"] for row in old.datasets if row["replicate"] + 1 in old.looks[1:])
    return sorted({*old.grew_to, *ends})


def _file(study: Study) -> str | None:
    return str(study.file) if study.file else None


def _describe(study: Study, cells: str, grew_to: list[str]) -> Manifest:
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
        grew_to=grew_to,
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
