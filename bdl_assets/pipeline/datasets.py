"""Drawing and storing a study's datasets."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from bdl_assets.data.dataset import Dataset
from bdl_assets.data.spec import Replicate
from bdl_assets.pipeline.partitions import Partition, datasets_id
from bdl_assets.store.datasets import read_dataset, write_dataset
from bdl_assets.store.layout import Layout
from bdl_assets.study.definition import Study

_KEPT_BYTES = 2**28
_WRITES_AT_ONCE = 4

Points = Callable[[Replicate], Dataset]
"""Gives a replicate's points: those that are stored, or fresh ones."""


def dataset_of(layout: Layout, replicate: Replicate) -> Dataset:
    """The stored points, which are drawn first if need be."""
    if not layout.dataset(replicate.dataset_id).exists():
        write_dataset(layout, replicate.dataset_id, replicate.draw())
    return read_dataset(layout, replicate.dataset_id)


def kept_points(layout: Layout) -> Points:
    """`dataset_of`, keeping the first that it reads. Every architecture needs the same points."""
    kept: dict[str, Dataset] = {}
    room = _KEPT_BYTES

    def points(replicate: Replicate) -> Dataset:
        nonlocal room
        if (dataset := kept.get(replicate.dataset_id)) is None:
            dataset = dataset_of(layout, replicate)
            room -= sum(
                array.nbytes for split in dataset.values() for array in vars(split).values()
            )
            if room >= 0:
                kept[replicate.dataset_id] = dataset
        return dataset

    return points


def replicates_by_label(study: Study) -> dict[str, list[Replicate]]:
    groups: dict[str, list[Replicate]] = {}
    for replicate in study.datasets:
        groups.setdefault(replicate.spec.label, []).append(replicate)
    return groups


def _powers(layout: Layout, replicates: list[Replicate]) -> list[tuple[float, float]]:
    """The variances of signal and noise in the training rows. Missing datasets are drawn."""
    powers, writes = [], deque[Future[None]]()
    with ThreadPoolExecutor(_WRITES_AT_ONCE) as writer:  # each waits for the disk
        for replicate in replicates:
            if layout.dataset(replicate.dataset_id).exists():
                dataset = read_dataset(layout, replicate.dataset_id)
            else:
                dataset = replicate.draw()
                writes.append(writer.submit(write_dataset, layout, replicate.dataset_id, dataset))
            if len(writes) > _WRITES_AT_ONCE:
                writes.popleft().result()
            if (train := dataset["train"]).has_signal:
                powers.append((train.signal.var(), (train.y - train.signal).var()))
    for write in writes:
        write.result()
    return powers


def make_datasets(study: Study, labels: Iterable[str], layout: Layout) -> Iterator[Partition]:
    groups = replicates_by_label(study)
    for label in labels:
        replicates = groups[label]
        powers = _powers(layout, replicates)
        metadata: dict[str, float] = {
            "replicates": len(replicates),
            "dagster/row_count": len(replicates) * sum(replicates[0].spec.sizes.values()),
        }
        if powers:
            signal, noise = np.mean(powers, axis=0)
            metadata["realised_snr_db"] = round(float(10 * np.log10(signal / noise)), 2)
        yield Partition((label,), datasets_id(replicates), metadata)
