"""Sparing a whole run the figures that its test does not look at."""

from contextlib import contextmanager
from unittest.mock import patch

from PIL import Image

from bdl_assets.reporting import render
from bdl_assets.sweeps.kind import SWEEPS


@contextmanager
def blank_figures(*names):
    """Figures are queried and stored as ever, but each image is one pixel.

    Each figure is also a step of Dagster's, so given any names, a sweep has only those figures.
    """
    figures = SWEEPS.figures

    def named(study):
        return [spec for spec in figures(study) if not names or spec.name in names]

    blank = Image.new("RGB", (1, 1)), b"%PDF"
    with (
        patch.object(render, "_images", return_value=blank),
        patch.object(SWEEPS, "figures", named),
    ):
        yield
