"""The stored points of each replicate. A file is named by its id, so its checksum lies inside."""

from dataclasses import fields

from safetensors import SafetensorError, safe_open

from bdl_assets.core.arrays import Array
from bdl_assets.core.files import write_atomically
from bdl_assets.core.identity import content_id, digest
from bdl_assets.data.dataset import Dataset, Split
from bdl_assets.store.layout import Layout
from bdl_assets.store.shards import STAMP, DamagedError, tensor_bytes


def write_dataset(layout: Layout, dataset_id: str, dataset: Dataset) -> None:
    arrays = {
        f"{split}.{name}": array
        for split, points in dataset.items()
        for name, array in vars(points).items()
    }
    write_atomically(layout.dataset(dataset_id), tensor_bytes(arrays, checksum=_checksum(arrays)))


def read_dataset(layout: Layout, dataset_id: str) -> Dataset:
    path = layout.dataset(dataset_id)
    try:
        with safe_open(path, "numpy") as file:
            stamp, names = file.metadata(), file.keys()
            arrays = {name: file.get_tensor(name) for name in names}
    except (SafetensorError, TypeError) as error:
        raise DamagedError(path) from error
    if stamp not in (STAMP, STAMP | {"checksum": _checksum(arrays)}):  # it is optional
        raise DamagedError(path)
    return {
        split: Split(*(arrays[f"{split}.{field.name}"] for field in fields(Split)))
        for split in sorted({name.split(".")[0] for name in arrays})
    }


def _checksum(arrays: dict[str, Array]) -> str:
    return content_id({k: (a.dtype.str, a.shape, digest(a.tobytes())) for k, a in arrays.items()})
