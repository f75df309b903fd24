"""What a warehouse holds of each study, read from the shards and not from the database."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from bdl_assets.core.errors import InputError
from bdl_assets.store.failures import last_failure
from bdl_assets.store.fits import stored_fits
from bdl_assets.store.layout import Layout
from bdl_assets.store.manifest import Manifest
from bdl_assets.store.scores import stored_scores
from bdl_assets.store.shards import list_tables, read_table


@dataclass(frozen=True)
class StudyProgress:
    planned: int  # fits
    trained: int
    scored: int  # at every ensemble size
    complete: bool


def planned_fits(layout: Layout, manifest: Manifest) -> dict[tuple[str, str], set[str]]:
    """The ids of the fits that a study asks for, by method and architecture."""
    if not (path := manifest.cells_path(layout)).exists():
        raise InputError(f"{path} is missing. `bdl run {manifest.name}` writes it again.")
    planned = defaultdict(set)
    if manifest.methods:
        cells = read_table(path, ["method", "architecture", "fit_id"]).to_pydict()
        for method, architecture, fit_id in zip(*cells.values(), strict=True):
            planned[method, architecture].add(fit_id)
    return planned


def progress_of(layout: Layout, manifest: Manifest) -> StudyProgress:
    planned = trained = scored = 0
    for place, wanted in planned_fits(layout, manifest).items():
        fits, scores = wanted & stored_fits(layout, *place).keys(), stored_scores(layout, *place)
        planned, trained = planned + len(wanted), trained + len(fits)
        scored += sum(all((f, m) in scores for m in manifest.study["ensemble_sizes"]) for f in fits)
    attacked = all(list_tables(layout.image_attack(name)) for name in manifest.images)
    return StudyProgress(planned, trained, scored, scored == planned and attacked)


def state_of(layout: Layout, manifest: Manifest, progress: StudyProgress) -> str:
    """`failed`, `incomplete`, `complete`, its partial state, or `stale` if the report is old."""
    if last_failure(layout, manifest.name) is not None:
        return "failed"
    if not progress.complete:
        return "incomplete"
    report = layout.report(manifest.name)
    stale = report.exists() and manifest.definition_id.encode() not in report.read_bytes()
    if manifest.partial_state:  # between rounds, all that it asks for so far is scored
        return manifest.partial_state if report.exists() and not stale else "incomplete"
    return "stale" if stale else "complete"


def size_of(path: Path) -> int:
    """The bytes in a file or a folder, from which a run may be removing temporary files."""
    total = 0
    for file in (path, *path.rglob("*")):
        with suppress(FileNotFoundError):
            total += file.stat().st_size if file.is_file() else 0
    return total
