"""The stored points of each replicate."""

from dataclasses import fields

import safetensors.numpy
from safetensors import SafetensorError

from bdl_assets.data.dataset import Dataset, Split
from bdl_assets.store.files import write_atomically
from bdl_assets.store.layout import Layout
from bdl_assets.store.shards import damaged, tensor_bytes


def write_dataset(layout: Layout, dataset_id: str, dataset: Dataset) -> None:
    arrays = {
        f"{split}.{name}": array
        for split, points in dataset.items()
        for name, array in vars(points).items()
    }
    write_atomically(layout.dataset(dataset_id), tensor_bytes(arrays))


def read_dataset(layout: Layout, dataset_id: str) -> Dataset:
    path = layout.dataset(dataset_id)
    try:
        arrays = safetensors.numpy.load(path.read_bytes())
    except SafetensorError as error:
        raise damaged(path) from error
    return {
        split: Split(*(arrays[f"{split}.{field.name}"] for field in fields(Split)))
        for split in sorted({name.split(".")[0] for name in arrays})
    }
