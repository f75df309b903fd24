"""What the file takes and gives, and its metadata, which says so to whoever has only the file."""

import json
from dataclasses import dataclass
from typing import Any

from bdl_assets.models.model import Model
from bdl_assets.tables.columns import Column, DateColumn, NumberColumn

FORMAT = 1  # of the metadata, and of what the inputs and outputs mean
_GAP = " A gap is NaN."
_EPOCH = "Seconds since 1970-01-01 00:00"
_STRING = " A gap is the empty string, and not 'nan' or 'None'."
_USAGE = (
    "Each input has the shape [row, 1]. The metadata 'inputs' and 'outputs' are JSON, and describe"
    " each. A row with an infinite number gets NaN. So does one with an unknown level that is"
    " written as a time stamp, or as a number with an exponent or over 8 decimals."
)


@dataclass(frozen=True)
class FileInput:
    name: str
    column: Column

    @property
    def is_number(self) -> bool:
        return isinstance(self.column, NumberColumn)

    @property
    def kind(self) -> str:
        return "duration" if self._unit and self.column.kind == "number" else self.column.kind

    @property
    def _unit(self) -> str:
        return " in seconds" if getattr(self.column, "duration", False) else ""

    @property
    def clock(self) -> str:
        """That of a date: UTC, or the local one on which it is written."""
        assert isinstance(self.column, DateColumn)
        return "local" if self.column.zoned is False or len(self.column.offsets) > 1 else "UTC"

    @property
    def description(self) -> str:
        if self.kind == "date":
            if self.clock == "UTC":
                return f"{_EPOCH} UTC, which is Unix time. A date without a zone is in UTC.{_GAP}"
            return f"{_EPOCH} on the local clock: the date as written, without any zone.{_GAP}"
        return {
            "number": f"The number. True is 1 and false is 0.{_GAP}",
            "exposure": f"The exposure{self._unit}, 0 or more. A row without one gets NaN.",
            "duration": f"The duration in seconds.{_GAP}",
            "time": f"The time of day in seconds since midnight.{_GAP}",
            "category": "The level as it stands in the table, such as 'North', '12' or 'True'."
            f" It may be a new one.{_STRING}",
            "text": f"The text as it stands in the table.{_STRING}",
        }[self.kind]

    def record(self) -> dict[str, str]:
        return {
            "name": self.name,
            "column": self.column.name,
            "type": "float64" if self.is_number else "string",
            "kind": self.kind,
            **({"clock": self.clock} if self.kind == "date" else {}),
            "description": self.description,
        }


def file_outputs(model: Model, level: float) -> dict[str, str]:
    """Each one's name and description."""
    if model.task.classes:
        return {
            "class": f"The likeliest class of {model.target!r}, [row].",
            "probabilities": "[row, class], in the order of the metadata 'classes'.",
        }
    interval = f"end of an interval that holds {model.target!r} with probability {level:g}, [row]."
    return {
        "mean": f"The mean of {model.target!r}, [row].",
        "lower": f"The lower {interval}",
        "upper": f"The upper {interval}",
    }


def file_inputs(model: Model) -> list[FileInput]:
    """ONNX has one set of names, so a column that is named as an output gets an underscore."""
    outputs, inputs = file_outputs(model, 0.5), []
    taken = {*outputs, "", *(each.name for each in model.encoding.columns)}
    for column in model.encoding.columns:
        name = column.name
        if not name or name in outputs:
            while name in taken:
                name += "_"
        taken.add(name)
        inputs.append(FileInput(name, column))
    return inputs


def metadata(model: Model, level: float) -> dict[str, str]:
    described: dict[str, Any] = {
        "format": FORMAT,
        "inputs": [each.record() for each in file_inputs(model)],
        "outputs": file_outputs(model, level),
        **({"classes": model.task.classes} if model.task.classes else {"level": level}),
    }
    as_json = {key: json.dumps(value, ensure_ascii=False) for key, value in described.items()}
    return {"usage": _USAGE, "target": model.target} | as_json
