"""From the [[data]] blocks of a study file to data specs."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from bdl_assets.data.custom import import_signal
from bdl_assets.data.dataset import OOD_REACH
from bdl_assets.data.signals import Signal
from bdl_assets.data.spec import DataSpec
from bdl_assets.errors import InputError
from bdl_assets.identity import digest
from bdl_assets.study.schema import TABLE_KEYS
from bdl_assets.study.table import TableSpec
from bdl_assets.tables.options import Reading, Roles
from bdl_assets.tables.table import Table, read_table

_POLYNOMIAL_LISTS = ("orders", "noises", "snr_db")
_REQUIRED = {"polynomial": _POLYNOMIAL_LISTS, "table": ("file", "target")}
_PROBES = np.linspace(-OOD_REACH, OOD_REACH, 4097)[:, None]


def data_specs(
    blocks: list[Any], source: str, folder: Path, table: Table | None
) -> Iterator[DataSpec]:
    """`table` is the one that a block names, if the caller has read it already."""
    if len({block.signal == "table" for block in blocks}) > 1:
        raise InputError(f"{source}: data mixes tables with synthetic signals. Make two studies.")
    for number, block in enumerate(blocks, start=1):
        where = f"{source}: data[{number}]" if len(blocks) > 1 else f"{source}: data"
        _check_keys(block, where)
        if block.signal == "table":
            own = table or _read(block, where, folder)
            yield TableSpec.of(own, block.file, str(number) * (len(blocks) > 1))
            continue
        fixed = block.model_dump(exclude={*_POLYNOMIAL_LISTS, *TABLE_KEYS})
        if ":" in block.signal:
            try:
                fixed |= _own_signal(block.signal, folder)
            except InputError as error:
                raise InputError(f'{where}.signal = "{block.signal}": {error}.') from error
        for order, noise, snr_db in product({*block.orders}, {*block.noises}, {*block.snr_db}):
            yield DataSpec(order=order, noise=noise, snr_db=snr_db + 0.0, **fixed)  # no −0.0


def _check_keys(block: Any, where: str) -> None:
    given, tabular = block.model_fields_set - {"signal"}, block.signal == "table"
    for key in sorted(given):
        if (key in TABLE_KEYS) != tabular:
            rule = "is not allowed for a table" if tabular else 'needs signal = "table"'
            raise InputError(f"{where}.{key} = {getattr(block, key)!r} {rule}.")
    for key in _REQUIRED.get(block.signal, ()):
        if key not in given:
            raise InputError(f"{where}.{key} is required for a {block.signal}.")
    if "orders" in given and block.signal != "polynomial":
        raise InputError(f"{where}.orders = {block.orders} is allowed only for a polynomial.")


def _read(block: Any, where: str, folder: Path) -> Table:
    reading = Reading(
        *(block.separator, block.decimal, block.encoding, block.skip, block.header),
        *(tuple(block.na), block.dates),
    )
    roles = Roles(block.target, tuple(block.drop), block.group, block.time, tuple(block.category))
    try:
        return read_table(folder / Path(block.file).expanduser(), reading, roles)
    except InputError as error:
        keys = " In a study file, each flag is a key of [[data]]." * ("--" in str(error))
        raise InputError(f"{where}.file: {error}{keys}") from error


def _own_signal(name: str, folder: Path) -> dict[str, Any]:
    """Known by its values, so that editing the function, or what it calls, makes new datasets."""
    signal = Signal.standardised(import_signal(name, folder))
    values = signal.function(_PROBES)
    if not np.array_equal(values, signal.function(_PROBES)):
        raise InputError("it gives different values for the same x; noise is added for you")
    return {"custom": signal, "fingerprint": digest((values.round(7) + 0.0).tobytes())}
