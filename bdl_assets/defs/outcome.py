"""What a run comes to, and a record of it that answers a rerun with nothing to do at once."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from bdl_assets.core.errors import InputError
from bdl_assets.core.files import write_atomically
from bdl_assets.core.identity import content_id
from bdl_assets.library import table_files
from bdl_assets.store.layout import FORMAT, Layout
from bdl_assets.store.manifest import manifest_of
from bdl_assets.store.publish import publish
from bdl_assets.study.definition import Study


@dataclass(frozen=True)
class StudyRun:
    study: str
    fits: int
    trained: int  # the fits that were not yet stored
    findings: list[str]
    report: Path
    answer: str = ""  # what the findings come to, in a few lines
    errors: Sequence[str] = ()  # why your own code left some fits untrained


def remember(run: StudyRun, study: Study, layout: Layout) -> None:
    """For a run that has left nothing to do. `study` is as it was before any round."""
    fields = asdict(run)
    record = {
        "format": FORMAT,
        "inputs": _inputs(study, layout),
        "history": _history(layout),
        "run": {name: fields[name] for name in ("fits", "findings", "answer")},
    }
    write_atomically(_path(layout, study), json.dumps(record).encode())


def remembered(study: Study, layout: Layout) -> StudyRun | None:
    """The last run's outcome, unless a file that it read or wrote has changed since."""
    try:
        record = json.loads(_path(layout, study).read_bytes())
        if record["format"] != FORMAT or record["inputs"] != _inputs(study, layout):
            return None
        run = StudyRun(study.name, trained=0, report=layout.report(study.name), **record["run"])
        publish(layout)  # the database may have been deleted, or lack another study
    except (OSError, ValueError, KeyError, TypeError, InputError):
        return None  # a whole run mends the fault, or names it
    if record["history"] is None or record["history"] != _history(layout):
        from bdl_assets.defs.status import is_shown_in_full  # Dagster is slow to import

        if not is_shown_in_full(study, layout):
            return None
        remember(run, study, layout)
    return run if (layout.reports / "index.html").exists() else None


def table_stamps(study: Study, layout: Layout) -> str:
    return content_id([*_stamps(table_files(manifest_of(layout, study.name)))])


def _path(layout: Layout, study: Study) -> Path:
    return layout.root / "cache" / "runs" / f"{study.name}.json"


def _inputs(study: Study, layout: Layout) -> str:
    stored = manifest_of(layout, study.name)
    places = [(method, key) for method in stored.methods for key in stored.architectures]
    paths = [
        layout.studies / study.name,
        layout.report(study.name).parent,
        layout.model(study.name),
        *(layout.dataset(row["dataset_id"]) for row in stored.datasets),
        *(
            of(*place)
            for place in places
            for of in (layout.fits, layout.scores, layout.measurements)
        ),
        *map(layout.image_attack, stored.images),
        *table_files(stored),
    ]
    asked = study.definition_id, study.text, str(study.file), [r.__name__ for r in study.rules]
    return content_id(_CODE, asked, [*_stamps(paths)])


def _history(layout: Layout) -> str | None:
    """None if Dagster's history may lie elsewhere, so that only Dagster can tell of a change."""
    home = layout.root / "dagster"
    files = [home / "history" / "runs.db", home / "history" / "runs" / "index.db"]
    if os.getenv("DAGSTER_HOME") or not all(file.exists() for file in files):
        return None
    logs = [file.with_suffix(".db-wal") for file in files]
    return content_id([*_stamps([home / "dagster.yaml", *files, *logs])])


def _stamps(paths: Iterable[Path]) -> Iterator[tuple[str, int, int, int]]:
    """Of each file, also within folders. The time of a change of status cannot be set back."""
    for path in paths:
        with suppress(FileNotFoundError):
            if not path.is_dir():
                status = path.stat()
                yield str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns
            elif path.name != "__pycache__":
                yield from _stamps(sorted(path.iterdir()))


# As it is on loading, since an upgrade during a run does not change the code that runs.
_CODE = content_id([*_stamps([Path(__file__).parents[1]])])
