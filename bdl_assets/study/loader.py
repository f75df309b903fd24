"""From a study file's text to a Study."""

import json
import math
import tomllib
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from bdl_assets.core.errors import InputError
from bdl_assets.experiments.designs import check_experiment
from bdl_assets.experiments.image.study import ImageAttack
from bdl_assets.inference import METHODS
from bdl_assets.inference.settings import Training
from bdl_assets.study.blocks import LISTS, data_specs
from bdl_assets.study.cells import Product, Variant
from bdl_assets.study.definition import Study
from bdl_assets.study.limits import check_study
from bdl_assets.study.messages import explain
from bdl_assets.study.schema import listed, schema_of
from bdl_assets.tables.table import Table
from bdl_assets.work.measuring import Attacks

MAX_FITS = 1_000_000
MAX_PARTITIONS = 25_000  # of one asset; Dagster's UI slows beyond
MAX_FILE_BYTES = 1_000_000


def toml_value(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def read_study(path: Path) -> Study:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path}: a study file has at most {MAX_FILE_BYTES:,} bytes.")
        return parse_study(path.read_text(encoding="utf-8-sig"), str(path), path.resolve())
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: this is not UTF-8 text. Save it as UTF-8.") from error


def parse_study(
    text: str, source: str = "study", path: Path | None = None, table: Table | None = None
) -> Study:
    try:
        document = tomllib.loads(text)
        file: Any = schema_of(document).model_validate(document)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{source}: this is not valid TOML: {error}.") from error
    except ValidationError as error:
        raise InputError(explain(source, error, document)) from error
    folder, image, sizes = path.parent if path else Path.cwd(), None, [1]
    if "experiment" in document:
        written, sizes = listed(document["experiment"]), [file.ensemble_size]
        parts = [
            _Part(block, own, f"{source}: experiment[{number}]", block.name or block.kind)
            for number, (block, own) in enumerate(zip(file.experiment, written, strict=True), 1)
        ]
    elif "image" in document:
        parts, image = [], ImageAttack.of(file.image, folder, source)
    else:
        parts, sizes = [_Part(file, document, source)], file.grid.ensemble_sizes
    cap = getattr(file, "max_replicates", None)
    _check_size(
        parts,
        "max_replicates" if (cap or 0) > file.replicates else "replicates",
        file,
        len({*sizes}),
        source,
    )
    study = Study(
        name=file.name,
        title=file.title,
        seed=file.seed,
        replicates=file.replicates,
        products=tuple(_product(part, folder, table, file.seed) for part in parts),
        ensemble_sizes=tuple(sorted({*sizes})),
        text=text,
        source=source,
        file=path,
        model=getattr(file, "model", False),
        image=image,
        max_replicates=cap,
    )
    check_study(study)
    return study


class _Part(NamedTuple):
    """A whole ordinary file, or one experiment."""

    checked: Any
    written: dict[str, Any]
    where: str
    name: str = ""


def _product(part: _Part, folder: Path, table: Table | None, seed: int) -> Product:
    block, sweeps = part.checked, _sweeps(part.checked, part.written)
    data = sorted({*data_specs(block.data, part.where, folder, table)}, key=lambda s: s.label)
    if data[0].classes and "noise_model" not in part.written.get("training", {}):
        for axes in sweeps.values():
            axes["training", "noise_model"] = ["categorical"], False
    whole = Product(
        tuple(data),
        tuple(sorted({*block.grid.widths})),
        tuple(sorted({*block.grid.depths})),
        tuple(v for method, axes in sweeps.items() for v in _variants(method, axes, part.name)),
    )
    if not part.name:
        return whole
    attacks = block.attacks and Attacks(
        **block.attacks.model_dump() | {"radii": tuple(sorted({*block.attacks.radii}))}
    )
    experiment = replace(whole, name=part.name, kind=block.kind, attacks=attacks)
    check_experiment(experiment, seed, part.where)
    return experiment


# (table, key) -> its values, and whether the file gave them as a list
_Axes = dict[tuple[str, str], tuple[list[Any], bool]]


def _sweeps(file: Any, document: dict[str, Any]) -> dict[str, _Axes]:
    def axes(table: str, settings: Any, written: dict[str, Any]) -> _Axes:
        return {
            (table, key): (list(dict.fromkeys(values)), isinstance(written.get(key), list))
            for key, values in settings
        }

    training = axes("training", file.training, document.get("training", {}))
    written = document.get("methods", {})
    return {
        method: training | axes("method", getattr(file.methods, method), written[method])
        for method in METHODS
        if method in written
    } or {"mc_dropout": training}


def _variants(method: str, axes: _Axes, experiment: str) -> Iterator[Variant]:
    for values in product(*(values for values, _ in axes.values())):
        chosen = dict(zip(axes, values, strict=True))
        name = ",".join(f"{key}={v}" for (table, key), v in chosen.items() if axes[table, key][1])
        training, config = (
            {key: value for (table, key), value in chosen.items() if table == wanted}
            for wanted in ("training", "method")
        )
        name = ":".join(filter(None, [experiment, name])) or "default"
        yield Variant(method, name, Training(**training), METHODS[method].Config(**config))


def _check_size(parts: list[_Part], key: str, file: Any, sizes: int, source: str) -> None:
    """Counted before anything is expanded, so that a huge study is refused at once."""

    def combinations(*lists: list[Any]) -> int:
        return math.prod(len({*values}) for values in lists)

    counts = [
        (
            sum(combinations(*(getattr(data, name) for name in LISTS)) for data in block.data),
            sum(
                combinations(*(v for v, _ in a.values())) for a in _sweeps(block, written).values()
            ),
            combinations(block.grid.widths, block.grid.depths),
        )
        for block, written, *_ in parts
    ]
    replicates = getattr(file, key)
    if (fits := replicates * sum(map(math.prod, counts))) > MAX_FITS:
        datasets, variants, architectures = max(counts, key=math.prod)
        raise InputError(
            f"{source}: {datasets:,} datasets × {variants:,} variants × {architectures:,}"
            f" architectures × {key} = {replicates:,}{', with the rest,' * (len(parts) > 1)}"
            f" make {fits:,} fits, and the limit is {MAX_FITS:,}. Thin the grid or split the study."
        )
    partitions = max(sum(count[0] for count in counts), sizes * sum(count[2] for count in counts))
    if partitions > MAX_PARTITIONS:
        raise InputError(
            f"{source}: data, or grid.widths × grid.depths × grid.ensemble_sizes, makes"
            f" {partitions:,} partitions, and the limit is {MAX_PARTITIONS:,}. Split the study."
        )
