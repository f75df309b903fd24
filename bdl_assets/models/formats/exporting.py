"""Writing a model as an ONNX file, if the extra for that is installed."""

from pathlib import Path

from bdl_assets.core.errors import InputError, needs_extra
from bdl_assets.core.files import write_output
from bdl_assets.models.model import Model


def write_onnx(model: Model, path: Path, level: float) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file, such as {path / 'model.onnx'}.")
    if not model.task.classes:
        model.support.check(level)
    try:
        from bdl_assets.models.formats.onnx.file import to_bytes
    except ModuleNotFoundError as error:
        raise InputError(f"An ONNX file {needs_extra('onnx')}") from error
    write_output(path, to_bytes(model, level))
