"""A model on disk: `model.json` and the safetensors file that it names. Nothing is pickled."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from bdl_assets.core.errors import InputError
from bdl_assets.core.identity import content_id, digest
from bdl_assets.nets.architecture import Network
from bdl_assets.store.files import write_atomically
from bdl_assets.tables.columns import Column
from bdl_assets.tables.encoding import Encoding
from bdl_assets.tabular.calibration import Calibration
from bdl_assets.tabular.model import Model

FORMAT = 1
REPORT = "report.html"
_MARK, _DESCRIPTION = "bdl-assets model", "model.json"
_PLAIN_FIELDS = ("target", "offered", "decimal", "na", "y_mean", "y_std")


def check_destination(folder: Path) -> None:
    """A model may go into a new or empty folder, or replace another."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file, and was left as it is. A model needs a folder.")
    if nearest == folder and any(folder.iterdir()) and _described(folder) is None:
        raise InputError(
            f"{folder} holds files and no model, and was left as it is. Choose a new or empty"
            " folder."
        )


def save(model: Model, folder: Path) -> None:
    """The description goes last, so a crash leaves the old model or the new one."""
    check_destination(folder)
    old, encoding, calibration = _described(folder), model.encoding, vars(model.calibration).copy()
    arrays = {"weights": model.weights, "scores": calibration.pop("scores")}
    arrays |= {name: getattr(encoding, name) for name in ("mean", "std", "whitening")}
    contiguous = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    content = safetensors.numpy.save(contiguous, {"format": str(FORMAT)})
    description = {
        "kind": _MARK,
        "format": FORMAT,
        "arrays": digest(content),
        **{name: getattr(model, name) for name in _PLAIN_FIELDS},
        "network": asdict(model.network),
        "calibration": calibration,
        "radius": encoding.radius,
        "columns": [asdict(column) for column in encoding.columns],
    }
    write_atomically(_arrays(folder, description), content)
    checked = description | {"checksum": content_id(description)}
    write_atomically(folder / _DESCRIPTION, json.dumps(checked, indent=1).encode())
    if old and old.get("arrays") != description["arrays"]:
        _arrays(folder, old).unlink(missing_ok=True)
    if old and old.get("checksum") != checked["checksum"]:
        (folder / REPORT).unlink(missing_ok=True)  # it spoke of the old model


def load(folder: Path) -> Model:
    if not (folder / _DESCRIPTION).is_file():
        raise InputError(f"{folder} is not a saved model: it has no {_DESCRIPTION}.")
    said = _described(folder)
    if said is None or said.pop("checksum", None) != content_id(said):
        raise _damaged(folder, f"{_DESCRIPTION} was changed or cut short")
    path = _arrays(folder, said)
    try:
        content = path.read_bytes()
        arrays = safetensors.numpy.load(content)
    except (FileNotFoundError, SafetensorError) as error:
        raise _damaged(folder, f"{path.name} is missing or cut short") from error
    if digest(content) != said["arrays"]:
        raise _damaged(folder, f"{path.name} was changed")
    columns = tuple(
        Column(**column | {key: tuple(column[key]) for key in ("categories", "cycles")})
        for column in said["columns"]
    )
    return Model(
        said["target"],
        tuple(said["offered"]),
        Encoding(columns, arrays["mean"], arrays["std"], arrays["whitening"], said["radius"]),
        said["decimal"],
        tuple(said["na"]),
        Network(**said["network"]),
        arrays["weights"],
        said["y_mean"],
        said["y_std"],
        Calibration(**said["calibration"], scores=arrays["scores"]),
    )


def _described(folder: Path) -> dict[str, Any] | None:
    try:
        said = json.loads((folder / _DESCRIPTION).read_bytes())
    except (FileNotFoundError, IsADirectoryError, ValueError):
        return None
    if not isinstance(said, dict) or said.get("kind") != _MARK:
        return None
    if isinstance(said.get("format"), int) and said["format"] > FORMAT:
        raise InputError(
            f"The model in {folder} has format {said['format']}, and this release reads up to"
            f" format {FORMAT}. Nothing was changed. Upgrade bdl-assets to open it."
        )
    return said


def _arrays(folder: Path, description: dict[str, Any]) -> Path:
    return folder / f"{Path(str(description.get('arrays'))).name}.safetensors"


def _damaged(folder: Path, cause: str) -> InputError:
    return InputError(
        f"The model in {folder} is damaged: {cause}. Restore it, or fit anew into an empty folder."
    )
