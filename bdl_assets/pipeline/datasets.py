"""Drawing and storing a study's datasets."""

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache

import numpy as np

from bdl_assets.data.dataset import Dataset
from bdl_assets.data.spec import Replicate
from bdl_assets.pipeline.partitions import Partition, datasets_id
from bdl_assets.store.datasets import read_dataset, write_dataset
from bdl_assets.store.layout import Layout
from bdl_assets.study.definition import Study

_SMALL_BYTES = 100_000

Points = Callable[[Replicate], Dataset]
"""Gives a replicate's points: those that are stored, or fresh ones."""


def dataset_of(layout: Layout, replicate: Replicate) -> Dataset:
    """The stored points, which are drawn first if need be."""
    if not (path := layout.dataset(replicate.dataset_id)).exists():
        write_dataset(layout, replicate.dataset_id, replicate.draw())
    if (stat := path.stat()).st_size > _SMALL_BYTES:
        return read_dataset(layout, replicate.dataset_id)
    return _cached_dataset(layout, replicate.dataset_id, stat.st_mtime_ns)


@lru_cache(maxsize=1024)
def _cached_dataset(layout: Layout, dataset_id: str, written: int) -> Dataset:
    """Cached because every architecture needs the same points, and one process sends them all."""
    return read_dataset(layout, dataset_id)


def replicates_by_label(study: Study) -> dict[str, list[Replicate]]:
    groups: dict[str, list[Replicate]] = {}
    for replicate in study.datasets:
        groups.setdefault(replicate.spec.label, []).append(replicate)
    return groups


def make_datasets(study: Study, labels: Iterable[str], layout: Layout) -> Iterator[Partition]:
    groups = replicates_by_label(study)
    for label in labels:
        replicates = groups[label]
        trains = (dataset_of(layout, replicate)["train"] for replicate in replicates)
        powers = [(t.signal.var(), (t.y - t.signal).var()) for t in trains if t.has_signal]
        metadata: dict[str, float] = {
            "replicates": len(replicates),
            "dagster/row_count": len(replicates) * sum(replicates[0].spec.sizes.values()),
        }
        if powers:
            signal, noise = np.mean(powers, axis=0)
            metadata["realised_snr_db"] = round(float(10 * np.log10(signal / noise)), 2)
        yield Partition((label,), datasets_id(replicates), metadata)
