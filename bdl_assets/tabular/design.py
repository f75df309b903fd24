"""The study that `bdl fit` and the estimator run."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import tomlkit

from bdl_assets.models.table import Table
from bdl_assets.study.loader import StudyFile, check_document
from bdl_assets.tables.options import Reading, Roles
from bdl_assets.tabular.definition import ModelStudy
from bdl_assets.tabular.kind import MODELS


def search_study(
    table: Table,
    *,
    name: str,
    title: str,
    seed: int,
    data: dict[str, Any],
    budget: float = 1.0,
    watch: Path | None = None,
) -> ModelStudy:
    """`data` says where the table came from, in the keys of a [[data]] block."""
    document = {
        "name": name,
        "title": title,
        "seed": seed,
        "model": True,
        "budget": budget,
        **({"watch": str(watch.resolve())} if watch else {}),
        "data": [{"signal": "table", "target": table.target} | data],
    }
    checked = check_document(document, MODELS, name)
    text = tomlkit.dumps(document)  # the warehouse keeps it, to run the study again by name
    return MODELS.build(StudyFile(MODELS, document, checked, text, source=name, table=table))


def data_block(file: Path, reading: Reading, roles: Roles) -> dict[str, Any]:
    """The keys of a [[data]] block that reads the file in the same way."""
    return {"file": str(file)} | {
        key: list(value) if isinstance(value, tuple) else value
        for key, value in (asdict(roles) | asdict(reading)).items()
        if value not in (None, ())
    }
