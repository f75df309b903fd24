"""The versioned format of a model: `model.json` and the safetensors file that it names.

A model's folder holds these two files, and a pickled estimator holds their bytes.
"""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import safetensors.numpy
from safetensors import SafetensorError

from bdl_assets.core.errors import InputError
from bdl_assets.core.identity import content_id, digest
from bdl_assets.models.formats.migrations import from_format_1, from_format_2
from bdl_assets.models.formats.records import Arrays, restored, stored
from bdl_assets.models.model import Model

FORMAT = 3
DESCRIPTION = "model.json"
_KIND = "bdl-assets model"
_READERS: dict[int, Callable[[dict[str, Any], Arrays], Model]] = {
    1: from_format_1,
    2: from_format_2,
    FORMAT: lambda description, arrays: restored(description["model"], arrays),
}


def to_files(model: Model) -> dict[str, bytes]:
    """The contents of the two files by their names. The description is the last."""
    arrays: Arrays = {}
    record = stored(model, arrays)
    content = safetensors.numpy.save(arrays, {"format": str(FORMAT)})
    description = {"kind": _KIND, "format": FORMAT, "arrays": digest(content), "model": record}
    with_checksum = description | {"checksum": content_id(description)}
    return {
        arrays_name(description): content,
        DESCRIPTION: json.dumps(with_checksum, indent=1).encode(),
    }


def from_files(read: Callable[[str], bytes | None], where: str) -> Model:
    """`read` gives a file's content, or None if it is missing. `where` is for messages."""
    description = parse_description(read(DESCRIPTION), where)
    if description is None or description.pop("checksum", None) != content_id(description):
        raise _damaged(where, f"{DESCRIPTION} was changed or cut short")
    name = arrays_name(description)
    content = read(name) or b""
    try:
        arrays = safetensors.numpy.load(content)
    except SafetensorError as error:
        raise _damaged(where, f"{name} is missing or cut short") from error
    if digest(content) != description["arrays"]:
        raise _damaged(where, f"{name} was changed")
    return _READERS[description["format"]](description, arrays)


def parse_description(content: bytes | None, where: str) -> dict[str, Any] | None:
    """Returns None if the content does not describe a model, and refuses a newer format."""
    try:
        description = json.loads(content or b"")
    except ValueError:
        return None
    if not isinstance(description, dict) or description.get("kind") != _KIND:
        return None
    if isinstance(found := description.get("format"), int) and found > FORMAT:
        raise InputError(
            f"The model in {where} has format {found}, and this release reads up to"
            f" format {FORMAT}. Nothing was changed. Upgrade bdl-assets to open it."
        )
    return description


def arrays_name(description: Mapping[str, Any]) -> str:
    """Only the last part of the stored name counts, so that it cannot lead out of the folder."""
    return f"{Path(str(description.get('arrays'))).name}.safetensors"


def _damaged(where: str, cause: str) -> InputError:
    return InputError(
        f"The model in {where} is damaged: {cause}. Restore it, or fit anew into an empty folder."
    )
