"""Turns a figure's spec into its images, its data and its lineage."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from io import BytesIO

import duckdb
import matplotlib.style
from matplotlib.figure import Figure
from PIL import Image

from bdl_assets.reporting.canvas import STYLE
from bdl_assets.reporting.figure import FigureSpec, Source, Tables, csv_files
from bdl_assets.reporting.fonts import with_fallback_fonts

DPI = 160
PREVIEW_PIXELS = 800


@dataclass(frozen=True)
class Rendered:
    png: bytes
    pdf: bytes
    preview: bytes  # a small PNG
    data: Tables  # by query name
    queries: str  # the SQL that gave `data`, in the same order
    fit_ids: list[str]

    @property
    def csv(self) -> dict[str, bytes]:
        return csv_files(self.data)


def render(connection: duckdb.DuckDBPyConnection, study: str, spec: FigureSpec) -> Rendered:
    module = import_module(spec.module)
    source = Source(connection, study, spec.name)
    fit_ids = module.read(source)

    png, pdf = images(lambda: module.draw(source.data))
    return Rendered(png, pdf, _preview(png), source.data, source.script, fit_ids)


def images(draw: Callable[[], Figure]) -> tuple[bytes, bytes]:
    """The figure as PNG and as PDF, in our style."""

    def saved() -> tuple[bytes, bytes]:
        figure = draw()
        png = _save(figure, "png")
        figure.set_layout_engine("none")  # the layout is the slow part, and is done
        return png, _save(figure, "pdf", CreationDate=None)

    with matplotlib.style.context(STYLE, after_reset=True):
        return with_fallback_fonts(saved)


def _save(figure: Figure, kind: str, **metadata: None) -> bytes:
    buffer = BytesIO()
    figure.savefig(buffer, format=kind, dpi=DPI, metadata=metadata)
    return buffer.getvalue()


def _preview(png: bytes) -> bytes:
    image = Image.open(BytesIO(png)).convert("RGB")
    image.thumbnail((PREVIEW_PIXELS, PREVIEW_PIXELS))
    buffer = BytesIO()
    image.quantize(method=Image.Quantize.FASTOCTREE).save(buffer, "png")
    return buffer.getvalue()
