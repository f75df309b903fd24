"""Expanding the lists of a study file into a factorial design."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, product
from typing import Any, NamedTuple

from bdl_assets.core.errors import InputError
from bdl_assets.core.plugins import Plugin
from bdl_assets.data.spec import DataSpec
from bdl_assets.data.synthetic import SyntheticSpec
from bdl_assets.inference import ALL_METHODS, DEFAULT_METHOD, METHODS
from bdl_assets.inference.settings import Training
from bdl_assets.nets.architecture import NO_ARCHITECTURE
from bdl_assets.study.blocks import SWEPT_KEYS, data_specs
from bdl_assets.study.cells import Design, Variant
from bdl_assets.study.defaults import Defaults
from bdl_assets.study.loader import StudyFile
from bdl_assets.study.plugins import own_method_axes, own_network, own_variants
from bdl_assets.study.schema import default_section

MAX_FITS = 1_000_000
MAX_PARTITIONS = 25_000  # of one asset; Dagster's UI slows beyond


@dataclass(frozen=True)
class DesignBlock:
    """The part of a study file that has [[data]], [grid], [training] and [methods]."""

    checked: Any
    written: dict[str, Any]
    where: str  # for messages
    prefix: str = ""  # of its variants' names


class _Axis(NamedTuple):
    section: str  # "training" or "method"
    key: str
    values: list[Any]
    swept: bool  # whether the file gave a list, which puts the setting in the variant's name


class _Counts(NamedTuple):
    datasets: int
    variants: int
    architectures: int


def single_grid(file: StudyFile) -> dict[str, Any]:
    """The `designs` and `ensemble_sizes` of a study whose whole file is one grid.

    Each method with a grid of its own makes a further design, as do those without an architecture.
    """
    block = DesignBlock(file.checked, file.document, file.source)
    sizes = _ascending(file.checked.grid.ensemble_sizes)
    check_size(file, [block], len(sizes))
    design = expand(file, block)
    variants = *design.variants, *own_variants(file, draws=sizes[-1])
    if design.data[0].classes:
        raise InputError(f'{file.source}: signal = "digits" is allowed only in an [[experiment]].')
    own_grids = list(_own_grids(file, design))
    apart = {each.variants[0].method for each in own_grids}
    on_grid = tuple(v for v in variants if v.has_architecture and v.method not in apart)
    if apart and not on_grid:
        raise InputError(f"{file.source}: no method is left on the whole [grid]. Make it smaller.")
    designs = [replace(design, variants=on_grid), *own_grids]
    if others := tuple(each for each in variants if not each.has_architecture):
        designs.append(
            Design(design.data, (NO_ARCHITECTURE.width,), (NO_ARCHITECTURE.depth,), others)
        )
    return {"designs": tuple(designs), "ensemble_sizes": sizes}


def _own_grids(file: StudyFile, whole: Design) -> Iterator[Design]:
    """A design for each method that is trained on only a part of the study's grid."""
    for method in METHODS:
        if not (grid := getattr(getattr(file.checked.methods, method, None), "grid", None)):
            continue
        for axis, values in grid:
            if outside := sorted(set(values) - set(getattr(whole, axis))):
                raise InputError(
                    f"{file.source}: methods.{method}.grid.{axis} has {outside[0]}, which"
                    f" grid.{axis} lacks. A method's grid is a part of the study's."
                )
        variants = tuple(each for each in whole.variants if each.method == method)
        part = Design(whole.data, _ascending(grid.widths), _ascending(grid.depths), variants)
        if part.architectures != whole.architectures:
            yield part


def expand(file: StudyFile, block: DesignBlock) -> Design:
    specs = set(data_specs(block.checked.data, block.where, file.folder, file.table, file.defaults))
    data = tuple(sorted((_told_apart(spec, specs) for spec in specs), key=lambda spec: spec.label))
    defaults = dict(file.defaults)
    if data[0].classes:
        defaults["training.noise_model"] = "categorical"
    by_method = _axes_by_method(block, defaults)
    named = (axis.values for axes in by_method.values() for axis in axes if axis.key == "network")
    networks = {name: own_network(file, name) for name in dict.fromkeys(chain(*named))}
    variants = (
        variant
        for method, axes in by_method.items()
        for variant in _variants(method, axes, block.prefix, networks)
    )
    grid = block.checked.grid
    return Design(data, _ascending(grid.widths), _ascending(grid.depths), tuple(variants))


