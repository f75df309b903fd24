"""`run_study`, which does what `bdl run` does. Dagster is loaded only if there is work."""

import os
from collections.abc import Iterable
from pathlib import Path

from bdl_assets.defs.outcome import StudyRun, remembered
from bdl_assets.experiments.image.kind import with_image
from bdl_assets.library import find_study, stored_name
from bdl_assets.nets.choice import check_names
from bdl_assets.store.failures import recording_failure
from bdl_assets.store.layout import Layout
from bdl_assets.study.selection import select_datasets
from bdl_assets.sweeps.race import with_race
from bdl_assets.work.cluster import runner_for


def run_study(
    study: str | os.PathLike[str] = "quick",
    warehouse: str | os.PathLike[str] | None = None,
    *,
    engine: str = "auto",
    device: str = "auto",
    progress: bool = False,
    image: str | os.PathLike[str] | None = None,
    scheduler: str | None = None,
    datasets: str | Iterable[str] = (),
    race: bool = False,
) -> StudyRun:
    """Run a preset or a study file, as `bdl run` does. Stored work is not done again.

    `datasets` limits the training to those labels, as `--dataset` does. With `race`, an
    architecture that is out of contention gets no more replicates, and there are no verdicts.
    Wrong input raises a ValueError before any work.
    """
    layout = Layout.at(warehouse)
    # Its file, or its table, may have gone wrong since it was last run.
    with recording_failure(layout, stored_name(study, layout)):
        definition = find_study(study, layout)
    if image is not None:
        definition = with_image(definition, Path(image))
    selected = select_datasets(definition, [datasets] if isinstance(datasets, str) else datasets)
    if race:
        definition = with_race(definition, selected)
    check_names(engine, device)  # a misspelt option is no failure of the study
    with recording_failure(layout, definition.name):
        runner_for(engine, device, scheduler)
        if selected is None and (run := remembered(definition, layout)):
            return run
        from bdl_assets.defs.materialise import materialise_study
        from bdl_assets.defs.resources import Compute

        compute = Compute(engine=engine, device=device, scheduler=scheduler)
        return materialise_study(definition, layout, compute, progress, datasets=selected)
