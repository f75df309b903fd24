"""Attacking a photograph once for each replicate, and judging whether the attacks succeed."""

from dataclasses import asdict
from threading import Event
from typing import Any

import pandas as pd
import pyarrow as pa

from bdl_assets.core.identity import generator
from bdl_assets.core.ownership import Ledger
from bdl_assets.experiments.image.photographs import read_photograph
from bdl_assets.experiments.image.study import ATTACK_VERSION, ImageStudy
from bdl_assets.experiments.image.threads import stoppable_pool
from bdl_assets.nets.cores import usable_cores
from bdl_assets.pipeline.stage import StageContext
from bdl_assets.reporting.finding import Finding, Unit, findings_frame
from bdl_assets.stats.bounds import alpha_per_look, majority_test
from bdl_assets.store.layout import Layout
from bdl_assets.store.shards import list_tables, parquet_bytes, read_table, write_shard

FINDING_VERSION = 2  # raise it when the finding would change
SUCCESS_PROBABILITY = 0.9  # an attack succeeds if its target class gets more than this
_SECONDS_PER_ATTACK = 15.0
_MOST_AT_ONCE = 8  # each attack holds the classifier's activations in memory
_ATTACKS = """
SELECT * EXCLUDE (original, attacked) FROM image_attacks WHERE study = $study ORDER BY replicate
"""


def seconds_left(study: ImageStudy, layout: Layout) -> float:
    return _SECONDS_PER_ATTACK * len(_missing_attacks(study, layout))


def check_attack(study: ImageStudy, layout: Layout) -> None:
    """Raises InputError for a missing extra, model, class or file, before anything is stored."""
    if _missing_attacks(study, layout):
        from bdl_assets.experiments.image.classifier import Classifier  # torch is slow to import

        read_photograph(study.image.file)
        classifier = Classifier.load(study.image.model)
        if study.image.target is not None:
            classifier.class_index(study.image.target)


def attack_images(context: StageContext[ImageStudy]) -> None:
    """Makes the attacks that are missing, saves their PNG files, and fills `image_attacks`."""
    study, layout = context.study, context.layout
    if missing := _missing_attacks(study, layout):
        _store_attacks(context, missing)
    rows = []
    for replicate, attack_id in enumerate(study.image_ids):
        shard = list_tables(layout.image_attack(attack_id))[0]
        rows.append(read_table(shard).to_pylist()[0] | {"replicate": replicate})
    _save_images(rows, Ledger(layout.report(study.name).parent))
    with context.results() as results:
        derived = results.derived("images", ATTACK_VERSION, "image_attacks")
        if not derived.is_stored():
            derived.write(pd.DataFrame(rows))


def store_finding(context: StageContext[ImageStudy]) -> None:
    with context.results() as results:
        derived = results.derived("optimality", FINDING_VERSION, "findings")
        if not derived.is_stored():
            alpha = alpha_per_look(len(context.study.looks))
            derived.write(findings_frame([_attack_succeeds(results.query(_ATTACKS), alpha)]))


def _missing_attacks(study: ImageStudy, layout: Layout) -> list[str]:
    return [each for each in study.image_ids if not list_tables(layout.image_attack(each))]


def _store_attacks(context: StageContext[ImageStudy], attack_ids: list[str]) -> None:
    from bdl_assets.experiments.image.attack import attack  # torch is slow to import
    from bdl_assets.experiments.image.classifier import Classifier, single_threaded_torch

    settings = context.study.image
    photograph, classifier = read_photograph(settings.file), Classifier.load(settings.model)
    stop, threads = Event(), min(usable_cores(), _MOST_AT_ONCE)

    def store(attack_id: str) -> None:
        result = attack(classifier, photograph, settings, generator(attack_id), stop)
        content = parquet_bytes(pa.Table.from_pylist([asdict(result)]))
        write_shard(context.layout.image_attack(attack_id), ".parquet", content)

    # Not `Runner.map`: its threads outlive Ctrl-C, and torch then aborts the process at exit.
    with single_threaded_torch(), stoppable_pool(threads, stop) as pool:
        for _ in pool.map(store, attack_ids):
            context.advance(_SECONDS_PER_ATTACK)


def _save_images(rows: list[dict[str, Any]], ledger: Ledger) -> None:
    files = {"images/original.png": rows[0]["original"]}
    files |= {f"images/attacked-{row['replicate']}.png": row["attacked"] for row in rows}
    ledger.write(files)
    ledger.remove(set(ledger.names("images/")) - set(files))


def _attack_succeeds(attacks: pd.DataFrame, alpha: float) -> Finding:
    """Do most attacks succeed (Hartmann and Richter, Example 3.1)?"""
    first, probabilities = attacks.iloc[0], attacks["target_probability"]
    successes = int((probabilities > SUCCESS_PROBABILITY).sum())
    statement = (
        f"The photograph is classed as “{first['original_class']}” with probability"
        f" {first['original_probability']:.3f}. Saved as 8-bit PNG, {successes} of {len(attacks)}"
        f" attacked copies get their target class with a probability above {SUCCESS_PROBABILITY},"
        f" and the least is {probabilities.min():.3f}. No pixel changes by more than"
        f" {attacks['largest_change'].max()}/255."
    )
    estimate = majority_test(successes, len(attacks), alpha)
    return Finding("image_attack_succeeds", statement, estimate, Unit.SHARE)
