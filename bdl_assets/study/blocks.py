"""From the [[data]] blocks of a study file to data specs."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from bdl_assets.core.errors import InputError
from bdl_assets.core.formatting import listed
from bdl_assets.core.identity import digest, generator
from bdl_assets.core.plugins import Plugin
from bdl_assets.data import digits
from bdl_assets.data.dataset import OOD_REACH
from bdl_assets.data.signals import OF_ANY_DIMENSION, Signal, checked_signal
from bdl_assets.data.spec import DataSpec
from bdl_assets.data.synthetic import SyntheticSpec
from bdl_assets.models.table import Table
from bdl_assets.study.defaults import Defaults
from bdl_assets.study.plugins import naming
from bdl_assets.study.schema import TABLE_KEYS
from bdl_assets.study.table import TableSpec, table_of_block

_POLYNOMIAL_LISTS = ("orders", "noises", "snr_db")
SWEPT_KEYS = (*_POLYNOMIAL_LISTS, "train_size", "dimensions", "random_labels")
_OWN = "a signal of your own"
_ONLY_FOR = {
    "orders": ("polynomial",),
    "dimensions": (*OF_ANY_DIMENSION, _OWN),
    "random_labels": ("digits",),
    "fresh_signal": ("polynomial", *OF_ANY_DIMENSION),
}
_REQUIRED = {"polynomial": _POLYNOMIAL_LISTS, "table": ("file", "target")}
_PROBES = np.linspace(-1 - OOD_REACH, 1 + OOD_REACH, 4097)[:, None]
_REACHES = {"beyond": OOD_REACH, "gap": 0.5}
_MAX_GAP = 1.9


def data_specs(
    blocks: list[Any], source: str, folder: Path, table: Table | None, defaults: Defaults
) -> Iterator[DataSpec]:
    """`table` is the one that a block names, if the caller has read it already."""
    if len({block.signal == "table" for block in blocks}) > 1:
        raise InputError(f"{source}: data mixes tables with synthetic signals. Make two studies.")
    if len({block.signal == "digits" for block in blocks}) > 1:
        raise InputError(f"{source}: data mixes digits with signals. Make two experiments.")
    for number, block in enumerate(blocks, start=1):
        where = f"{source}: data[{number}]" if len(blocks) > 1 else f"{source}: data"
        check_keys(block, where)
        if block.signal == "table":
            asked = {"weight": block.weight, "exposure": block.exposure}
            asked["task"] = block.task if block.task == "classification" else None
            if key := next((key for key, value in asked.items() if value is not None), None):
                raise InputError(f"{where}.{key} needs model = true, and no [grid].")
            suffix = str(number) if len(blocks) > 1 else ""
            yield TableSpec.of(table or table_of_block(block, where, folder), block.file, suffix)
            continue
        if block.signal == "digits":
            yield from _digits(block, where)
            continue
        fixed = block.model_dump(exclude={*SWEPT_KEYS, *TABLE_KEYS})
        fixed["ood_reach"] = block.ood_reach or _REACHES[block.ood]
        if block.fresh_signal is None:
            can_be_drawn = block.signal in _ONLY_FOR["fresh_signal"]
            fixed["fresh_signal"] = can_be_drawn and defaults.get("data.fresh_signal", False)
        own = {
            dimensions: _custom_signal(block, dimensions, folder, where)
            for dimensions in {*block.dimensions}
            if ":" in block.signal
        }
        for order, noise, snr_db, size, dimensions, _ in product(
            *({*getattr(block, key)} for key in SWEPT_KEYS)
        ):
            fixed |= {"train_size": size, "dimensions": dimensions} | own.get(dimensions, {})
            yield SyntheticSpec(order=order, noise=noise, snr_db=snr_db + 0.0, **fixed)  # no −0.0


def _digits(block: Any, where: str) -> Iterator[DataSpec]:
    held_out = {key for key in digits.SIZES if key != "train_size"} & block.model_fields_set
    for size, random_labels in product({*block.train_size}, {*block.random_labels}):
        sizes: dict[str, Any] = (
            digits.SIZES | block.model_dump(include=held_out) | {"train_size": size}
        )
        sizes["ood_size"] = min(sizes["ood_size"], sizes["test_size"])
        if (total := size + sizes["validation_size"] + sizes["test_size"]) > digits.IMAGES:
            raise InputError(
                f"{where}: train_size, validation_size and test_size add up to {total:,}, and"
                f" there are {digits.IMAGES:,} digits."
            )
        yield digits.DigitsSpec(random_labels=random_labels, **sizes)


def check_keys(block: Any, where: str) -> None:
    written, is_table = block.model_fields_set - {"signal"}, block.signal == "table"
    for key in sorted(written):
        if (key in TABLE_KEYS) != is_table:
            rule = "is not allowed for a table" if is_table else 'needs signal = "table"'
            raise InputError(f"{where}.{key} = {getattr(block, key)!r} {rule}.")
    for key in _REQUIRED.get(block.signal, ()):
        if key not in written:
            raise InputError(f"{where}.{key} is required for a {block.signal}.")
    for key, signals in _ONLY_FOR.items():
        if key in written and (_OWN if ":" in block.signal else block.signal) not in signals:
            allowed = listed("a polynomial" if each == "polynomial" else each for each in signals)
            raise InputError(
                f"{where}.{key} = {getattr(block, key)} is allowed only for {allowed}."
            )
    synthetic = written & {"noises", "snr_db", "centre_noise", "ood", "ood_reach"}
    if block.signal == "digits" and synthetic:
        raise InputError(f"{where}.{min(synthetic)} is not allowed for digits.")
    if block.ood == "gap" and (block.ood_reach or 0) > _MAX_GAP:
        raise InputError(
            f"{where}.ood_reach = {block.ood_reach} is the width of a gap in [-1, 1], so it can be"
            f" at most {_MAX_GAP}."
        )


def _custom_signal(block: Any, inputs: int, folder: Path, where: str) -> dict[str, Any]:
    """A signal is known by its values, so any edit that changes them makes new datasets."""
    probes, end = _PROBES, 1 + OOD_REACH
    if inputs > 1:
        probes = generator("probes").uniform(-end, end, (len(_PROBES), inputs))
    if block.ood == "beyond" and (block.ood_reach or 0) > OOD_REACH:
        probes = np.concatenate([probes, probes * (1 + block.ood_reach) / end])
    with naming(f'{where}.signal = "{block.signal}"'):
        plugin = Plugin.find(block.signal, folder, needs_source=False)
        function = checked_signal(plugin, takes_rows="dimensions" in block.model_fields_set)
        signal = Signal.standardised(function, inputs)
        values = signal.function(probes)
        if not np.array_equal(values, signal.function(probes)):
            raise InputError("it gives different values for the same x; noise is added for you")
    return {"custom": signal, "fingerprint": digest((values.round(7) + 0.0).tobytes())}
