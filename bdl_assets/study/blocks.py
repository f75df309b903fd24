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

_POLYNOMIAL_LISTS = ("orders", "noises", "snr_db")
_PROBES = np.linspace(-OOD_REACH, OOD_REACH, 4097)[:, None]


def data_specs(blocks: list[Any], source: str, folder: Path) -> Iterator[DataSpec]:
    for number, block in enumerate(blocks, start=1):
        where = f"{source}: data[{number}]" if len(blocks) > 1 else f"{source}: data"
        _check_lists(block, where)
        fixed = block.model_dump(exclude=set(_POLYNOMIAL_LISTS))
        if ":" in block.signal:
            try:
                fixed |= _own_signal(block.signal, folder)
            except InputError as error:
                raise InputError(f'{where}.signal = "{block.signal}": {error}.') from error
        for order, noise, snr_db in product({*block.orders}, {*block.noises}, {*block.snr_db}):
            yield DataSpec(order=order, noise=noise, snr_db=snr_db + 0.0, **fixed)  # no −0.0


def _check_lists(block: Any, where: str) -> None:
    if block.signal == "polynomial":
        for key in _POLYNOMIAL_LISTS:
            if key not in block.model_fields_set:
                raise InputError(f"{where}.{key} is required for a polynomial.")
    elif "orders" in block.model_fields_set:
        raise InputError(f"{where}.orders = {block.orders} is allowed only for a polynomial.")


def _own_signal(name: str, folder: Path) -> dict[str, Any]:
    """Known by its values, so that editing the function, or what it calls, makes new datasets."""
    signal = Signal.standardised(import_signal(name, folder))
    values = signal.function(_PROBES)
    if not np.array_equal(values, signal.function(_PROBES)):
        raise InputError("it gives different values for the same x; noise is added for you")
    return {"custom": signal, "fingerprint": digest((values.round(7) + 0.0).tobytes())}
