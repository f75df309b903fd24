"""Reading photographs as 8-bit RGB, and converting pixels to and from PNG."""

from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from bdl_assets.core.arrays import Array
from bdl_assets.core.errors import InputError


def read_photograph(file: Path | None) -> Image.Image:
    """Reads the file and turns it upright.

    Without a file, it reads scikit-learn's sample (danielbuechele on Flickr, CC BY 2.0).
    """
    if file is None:
        from sklearn.datasets import load_sample_image  # slow to import

        return Image.fromarray(load_sample_image("china.jpg"))
    try:
        with Image.open(file) as opened:
            image = ImageOps.exif_transpose(opened)
            if image.mode in ("F", "I"):
                raise ValueError("its 32-bit values have no fixed white")
            if image.mode.startswith("I;16"):  # Pillow would clip these, not scale them
                image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
            white = Image.new("RGBA", image.size, "white")
            return Image.alpha_composite(white, image.convert("RGBA")).convert("RGB")
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"{file} is not a readable image ({error}). Save it as PNG.") from error


def as_png(pixels: Array) -> bytes:
    buffer = BytesIO()
    Image.fromarray(pixels).save(buffer, "png")
    return buffer.getvalue()


def from_png(content: bytes) -> Array:
    return np.array(Image.open(BytesIO(content)))
