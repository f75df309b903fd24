"""Turns a figure's spec into its images, its data and its lineage."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from importlib import import_module
from io import BytesIO

import duckdb
import matplotlib.style
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from bdl_assets.reporting.canvas import STYLE
from bdl_assets.reporting.figure import Drawn, FigureSpec, Source, Tables, csv_files
from bdl_assets.reporting.fonts import with_fallback_fonts
from bdl_assets.reporting.reader import Reader

DPI = 160
PREVIEW_PIXELS = 900  # at most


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


def draw(reader: Reader, spec: FigureSpec) -> Drawn:
    rendered = render(reader.connection, reader.study, spec)
    files = {"png": rendered.png, "pdf": rendered.pdf, "preview.png": rendered.preview}
    files |= {f"{query}.csv": text for query, text in rendered.csv.items()}
    return Drawn(reader.results_id, files, rendered.queries, rendered.fit_ids)


def render(connection: duckdb.DuckDBPyConnection, study: str, spec: FigureSpec) -> Rendered:
    module = import_module(spec.module)
    source = Source(connection, study, spec.name)
    fit_ids = module.read(source)

    image, pdf = _images(lambda: module.draw(source.data))
    return Rendered(_png(image), pdf, _preview(image), source.data, source.script, fit_ids)


def images(draw: Callable[[], Figure]) -> tuple[bytes, bytes]:
    """The figure as PNG and as PDF, in our style."""
    image, pdf = _images(draw)
    return _png(image), pdf


def warm_up(modules: Iterable[str]) -> None:
    """Loads the figures' modules, the fonts, both backends, and what draws axes."""
    for module in modules:
        import_module(module)

    def example() -> Figure:
        figure = Figure(figsize=(2, 2), layout="constrained")
        figure.subplots().semilogy([1, 10])
        return figure

    images(example)


def _images(draw: Callable[[], Figure]) -> tuple[Image.Image, bytes]:
    def saved() -> tuple[Image.Image, bytes]:
        # `savefig` would go through the whole figure once more for each file, to lay it out.
        figure, pdf = draw(), BytesIO()
        figure.set_dpi(DPI)
        canvas = FigureCanvasAgg(figure)
        canvas.draw()
        image = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
        figure.set_layout_engine(None)
        figure.savefig(pdf, format="pdf", dpi=DPI, metadata={"CreationDate": None})
        return image, pdf.getvalue()

    with matplotlib.style.context(STYLE, after_reset=True):
        return with_fallback_fonts(saved)


def _png(image: Image.Image) -> bytes:
    buffer = BytesIO()
    image.save(buffer, "png", dpi=(DPI, DPI), compress_level=2)
    return buffer.getvalue()


def _preview(image: Image.Image) -> bytes:
    # A whole factor takes a fraction of the time of any other.
    small, buffer = image.reduce(math.ceil(max(image.size) / PREVIEW_PIXELS)), BytesIO()
    small.quantize(method=Image.Quantize.FASTOCTREE).save(buffer, "png")
    return buffer.getvalue()
