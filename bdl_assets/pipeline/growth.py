"""A rule for rounds, which adds replicates where noise still leaves a verdict open."""

from collections import Counter
from typing import Any

from bdl_assets.pipeline.kind import StudyKind
from bdl_assets.store.layout import Layout
from bdl_assets.store.manifest import Manifest, manifest_of
from bdl_assets.store.migrations import upgrade_tables
from bdl_assets.store.reader import attach
from bdl_assets.study.definition import Study

_JUDGED = """
FROM studies WHERE study = $study AND definition_id = $definition
  AND study NOT IN (SELECT study FROM missing)
  AND study IN (SELECT study FROM verdicts UNION SELECT study FROM findings)
"""


def at_next_look(study: Study, layout: Layout) -> Study:
    """The study at its next look; or as it is, if the current look has not been judged in full."""
    stored = manifest_of(layout, study.name)
    if stored.definition_id != study.definition_id:
        return study
    return study.with_min_replicates(_next_look(stored, study.kind, layout) or {})


def is_due(study: Manifest, kind: StudyKind[Any], layout: Layout) -> bool:
    return _next_look(study, kind, layout) != {}


def _next_look(study: Manifest, kind: StudyKind[Any], layout: Layout) -> dict[str, int] | None:
    """The replicates of each dataset that is to grow; None until the current look is judged."""
    if kind.open_datasets is None or study.partial_state:
        return {}
    if not layout.snapshot.exists():
        return None
    name, counts = {"study": study.name}, Counter(row["dataset"] for row in study.datasets)
    with upgrade_tables(attach(layout.snapshot)) as connection:
        if not connection.execute(_JUDGED, name | {"definition": study.definition_id}).fetchall():
            return None
        return {
            label: later[0]
            for (label,) in connection.execute(kind.open_datasets, name).fetchall()
            if (later := [n for n in study.looks if n > counts[label]])
        }
