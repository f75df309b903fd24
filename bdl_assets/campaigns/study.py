"""A sheet of experiments and a request for the next batch, as a study file describes them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from bdl_assets.core.errors import InputError
from bdl_assets.core.identity import digest
from bdl_assets.study.definition import Study
from bdl_assets.study.loader import StudyFile
from bdl_assets.study.schema import TABLE_KEYS, TOP_KEYS, lower_case, one_or_more, section
from bdl_assets.study.table import reading_of
from bdl_assets.tables.files import Sheet, blaming_file, read_cells
from bdl_assets.tables.options import Goal, Roles, naming_flags, naming_keys

STORED_KIND = "campaign"

_OF_MODELS_ONLY = ("group", "time", "weight", "exposure", "task")
_DATA_KEYS: dict[str, Any] = {
    **{key: value for key, value in TABLE_KEYS.items() if key not in _OF_MODELS_ONLY},
    **dict.fromkeys(("file", "target"), (str, ...)),
    "signal": (Annotated[Literal["table"], BeforeValidator(lower_case)], "table"),
}
_SUGGEST = section(
    "SuggestSection",
    goal=(Annotated[Goal, BeforeValidator(lower_case)], "maximize"),
    count=(Annotated[int, Field(ge=1)], 5),
    candidates=(str | None, None),
)
SCHEMA = section(
    "CampaignFile",
    **{key: TOP_KEYS[key] for key in ("name", "title", "seed")},
    data=(one_or_more(section("SheetBlock", **_DATA_KEYS)), ...),
    suggest=(_SUGGEST, ...),
)


@dataclass(frozen=True, kw_only=True)
class CampaignStudy(Study):
    """A study without a grid. It holds its files' cells as they were when it was read."""

    goal: Goal
    count: int
    roles: Roles
    paths: tuple[Path, ...]  # the sheet of results, and then any file of candidates
    sheets: tuple[Sheet, ...] = field(compare=False, repr=False)

    @property
    def stored_kind(self) -> str:
        return STORED_KIND

    @property
    def identity(self) -> list[object]:
        contents = [
            (digest(ascii(sheet.cells.to_dict("split")).encode()), sheet.reading, sheet.notes)
            for sheet in self.sheets
        ]
        return [self.goal, self.count, self.seed, self.roles, list(map(str, self.paths)), contents]


@contextmanager
def blaming(study_file: Path | None, *paths: Path) -> Iterator[None]:
    """Errors name the tables, and the options as the study's file or else the command has them."""
    naming = naming_keys if study_file else naming_flags
    with naming(), blaming_file(Path(" or ".join(map(str, paths)))):
        yield


def build_study(file: StudyFile) -> CampaignStudy:
    [block, *others], request = file.checked.data, file.checked.suggest
    if others:
        raise InputError(
            f"{file.source}: [suggest] needs exactly one table. Name a file of candidates in"
            " suggest.candidates."
        )
    names = [block.file] if request.candidates is None else [block.file, request.candidates]
    paths = tuple(file.folder / Path(name).expanduser() for name in names)
    reading = reading_of(block)
    readings = reading, replace(reading, sheet=None)  # a sheet's name is one of the first file
    sheets = []
    for path, its_reading in zip(paths, readings, strict=False):
        with blaming(file.path, path):
            sheets.append(read_cells(path, its_reading))
    return CampaignStudy(
        **file.study_fields,
        designs=(),
        ensemble_sizes=(1,),
        goal=request.goal,
        count=request.count,
        roles=Roles(
            block.target,
            drop=tuple(block.drop),
            category=tuple(block.category),
            keep_case=tuple(block.keep_case),
        ),
        paths=paths,
        sheets=tuple(sheets),
    )