def _told_apart(spec: DataSpec, others: set[DataSpec]) -> DataSpec:
    """`fresh_signal` shows in a label only where it must, so turning it on keeps partition keys."""
    if isinstance(spec, SyntheticSpec) and spec.fresh_signal:
        return replace(spec, has_fixed_twin=replace(spec, fresh_signal=False) in others)
    return spec


def check_size(file: StudyFile, blocks: Sequence[DesignBlock], ensemble_sizes: int) -> None:
    """Counts before anything is expanded, so that a huge study is refused at once."""
    counts = [_count(block) for block in blocks]
    key, replicates = "replicates", file.checked.replicates
    if file.max_replicates and file.max_replicates > replicates:
        key, replicates = "max_replicates", file.max_replicates
    if (fits := replicates * sum(map(math.prod, counts))) > MAX_FITS:
        largest = max(counts, key=math.prod)
        others = ", with the rest," if len(blocks) > 1 else ""
        raise InputError(
            f"{file.source}: {largest.datasets:,} datasets × {largest.variants:,} variants ×"
            f" {largest.architectures:,} architectures × {key} = {replicates:,}{others} make"
            f" {fits:,} fits, and the limit is {MAX_FITS:,}. Thin the grid or split the study."
        )
    partitions = max(
        sum(count.datasets for count in counts),
        sum(count.architectures for count in counts) * ensemble_sizes,
    )
    if partitions > MAX_PARTITIONS:
        raise InputError(
            f"{file.source}: data, or grid.widths × grid.depths × grid.ensemble_sizes, makes"
            f" {partitions:,} partitions, and the limit is {MAX_PARTITIONS:,}. Split the study."
        )


def _count(block: DesignBlock) -> _Counts:
    def combinations(lists: Iterable[list[Any]]) -> int:
        return math.prod(len(set(values)) for values in lists)

    checked, by_method = block.checked, _axes_by_method(block, {}).values()
    return _Counts(
        sum(combinations(getattr(data, key) for key in SWEPT_KEYS) for data in checked.data),
        sum(combinations(axis.values for axis in axes) for axes in by_method)
        + sum(
            math.prod(map(len, axes.values())) for axes in own_method_axes(block.written).values()
        ),
        combinations([checked.grid.widths, checked.grid.depths]),
    )


def _axes_by_method(block: DesignBlock, defaults: Defaults) -> dict[str, list[_Axis]]:
    """`defaults`, by dotted key, go before those of the schema."""

    def axes(section: str, table: str, checked: Any, written: dict[str, Any]) -> dict[str, _Axis]:
        by_key = {}
        for key, values in checked:
            if key not in written and f"{table}.{key}" in defaults:
                by_key[key] = _Axis(section, key, [defaults[f"{table}.{key}"]], swept=False)
            elif key not in ("training", "grid"):
                swept = isinstance(written.get(key), list)
                by_key[key] = _Axis(section, key, list(dict.fromkeys(values)), swept)
        return by_key

    shared = axes("training", "training", block.checked.training, block.written.get("training", {}))

    def of_method(method: str, written: dict[str, Any]) -> list[_Axis]:
        checked = getattr(block.checked.methods, method, None) or default_section(method)
        settings = axes("method", f"methods.{method}", checked, written).values()
        if method not in METHODS:  # a baseline is not trained
            return list(settings)
        overrides = written.get("training", {})
        own = axes("training", "training", checked.training, overrides)
        training = shared | {key: own[key] for key in overrides}
        return [*training.values(), *settings]

    methods = block.written.get("methods") or {DEFAULT_METHOD: {}}
    return {name: of_method(name, methods[name]) for name in ALL_METHODS if name in methods}


def _variants(
    method: str,
    axes: list[_Axis],
    prefix: str,
    networks: dict[str, Plugin | None],
) -> Iterator[Variant]:
    for values in product(*(axis.values for axis in axes)):
        chosen = list(zip(axes, values, strict=True))
        swept = ",".join(f"{axis.key}={value}" for axis, value in chosen if axis.swept)
        training = {axis.key: value for axis, value in chosen if axis.section == "training"}
        config = {axis.key: value for axis, value in chosen if axis.section == "method"}
        module = networks.get(training.pop("network", ""))
        yield Variant(
            method,
            ":".join(filter(None, [prefix, swept])) or "default",
            Training(**training),
            ALL_METHODS[method].Config(**config),
            module,
        )


def _ascending(values: Iterable[int]) -> tuple[int, ...]:
    return tuple(sorted(set(values)))
