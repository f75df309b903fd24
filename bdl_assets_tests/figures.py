"""Sparing a whole run the figures that its test does not look at."""

from contextlib import contextmanager
from unittest.mock import patch

import matplotlib.style
from PIL import Image

from bdl_assets.reporting import render
from bdl_assets.reporting.canvas import STYLE
from bdl_assets.sweeps.kind import SWEEPS

_BLANK = Image.new("RGB", (1, 1)), b"%PDF"


@contextmanager
def unpainted_figures():
    """Our code builds each figure, but matplotlib is spared the layout and the painting.

    It suits a run whose data are of a shape that no other test gives to the figures.
    """

    def build(draw):
        with matplotlib.style.context(STYLE, after_reset=True):
            draw()
        return _BLANK

    with patch.object(render, "_images", build):
        yield


@contextmanager
def blank_figures(*names):
    """Figures are queried and stored as ever, but each image is one pixel.

    Each figure is also a step of Dagster's, so given any names, a sweep has only those figures.
    """
    figures = SWEEPS.figures

    def named(study):
        return [spec for spec in figures(study) if not names or spec.name in names]

    with (
        patch.object(render, "_images", return_value=_BLANK),
        patch.object(SWEEPS, "figures", named),
    ):
        yield
