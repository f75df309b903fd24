"""Saving a model in a folder, and loading it. Nothing in the folder is pickled."""

import re
from functools import partial
from pathlib import Path

from bdl_assets.core.errors import InputError
from bdl_assets.core.identity import ANY_ID, digest
from bdl_assets.store.files import write_atomically
from bdl_assets.tabular.model import Model
from bdl_assets.tabular.model_format import (
    DESCRIPTION,
    arrays_name,
    from_files,
    parse_description,
    to_files,
)

REPORT = "report.html"
_TEMPORARY = re.compile(r"\.[0-9a-f]{32}\.tmp")  # as `write_atomically` names them


def check_destination(folder: Path) -> None:
    """A model may go into a new or empty folder, or replace another or an unfinished one."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file, and was left as it is. A model needs a folder.")
    if nearest != folder or all(map(_is_leftover, folder.iterdir())):
        return
    if parse_description(_read(folder, DESCRIPTION), str(folder)) is None:
        raise InputError(
            f"{folder} holds files and no model, and was left as it is. Choose a new or empty"
            " folder."
        )


def save(model: Model, folder: Path) -> None:
    """The description is written last, so a crash leaves the old model or the new one."""
    check_destination(folder)
    files = to_files(model)
    old = parse_description(_read(folder, DESCRIPTION), str(folder))
    if old is None and folder.is_dir():
        for leftover in filter(_is_leftover, list(folder.iterdir())):
            leftover.unlink(missing_ok=True)
    for name, content in files.items():
        write_atomically(folder / name, content)
    if old and old != parse_description(files[DESCRIPTION], str(folder)):
        (folder / REPORT).unlink(missing_ok=True)  # it described the old model
        if arrays_name(old) not in files:
            (folder / arrays_name(old)).unlink(missing_ok=True)


def load(folder: Path) -> Model:
    if not (folder / DESCRIPTION).is_file():
        raise InputError(f"{folder} is not a saved model: it has no {DESCRIPTION}.")
    return from_files(partial(_read, folder), str(folder))


def _is_leftover(path: Path) -> bool:
    """Whether a killed save left this: a temporary file, or arrays named by their own digest."""
    if path.is_symlink() or not path.is_file():
        return False
    if _TEMPORARY.fullmatch(path.name):
        return True
    return path.match(f"{ANY_ID}.safetensors") and path.stem == digest(path.read_bytes())


def _read(folder: Path, name: str) -> bytes | None:
    try:
        return (folder / name).read_bytes()
    except (FileNotFoundError, IsADirectoryError):
        return None
