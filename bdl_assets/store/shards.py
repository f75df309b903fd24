"""Parquet and safetensors files. A shard is named by the hash of its bytes, its checksum."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from bdl_assets.core.arrays import Array
from bdl_assets.core.errors import InputError
from bdl_assets.core.files import is_plain_file, write_atomically
from bdl_assets.core.identity import ANY_ID, digest
from bdl_assets.store.layout import FORMAT

STAMP = {"bdl_format": str(FORMAT)}


class DamagedError(InputError):
    def __init__(self, path: Path) -> None:
        super().__init__(
            f"{path} is damaged. `bdl verify` sets it aside, and the next run computes it again."
        )


def parquet_bytes(table: pa.Table, **metadata: str) -> bytes:
    sink = pa.BufferOutputStream()
    stamped = table.replace_schema_metadata(STAMP | metadata)
    pq.write_table(stamped, sink, compression="zstd", write_page_checksum=True)
    return sink.getvalue().to_pybytes()


def labels(texts: Sequence[str], positions: Array) -> pa.DictionaryArray:
    """A long column of few texts, in which each text is held only once."""
    encoded = pa.array(texts, pa.string()).dictionary_encode()
    return encoded.take(positions)


def tensor_bytes(arrays: dict[str, Array], **metadata: str) -> bytes:
    # safetensors writes an array's buffer as it lies, whatever its strides.
    ordered = {name: array.astype(array.dtype, "C", copy=False) for name, array in arrays.items()}
    return safetensors.numpy.save(ordered, STAMP | metadata)


def write_shard(folder: Path, suffix: str, content: bytes) -> Path:
    path = folder / f"{digest(content)}{suffix}"
    write_atomically(path, content)
    return path


def read_shard(path: Path) -> bytes:
    content = path.read_bytes()
    if digest(content) != path.stem:
        raise DamagedError(path)
    return content


def is_stamped(path: Path) -> bool:
    """Whether this is a Parquet or safetensors file that carries our stamp."""
    if not is_plain_file(path):
        return False
    try:
        if path.suffix == ".parquet":
            return b"bdl_format" in (pq.read_schema(path).metadata or {})
        with safe_open(path, "numpy") as file:
            return "bdl_format" in (file.metadata() or {})
    except (OSError, pa.ArrowException, SafetensorError):
        return False


def list_tables(folder: Path) -> list[Path]:
    return sorted(folder.glob(f"{ANY_ID}.parquet"))


def read_table(
    path: Path, columns: list[str] | None = None, *, as_labels: Sequence[str] = ()
) -> pa.Table:
    file = pq.ParquetFile(pa.BufferReader(read_shard(path)), read_dictionary=as_labels or None)
    return file.read(columns, use_threads=False)


def read_rows(folder: Path, columns: list[str]) -> Iterator[tuple]:
    for path in list_tables(folder):
        yield from zip(*read_table(path, columns).to_pydict().values(), strict=True)
