"""Finding the files that no study's latest definition needs. Only our own names are matched."""

import shutil
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from bdl_assets.core.errors import InputError
from bdl_assets.core.identity import ANY_ID
from bdl_assets.store.activity import anyone_at_work
from bdl_assets.store.derived import derived_fit_ids
from bdl_assets.store.errors import stored_errors
from bdl_assets.store.inventory import planned_fits, size_of
from bdl_assets.store.layout import Layout
from bdl_assets.store.manifest import Manifest, manifest_of, study_names
from bdl_assets.store.shards import read_table
from bdl_assets.store.verify import set_aside_shards

_TEMPORARY = "." + "[0-9a-f]" * 32 + ".tmp*"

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
            if path.exists():
                yield "forgotten studies", path

    fits: set[str] = set()
    for study in studies:
        fits.update(*planned_fits(layout, study).values(), derived_fit_ids(layout, study.name))
    weights = set()
    for kind in ("fits", "scores", "measurements"):
        for path in sorted(layout.shards.glob(f"{kind}/*/*/{ANY_ID}.parquet")):
            rows = read_table(path, ["fit_id", "weights"] if kind == "fits" else ["fit_id"])
            if fits.isdisjoint(rows["fit_id"].to_pylist()):
                yield kind, path
            elif kind == "fits":
                weights.add(path.with_name(rows["weights"][0].as_py()))

    for path in sorted(layout.shards.glob("errors/*/w*-d*.json")):
        if fits.isdisjoint(stored_errors(layout, path.parent.name, path.stem)):
            yield "old errors", path

    datasets = {layout.dataset(row["dataset_id"]) for s in studies for row in s.datasets}
    attacks = {layout.image_attack(name) for study in studies for name in study.images}
    for kind, pattern, needed in (
        ("fits", f"shards/fits/*/*/{ANY_ID}.safetensors", weights),
        ("datasets", f"shards/datasets/{ANY_ID}.safetensors", datasets),
        ("images", f"shards/images/{ANY_ID}", attacks),
        ("left by a crash", f"**/{_TEMPORARY}", set()),
        ("left by a crash", "cache/locks/*.work", set()),
    ):
        yield from ((kind, p) for p in sorted(layout.root.glob(pattern)) if p not in needed)
    yield from (("damaged shards", path) for path in set_aside_shards(layout))


def _kept(layout: Layout, forget: Collection[str]) -> list[Manifest]:
    """The studies that stay. One whose needs cannot be read stops the collection."""
    names = study_names(layout)
    if unknown := sorted(set(forget) - set(names)):
        known = ", ".join(names) or "none"
        raise InputError(f"The warehouse has no study named {unknown[0]!r}. It has: {known}.")
    return [manifest_of(layout, name) for name in names if name not in forget]
