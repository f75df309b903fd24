"""Finding a fit by its id. Only the warehouse is read, so the study's own files may be gone."""

import os
from collections.abc import Mapping
from dataclasses import astuple
from typing import Any, get_type_hints

import numpy as np
from pydantic import TypeAdapter

from bdl_assets.core.errors import InputError
from bdl_assets.core.plugins import Plugin
from bdl_assets.data.digits import DigitsSpec
from bdl_assets.export.fit import LoadedFit
from bdl_assets.inference import ALL_METHODS
from bdl_assets.inference.black_box import BlackBoxConfig
from bdl_assets.inference.method import Fit
from bdl_assets.inference.settings import Training
from bdl_assets.nets.architecture import Architecture
from bdl_assets.nets.module import ModuleNetwork
from bdl_assets.store.datasets import read_dataset
from bdl_assets.store.fits import read_arrays, stored_fits
from bdl_assets.store.layout import Layout
from bdl_assets.store.manifest import Manifest, readable_manifests
from bdl_assets.store.shards import read_rows, read_table

_TUNED_FOR = ("dataset", "method", "variant", "width", "depth")


def load_fit(fit_id: str, warehouse: str | os.PathLike[str] | None = None) -> LoadedFit:
    """Load the fit with this `fit_id`, as the tables `fits` and `scores` give it.

    The folder is `warehouse`, else BDL_WAREHOUSE, else ./warehouse. A fit of your own method or
    network runs the warehouse's copy of that code.
    """
    layout = Layout.at(warehouse).require()
    manifest, cell = _planned(layout, str(fit_id).strip().lower())
    if manifest.kind == "model":
        raise InputError(
            f"The fit {fit_id} is part of a table's model. Load that with"
            f" load_model({str(layout.model(manifest.name))!r})."
        )
    method, place = cell["method"], cell["architecture"]
    if not (stored := stored_fits(layout, method, place).get(cell["fit_id"])):
        raise InputError(f"The fit {fit_id} is not trained. `bdl run {manifest.name}` does that.")
    if not layout.dataset(cell["dataset_id"]).exists():
        raise InputError(f"The data of {fit_id} is gone. `bdl run {manifest.name}` restores it.")
    data = read_dataset(layout, cell["dataset_id"])
    source = next(row for row in manifest.datasets if row["dataset_id"] == cell["dataset_id"])
    classes = DigitsSpec.classes if source["signal"] == DigitsSpec.signal else 0
    case = cell | {"dataset": source["dataset"]}
    tuned = {
        row["key"]: row["value"]
        for row in manifest.tuned_settings
        if all(row[name] == case[name] for name in _TUNED_FOR)
    }
    training, config, module = _model(manifest, method, cell["variant"], tuned)
    shape = Architecture.parse(place)
    network = training.network(shape.width, shape.depth, data["train"].x.shape[1], classes)
    if module:
        network = ModuleNetwork(*astuple(network), function=module)
    key = dict(read_rows(layout.fits(method, place), ["fit_id", "key"]))[cell["fit_id"]]
    keys, likelihood = np.array([key], np.uint64), training.likelihood(classes)
    return LoadedFit(
        **{name: cell[name] for name in ("fit_id", "method", "variant", "width", "depth")},
        dataset=source["dataset"],
        replicate=source["replicate"],
        status=stored.status,
        data=data,
        _fit=Fit(network, likelihood, config, keys, read_arrays([stored])),
        _size=manifest.study["ensemble_sizes"][-1],
    )


def _planned(layout: Layout, fit_id: str) -> tuple[Manifest, dict[str, Any]]:
    for manifest in readable_manifests(layout):
        if (path := manifest.cells_path(layout)).exists() and fit_id not in manifest.trial_fits:
            cells = read_table(path)
            if (place := cells["fit_id"].index(fit_id).as_py()) >= 0:
                return manifest, cells.slice(place, 1).to_pylist()[0]
    raise InputError(
        f"No study in {layout.root} has the fit {fit_id!r}. The table fits lists those that can"
        " be loaded."
    )


def _model(
    manifest: Manifest, method: str, variant: str, tuned: dict[str, Any]
) -> tuple[Training, Any, Plugin | None]:
    def own(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
        return [row for row in rows if (row["method"], row["variant"]) == (method, variant)]

    code = next(iter(own(manifest.code)), {})
    function = Plugin(**code["function"]) if code else None
    if function and "settings" in code:
        settings = tuple((dict(code["settings"]) | tuned).items())
        return Training(), BlackBoxConfig(function, settings, code["draws"]), None
    texts = {row["key"]: row["value"] for row in own(manifest.settings)} | tuned
    return _parsed(Training, texts), _parsed(ALL_METHODS[method].Config, texts), function


def _parsed(settings: Any, texts: Mapping[str, str]) -> Any:
    kinds = get_type_hints(settings)
    return settings(
        **{key: TypeAdapter(kinds[key]).validate_python(texts[key]) for key in kinds.keys() & texts}
    )
