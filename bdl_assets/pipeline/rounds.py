"""Running a study in rounds, each of which its rules choose from the stored results."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace

from bdl_assets.nets.architecture import Architecture
from bdl_assets.pipeline.batches import Advance, ignore_progress
from bdl_assets.pipeline.fit import fit_architectures, untrained
from bdl_assets.pipeline.score import score_ensembles, unscored
from bdl_assets.store.layout import Layout
from bdl_assets.store.registration import as_stored, register
from bdl_assets.study.definition import Selection, Study
from bdl_assets.work.runner import Runner


def next_round(study: Study, layout: Layout) -> Study:
    """The study with the cells that it wants now. It has no rules left, so these cells stay."""
    current = as_stored(layout, study)
    for rule in study.rules:
        current = rule(current, layout)
    return replace(current, rules=()) if study.rules else current


def train_rounds(
    study: Study,
    layout: Layout,
    runner: Runner,
    datasets: Selection = None,
    part: Mapping[str, Collection[Architecture]] | None = None,
    begin: Callable[[int, Study], Advance] = lambda number, study: ignore_progress,
) -> tuple[Study, int]:
    """Trains and scores until the rules want no more. Gives the last round, and the fits trained.

    `part` has the only architectures to train, by method. `begin` is told of each round.
    """
    part = part or {method: study.architectures_of(method) for method in study.methods}
    sizes = study.ensemble_sizes
    current, last, number, trained = next_round(study, layout), None, 0, 0
    while study.rules and current != last:
        number += 1
        advance = begin(number, current)
        register(layout, current)
        for method, architectures in part.items():
            # Only what lacks something, since both steps read and describe all that they are given.
            before = _lacking(current, method, architectures, layout, datasets)
            work = layout, runner, advance, datasets
            list(
                fit_architectures(current, method, before, *work, retry=number == 1, score_too=True)
            )
            trained += before.total() - _lacking(current, method, before, layout, datasets).total()
            wanted = {
                each: sizes
                for each in architectures
                if unscored(current, method, each, sizes, layout, datasets)
            }
            list(score_ensembles(current, method, wanted, *work))
        last, current = current, next_round(study, layout)
    return current, trained


def _lacking(
    study: Study,
    method: str,
    architectures: Collection[Architecture],
    layout: Layout,
    datasets: Selection,
) -> Counter[Architecture]:
    """How many untrained cells each architecture has, if it has any."""
    return Counter(
        cell.architecture
        for each in architectures
        for cell in untrained(study, method, each, layout, datasets)
    )
