"""Attacking a photograph once for each replicate."""

from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pyarrow as pa

from bdl_assets.core.identity import generator
from bdl_assets.experiments.image.photographs import read_photograph
from bdl_assets.experiments.image.study import ATTACK_VERSION
from bdl_assets.nets.cores import usable_cores
from bdl_assets.pipeline.effort import IMAGE_SECONDS
from bdl_assets.pipeline.batches import Advance
from bdl_assets.pipeline.batches import ignore_progress
from bdl_assets.pipeline.results import Results
from bdl_assets.store.files import write_atomically
from bdl_assets.store.layout import Layout
from bdl_assets.store.shards import list_tables, parquet_bytes, read_table, write_shard
from bdl_assets.study.definition import Study

_AT_ONCE = 8  # each holds its own activations in memory


def unattacked(study: Study, layout: Layout) -> list[str]:
    return [name for name in study.image_ids if not list_tables(layout.image_attack(name))]


def check_image(study: Study, layout: Layout) -> None:
    """So that a missing extra, model, class or file is said before anything is stored."""
    if study.image and unattacked(study, layout):
        from bdl_assets.experiments.image.classifier import Classifier  # torch is slow to import

        read_photograph(study.image.file)
        classifier = Classifier.load(study.image.model)
        if study.image.target is not None:
            classifier.find(study.image.target)


def attack_images(results: Results, advance: Advance = ignore_progress) -> None:
    study, layout, settings = results.study, results.layout, results.study.image
    if settings and (todo := unattacked(study, layout)):
        from bdl_assets.experiments.image.attack import attack  # torch is slow to import
        from bdl_assets.experiments.image.classifier import Classifier, one_thread_each

        photograph, classifier = read_photograph(settings.file), Classifier.load(settings.model)

        def store(name: str) -> None:
            limits = settings.radius, settings.steps
            row = attack(classifier, photograph, settings.target, *limits, generator(name))
            content = parquet_bytes(pa.Table.from_pylist([row]))
            write_shard(layout.image_attack(name), ".parquet", content)

        # Not `Runner.map`: its threads outlive Ctrl-C, and torch then aborts the process at exit.
        with one_thread_each(), ThreadPoolExecutor(min(usable_cores(), _AT_ONCE)) as pool:
            for _ in pool.map(store, todo):
                advance(IMAGE_SECONDS)
    rows = [
        read_table(list_tables(layout.image_attack(name))[0]).to_pylist()[0] | {"replicate": number}
        for number, name in enumerate(study.image_ids)
    ]
    files = {"original.png": rows[0]["original"]}
    files |= {f"attacked-{row['replicate']}.png": row["attacked"] for row in rows}
    folder = layout.reports / study.name / "images"
    for outdated in {path.name for path in folder.glob("attacked-*.png")} - set(files):
        (folder / outdated).unlink(missing_ok=True)
    for file, content in files.items():
        write_atomically(folder / file, content)
    derived = results.derived("images", ATTACK_VERSION, "image_attacks")
    if not derived.is_stored():
        derived.write(pd.DataFrame(rows))
