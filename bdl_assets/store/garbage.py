"""Finding the files that no study's latest definition needs. Only our own names are matched."""

import shutil
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from bdl_assets.errors import InputError
from bdl_assets.identity import ID_LENGTH
from bdl_assets.store.activity import anyone_at_work
from bdl_assets.store.inventory import planned_fits, size_of
from bdl_assets.store.layout import Layout
from bdl_assets.store.manifest import Manifest, read_manifest
from bdl_assets.store.shards import read_table
from bdl_assets.store.verify import SET_ASIDE

_HEX = "[0-9a-f]"
_ID = _HEX * ID_LENGTH

Garbage = dict[Path, tuple[str, int]]  # what it is, and its bytes


def collect(layout: Layout, forget: Collection[str], *, delete: bool) -> Garbage:
    with layout.lock():
        if anyone_at_work(layout):
            raise InputError(f"A run is at work in {layout.root}. Try again when it has ended.")
        garbage = {path: (kind, size_of(path)) for kind, path in _unneeded(layout, forget)}
        for path in garbage if delete else ():
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)
            with suppress(OSError):  # unless it holds more
                path.parent.rmdir()
    return garbage


def _unneeded(layout: Layout, forget: Collection[str]) -> Iterator[tuple[str, Path]]:
    studies = _kept(layout, forget)
    for name in forget:
        for path in (layout.studies / name, layout.reports / name, layout.model(name)):
            yield from [("forgotten studies", path)] if path.exists() else []

    fits = {fit for s in studies for own in planned_fits(layout, s).values() for fit in own}
    weights = set()
    for kind in ("fits", "scores", "measurements"):
        for path in sorted(layout.shards.glob(f"{kind}/*/*/{_ID}.parquet")):
            rows = read_table(path, ["fit_id", "weights"] if kind == "fits" else ["fit_id"])
            if fits.isdisjoint(rows["fit_id"].to_pylist()):
                yield kind, path
            elif kind == "fits":
                weights.add(path.with_name(rows["weights"][0].as_py()))

    datasets = {layout.dataset(row["dataset_id"]) for s in studies for row in s.datasets}
    attacks = {layout.image_attack(name) for study in studies for name in study.images}
    for kind, pattern, needed in (
        ("fits", f"shards/fits/*/*/{_ID}.safetensors", weights),
        ("datasets", f"shards/datasets/{_ID}.safetensors", datasets),
        ("images", f"shards/images/{_ID}", attacks),
        ("damaged shards", f"shards/**/*{SET_ASIDE}", set()),
        ("left by a crash", f"**/.{_HEX * 32}.tmp*", set()),
        ("left by a crash", "cache/locks/*.work", set()),
    ):
        yield from ((kind, p) for p in sorted(layout.root.glob(pattern)) if p not in needed)


def _kept(layout: Layout, forget: Collection[str]) -> list[Manifest]:
    """A study whose needs cannot be read stops the collection."""
    folders = {path.name: path for path in layout.studies.glob("[a-z]*") if path.is_dir()}
    if unknown := sorted(set(forget) - set(folders)):
        known = ", ".join(sorted(folders)) or "none"
        raise InputError(f"The warehouse has no study named {unknown[0]!r}. It has: {known}.")
    paths = [folder / "study.json" for name, folder in folders.items() if name not in forget]
    for path in paths:
        if not path.exists():
            raise InputError(
                f"{path} is missing, so what that study needs is unknown. Run it again, or add"
                f" --forget {path.parent.name}."
            )
    return [read_manifest(path) for path in paths]
