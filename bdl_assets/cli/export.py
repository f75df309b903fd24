"""`bdl export`: a saved model as one file that runs without this package."""

from pathlib import Path

import click

from bdl_assets.cli.tables import PATH
from bdl_assets.core.errors import InputError


@click.command()
@click.argument("model_folder", metavar="DIR", type=PATH)
@click.option("--onnx", "file", type=PATH, required=True, metavar="FILE", help="A .onnx file.")
@click.option(
    "--level", type=float, default=0.9, show_default=True, help="The interval's coverage."
)
@click.option("--warehouse", hidden=True, expose_value=False)  # all commands take it
def export(model_folder: Path, file: Path, level: float) -> None:
    """Write a model as one file that ONNX Runtime runs alone."""
    from bdl_assets.models.formats import folder
    from bdl_assets.models.formats.exporting import write_onnx
    from bdl_assets.models.formats.onnx.interface import file_inputs

    if file.suffix.lower() != ".onnx":  # a slip would replace a table, or the model itself
        raise InputError(f"--onnx {file} must end in .onnx.")
    model = folder.load(model_folder)
    write_onnx(model, file, level)
    click.echo(f"Wrote {file}. Its inputs are each [row, 1]:")
    for each in file_inputs(model):
        click.echo(f"  {each.name!r}, {each.record()['type']}: {each.description}")
