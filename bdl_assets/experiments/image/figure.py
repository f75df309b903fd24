"""A photograph, the change that an attack makes, and the result."""

import textwrap

from matplotlib.figure import Figure

from bdl_assets.experiments.image.photographs import from_png
from bdl_assets.reporting import canvas
from bdl_assets.reporting.figure import Source, Tables


def read(source: Source) -> list[str]:
    source.query("attacks", f"FROM image_attacks WHERE {source.in_study} ORDER BY replicate")
    return []


def draw(data: Tables) -> Figure:
    if data["attacks"].empty:
        return canvas.message("Nothing to draw yet: no attack has been made.")
    row = data["attacks"].iloc[0]
    original, attacked = (from_png(bytes(row[name])) for name in ("original", "attacked"))
    change = (attacked.astype(float) - original) / max(row["largest_change"], 1)
    before, after = (row[f"{name}_class"].split(",")[0] for name in ("original", "target"))
    panels = [
        (original, "A   Photograph", f"{before}: {row['original_probability']:.3f}"),
        ((change + 1) / 2, "B   Change", f"magnified; at most {row['largest_change']}/255"),
        (
            attacked,
            "C   Saved result",
            f"{after}: {row['target_probability']:.3f} (before, {row['target_before']:.1e})",
        ),
    ]
    figure = Figure(figsize=(5.4, 2.7), layout="constrained")
    for axes, (pixels, title, caption) in zip(figure.subplots(1, 3), panels, strict=True):
        axes.imshow(pixels)
        axes.set_title(title, loc="left", size=11)
        axes.set(xticks=[], yticks=[])
        axes.set_xlabel(textwrap.fill(caption, 19), size=11)  # to be legible on a phone
        axes.spines[:].set_visible(False)
    return figure
