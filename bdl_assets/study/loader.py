"""From a study file's text to a Study."""

import math
import tomllib
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from bdl_assets.errors import InputError
from bdl_assets.inference import METHODS
from bdl_assets.inference.settings import Training
from bdl_assets.study.blocks import data_specs
from bdl_assets.study.limits import check_methods, check_model
from bdl_assets.study.messages import explain
from bdl_assets.study.model import Study, Variant
from bdl_assets.study.schema import StudyFile
from bdl_assets.tables.table import Table

MAX_FITS = 1_000_000
MAX_PARTITIONS = 25_000  # of one asset; Dagster's UI slows beyond
MAX_FILE_BYTES = 1_000_000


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
        file: Any = StudyFile.model_validate(document)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{source}: this is not valid TOML: {error}.") from error
    except ValidationError as error:
        raise InputError(explain(source, error, document)) from error
    sweeps = _sweeps(file, document)
    _check_size(file, sweeps, source)
    specs = data_specs(file.data, source, path.parent if path else Path.cwd(), table)
    study = Study(
        name=file.name,
        title=file.title,
        seed=file.seed,
        replicates=file.replicates,
        data=tuple(sorted({*specs}, key=lambda spec: spec.label)),
        widths=tuple(sorted({*file.grid.widths})),
        depths=tuple(sorted({*file.grid.depths})),
        ensemble_sizes=tuple(sorted({*file.grid.ensemble_sizes})),
        variants=tuple(v for method, axes in sweeps.items() for v in _variants(method, axes)),
        text=text,
        source=source,
        file=path,
        model=file.model,
    )
    check_methods(study)
    check_model(study)
    return study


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


def _variants(method: str, axes: _Axes) -> Iterator[Variant]:
    for values in product(*(values for values, _ in axes.values())):
        chosen = dict(zip(axes, values, strict=True))
        name = ",".join(f"{key}={v}" for (table, key), v in chosen.items() if axes[table, key][1])
        training, config = (
            {key: value for (table, key), value in chosen.items() if table == wanted}
            for wanted in ("training", "method")
        )
        yield Variant(
            method, name or "default", Training(**training), METHODS[method].Config(**config)
        )


def _check_size(file: Any, sweeps: dict[str, _Axes], source: str) -> None:
    """Counted before anything is expanded, so that a huge study is refused at once."""

    def combinations(*lists: list[Any]) -> int:
        return math.prod(len({*values}) for values in lists)

    grid = file.grid
    datasets = sum(combinations(block.orders, block.noises, block.snr_db) for block in file.data)
    variants = sum(combinations(*(values for values, _ in a.values())) for a in sweeps.values())
    architectures = combinations(grid.widths, grid.depths)
    fits = datasets * variants * architectures * file.replicates
    if fits > MAX_FITS:
        raise InputError(
            f"{source}: {datasets:,} datasets × {variants:,} variants × {architectures:,}"
            f" architectures × replicates = {file.replicates:,} make {fits:,} fits, and the limit"
            f" is {MAX_FITS:,}. Thin the grid or split the study."
        )
    partitions = max(datasets, architectures * combinations(grid.ensemble_sizes))
    if partitions > MAX_PARTITIONS:
        raise InputError(
            f"{source}: data, or grid.widths × grid.depths × grid.ensemble_sizes, makes"
            f" {partitions:,} partitions, and the limit is {MAX_PARTITIONS:,}. Split the study."
        )
