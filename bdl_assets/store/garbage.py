"""Finding the files that no study's latest definition needs. Only what we wrote is listed."""

import shutil
from collections.abc import Collection, Iterator
from pathlib import Path

from bdl_assets.core.errors import InputError
from bdl_assets.core.files import ANY_TEMPORARY, is_plain_file, remove_empty_folders
from bdl_assets.core.identity import ANY_ID
from bdl_assets.core.ownership import Ledger, model_files
from bdl_assets.store.activity import anyone_at_work, work_locks
from bdl_assets.store.derived import derived_files, derived_fit_ids, derived_folder
from bdl_assets.store.errors import stored_errors
from bdl_assets.store.failures import failure_path
from bdl_assets.store.inventory import planned_fits, size_of
from bdl_assets.store.layout import Layout
from bdl_assets.store.manifest import Manifest, manifest_of, manifest_path, study_names
from bdl_assets.store.shards import is_stamped, list_tables, read_table
from bdl_assets.store.verify import set_aside_shards

Garbage = dict[Path, tuple[str, int]]  # what it is, and its bytes


def collect(layout: Layout, forget: Collection[str], *, delete: bool) -> Garbage:
    with layout.lock():
        if anyone_at_work(layout):
            raise InputError(f"A run is at work in {layout.root}. Try again when it has ended.")
        garbage = {path: (kind, size_of(path)) for kind, path in _unneeded(layout, forget)}
        for path in garbage if delete else ():
            if path.is_dir():  # a temporary one
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)
            remove_empty_folders(path.parent, layout.root)
    return garbage


def _unneeded(layout: Layout, forget: Collection[str]) -> Iterator[tuple[str, Path]]:
    studies = _kept(layout, forget)
    for name in forget:
        yield from (("forgotten studies", path) for path in _files_of(layout, name))

    fits: set[str] = set()
    for study in studies:
        fits.update(*planned_fits(layout, study).values(), derived_fit_ids(layout, study.name))
        fits.update(study.trial_fits)
    weights = set()
    for kind in ("fits", "scores", "measurements"):
        for path in sorted(layout.shards.glob(f"{kind}/*/*/{ANY_ID}.parquet")):
            rows = read_table(path, ["fit_id", "weights"] if kind == "fits" else ["fit_id"])
            if fits.isdisjoint(rows["fit_id"].to_pylist()):
                yield kind, path
            elif kind == "fits":
                weights.add(path.with_name(rows["weights"][0].as_py()))

    for path in sorted(layout.shards.glob("errors/*/w*-d*.json")):
        errors = stored_errors(layout, path.parent.name, path.stem)
        if errors and fits.isdisjoint(errors):
            yield "old errors", path

    datasets = {layout.dataset(row["dataset_id"]) for s in studies for row in s.datasets}
    datasets |= {layout.dataset(id_) for study in studies for id_ in study.trial_datasets}
    attacks = {p for s in studies for i in s.images for p in list_tables(layout.image_attack(i))}
    for kind, pattern, needed in (
        ("fits", f"fits/*/*/{ANY_ID}.safetensors", weights),
        ("datasets", f"datasets/{ANY_ID}.safetensors", datasets),
        ("images", f"images/{ANY_ID}/{ANY_ID}.parquet", attacks),
    ):
        unneeded = sorted(set(layout.shards.glob(pattern)) - needed)
        yield from ((kind, path) for path in unneeded if is_stamped(path))
    yield from (("left by a crash", path) for path in (*_temporary(layout), *work_locks(layout)))
    yield from (("damaged shards", path) for path in set_aside_shards(layout))


def _files_of(layout: Layout, study: str) -> Iterator[Path]:
    """The study's definition comes last, so that a collection that is cut short can be repeated."""
    yield from Ledger(layout.report(study).parent).paths()
    yield from model_files(layout.model(study))
    for folder in sorted(derived_folder(layout, study).glob(ANY_ID)):
        yield from derived_files(folder)
    records = failure_path(layout, study), manifest_path(layout, study)
    yield from filter(is_plain_file, (*list_tables(layout.studies / study), *records))


def _temporary(layout: Layout) -> list[Path]:
    """What was being written, in the folders that we write to. DuckDB adds the two suffixes."""
    places = ("", "dagster/", "cache/**/", "shards/**/", "reports/**/", "models/*/")
    patterns = [place + ANY_TEMPORARY for place in places]
    patterns += [f"cache/{ANY_TEMPORARY}.{suffix}" for suffix in ("spill", "wal")]
    return sorted(p for each in patterns for p in layout.root.glob(each) if not p.is_symlink())


def _kept(layout: Layout, forget: Collection[str]) -> list[Manifest]:
    """The studies that stay. One whose needs cannot be read stops the collection."""
    names = study_names(layout)
    if unknown := sorted(set(forget) - set(names)):
        known = ", ".join(names) or "none"
        raise InputError(f"The warehouse has no study named {unknown[0]!r}. It has: {known}.")
    return [manifest_of(layout, name) for name in names if name not in forget]
