"""From a study file to a Study, by way of the kind that recognises it."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from pydantic import BaseModel, ValidationError

from bdl_assets.core.errors import InputError
from bdl_assets.models.table import Table
from bdl_assets.study.defaults import DEFAULTS, Defaults
from bdl_assets.study.definition import Study
from bdl_assets.study.messages import explain

MAX_FILE_BYTES = 1_000_000
_MAX_DEPTH = 20
_KEY_PART = r"""[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+"""
_LONG_KEY = re.compile(rf"(?:\.{_KEY_PART}){{200}}")


class FileKind(Protocol):
    """What a kind of study supplies so that its study files can be read."""

    @property
    def schema(self) -> type[BaseModel]:
        """What its study files may say."""

    def recognises(self, document: Mapping[str, Any]) -> bool:
        """Whether a study file is meant to be of this kind, before it is checked."""

    def build(self, file: "StudyFile") -> Study:
        """The study that a checked file describes."""


@dataclass(frozen=True)
class StudyFile:
    """A study file that has passed its kind's schema."""

    kind: FileKind
    document: dict[str, Any]  # as it was written
    checked: Any  # an instance of the schema, with the defaults filled in
    text: str
    source: str  # where it came from, for messages
    path: Path | None = None
    table: Table | None = None  # the table that it names, if the caller has read that already
    defaults: Defaults = field(default_factory=lambda: DEFAULTS)  # they go before the schema's

    @property
    def folder(self) -> Path:
        """Where the paths in it start from."""
        return self.path.parent if self.path else Path.cwd()

    @property
    def max_replicates(self) -> int | None:
        return self.document.get("max_replicates")

    @property
    def study_fields(self) -> dict[str, Any]:
        """The fields of a Study that every kind fills in the same way."""
        return {
            "kind": self.kind,
            "name": self.checked.name,
            "title": self.checked.title,
            "seed": self.checked.seed,
            "replicates": getattr(self.checked, "replicates", 1),
            "max_replicates": self.max_replicates,
            "text": self.text,
            "source": self.source,
            "file": self.path,
            "defaults": self.defaults,
        }


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path}: a study file has at most {MAX_FILE_BYTES:,} bytes.")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: this is not UTF-8 text. Save it as UTF-8.") from error


def read_document(path: Path) -> dict[str, Any]:
    """As it is written. Nothing that it names is read or run."""
    return _parse(read_text(path), str(path))


def load_study(
    text: str, source: str, path: Path | None, kinds: Sequence[FileKind], defaults: Defaults
) -> Study:
    document = _parse(text, source)
    kind = next(kind for kind in kinds if kind.recognises(document))
    checked = check_document(document, kind, source)
    return kind.build(StudyFile(kind, document, checked, text, source, path, defaults=defaults))


def check_document(document: dict[str, Any], kind: FileKind, source: str) -> Any:
    try:
        return kind.schema.model_validate(document)
    except ValidationError as error:
        raise InputError(explain(source, error, document, kind.schema)) from error


def _parse(text: str, source: str) -> dict[str, Any]:
    too_deep = InputError(f"{source}: a study file nests at most {_MAX_DEPTH} tables or lists.")
    too_large = InputError(f"{source}: it holds an integer beyond the 64 bits that TOML allows.")
    if _LONG_KEY.search(text):  # tomllib would need time and memory by the square of its length
        raise too_deep
    try:
        document = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{source}: this is not valid TOML: {error}.") from error
    except RecursionError:
        raise too_deep from None
    except ValueError:  # Python's limit on an integer's digits
        raise too_large from None
    level: list[Any] = [document]
    for _ in range(_MAX_DEPTH + 1):  # the document itself does not count
        values = [v for each in level for v in (each.values() if isinstance(each, dict) else each)]
        if any(isinstance(value, int) and value.bit_length() > 64 for value in values):
            raise too_large
        level = [value for value in values if isinstance(value, dict | list)]
    if level:
        raise too_deep
    return document
