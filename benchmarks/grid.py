"""A preset's grid of shapes, and times over it from a sample of shapes."""

import math
import tomllib
from importlib.resources import files

import numpy as np
from scipy.interpolate import PchipInterpolator

from bdl_assets.nets.architecture import Network

METHOD = (
    "Widths timed at the grid's least and greatest depth are the sample. Times are interpolated "
    "linearly in depth, and then by a monotone cubic in log width and log time."
)


def preset_grid(name: str) -> tuple[list[int], list[int]]:
    """Widths and depths. The study loader would need pydantic, which a GPU worker lacks."""
    text = files("bdl_assets").joinpath(f"study/presets/{name}.toml").read_text(encoding="utf-8")
    grid = tomllib.loads(text)["grid"]
    return grid["widths"], grid["depths"]


def summed(micros: dict[Network, float], widths: list[int], depths: list[int]) -> float:
    """Over widths × depths, by `METHOD`. NaN unless the sample spans them."""
    totals, by_depth = {}, sorted(micros, key=lambda network: network.depth)
    for width in sorted({network.width for network in micros}):
        known = {network.depth: micros[network] for network in by_depth if network.width == width}
        if min(known) <= min(depths) and max(known) >= max(depths):
            totals[width] = np.interp(depths, list(known), list(known.values()))
    if len(totals) < 2 or min(totals) > min(widths) or max(totals) < max(widths):
        return math.nan
    curve = PchipInterpolator(np.log(list(totals)), np.log(list(totals.values())))
    return float(np.exp(curve(np.log(widths))).sum())
