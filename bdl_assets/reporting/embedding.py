"""What a report holds of its figures' files, so that it stays small enough to send."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from pathlib import Path

BUDGET = 2_600_000  # bytes of files; in the page they take a third more


def embedded_files(images: Sequence[Path], downloads: Sequence[Path]) -> dict[Path, bytes]:
    """Every image, in 256 colours if room is short. Then the smallest downloads that fit."""
    sizes = {path: path.stat().st_size for path in (*images, *downloads)}
    read = _in_fewer_colours if sum(sizes.values()) > BUDGET else Path.read_bytes
    with ThreadPoolExecutor() as pool:
        files = dict(zip(images, pool.map(read, images), strict=True))
    room = BUDGET - sum(map(len, files.values()))
    for path in sorted(downloads, key=sizes.__getitem__):
        if (room := room - sizes[path]) >= 0:
            files[path] = path.read_bytes()
    return files


def _in_fewer_colours(path: Path) -> bytes:
    from PIL import Image

    buffer = BytesIO()
    with Image.open(path) as image:
        image.convert("RGB").quantize(method=Image.Quantize.FASTOCTREE).save(buffer, "png")
    return buffer.getvalue()
