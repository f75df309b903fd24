"""L1 on out-of-distribution points, as a surface (Harilal et al., Fig 3A)."""

from matplotlib.figure import Figure

from bdl_assets.reporting.figure import Source
from bdl_assets.reporting.figure import Tables
from bdl_assets.sweeps.figures import cells, surface


def read(source: Source) -> list[str]:
    fit_ids = cells.read_cells(source, "l1", "ood", surface.PREFERRED)
    cells.read_noise_floor(source, "l1", "ood")
    cells.read_grid(source)
    cells.read_chosen(source)
    return fit_ids


def draw(data: Tables) -> Figure:
    return surface.draw_surfaces(data, "L1")
