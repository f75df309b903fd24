from io import BytesIO

import numpy as np
from PIL import Image

from bdl_assets.reporting import embedding


def test_what_fits_is_held_as_it_is_and_otherwise_the_largest_downloads_give_way(
    tmp_path, monkeypatch
):
    image, small, large = (tmp_path / name for name in ("a.png", "a.pdf", "a.csv"))
    Image.fromarray(np.random.default_rng(0).integers(256, size=(80, 90, 3), dtype="u1")).save(
        image
    )
    small.write_bytes(b"x" * 100)
    large.write_bytes(b"x" * 20_000)
    files = image, large, small
    assert embedding.embedded_files(files[:1], files[1:]) == {f: f.read_bytes() for f in files}
    monkeypatch.setattr(embedding, "BUDGET", 15_000)
    held = embedding.embedded_files(files[:1], files[1:])
    assert held.keys() == {image, small} and sum(map(len, held.values())) <= 15_000
    assert Image.open(BytesIO(held[image])).size == (90, 80)
