"""Saving a model in a folder, and loading it. Nothing in the folder is pickled."""

import os
from functools import partial
from pathlib import Path

from bdl_assets.core.errors import InputError
from bdl_assets.core.files import is_plain_file, write_atomically
from bdl_assets.core.identity import ANY_ID
from bdl_assets.core.ownership import InTheWayError, Ledger, model_files
from bdl_assets.models.formats.files import (
    DESCRIPTION,
    FORMAT,
    arrays_name,
    from_files,
    parse_description,
    to_files,
)
from bdl_assets.models.model import Model

REPORT = "report.html"


def check_destination(folder: Path) -> None:
    """A model may go into a new or empty folder, or replace another or an unfinished one."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file, and was left as it is. A model needs a folder.")
    if nearest != folder or set(folder.iterdir()) <= set(model_files(folder)):
        return
    if parse_description(_read(folder, DESCRIPTION), str(folder)) is None:
        raise InputError(
            f"{folder} holds files and no model, and was left as it is. Choose a new or empty"
            " folder."
        )


def check_description(folder: Path) -> None:
    """Refuses if saving would replace a description that is not of a model of ours."""
    if os.path.lexists(path := folder / DESCRIPTION) and path not in model_files(folder):
        raise InTheWayError([path])


def save(model: Model, folder: Path) -> None:
    check_destination(folder)
    replace_model(model, folder)


def replace_model(model: Model, folder: Path) -> None:
    """Keeps whatever else the folder holds. A crash leaves the old model or the new one."""
    check_description(folder)
    files, ledger = to_files(model), Ledger(folder)
    old = parse_description(_read(folder, DESCRIPTION), str(folder))
    is_same = old == parse_description(files[DESCRIPTION], str(folder))
    # The report of an earlier format, or of a release that kept no ledger, holds training rows.
    if not (old and is_same and old["format"] == FORMAT and ledger.path.exists()):
        ledger.remove([REPORT])
    for name, content in files.items():  # the description is the last
        write_atomically(folder / name, content)
    outdated = model_files(folder)
    if old and (arrays := folder / arrays_name(old)).match(f"{ANY_ID}.safetensors"):
        outdated.append(arrays)  # even if they are damaged
    for path in filter(is_plain_file, outdated):
        if path.name not in files:
            path.unlink(missing_ok=True)


def load(folder: Path) -> Model:
    if not (folder / DESCRIPTION).is_file():
        raise InputError(f"{folder} is not a saved model: it has no {DESCRIPTION}.")
    return from_files(partial(_read, folder), str(folder))


def _read(folder: Path, name: str) -> bytes | None:
    try:
        return (folder / name).read_bytes()
    except (FileNotFoundError, IsADirectoryError):
        return None
