"""A stage is a step that sees a whole study. Dagster shows each one as an asset."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, TypeVar

from bdl_assets.pipeline.batches import Advance, ignore_progress
from bdl_assets.pipeline.checks import Check
from bdl_assets.pipeline.drawing import Drawings
from bdl_assets.pipeline.results import Results, open_results
from bdl_assets.store.layout import Layout
from bdl_assets.study.definition import Study
from bdl_assets.work.runner import Runner

StudyType = TypeVar("StudyType", bound=Study)


@dataclass(frozen=True)
class Markdown:
    text: str


@dataclass(frozen=True)
class Link:
    url: str


MetadataValue = int | float | str | Path | Markdown | Link


@dataclass(frozen=True)
class StageContext(Generic[StudyType]):
    """What a stage works with. The study has any replicates that were added to it."""

    study: StudyType
    layout: Layout
    make_runner: Callable[[], Runner] = Runner
    advance: Advance = ignore_progress
    drawings: Drawings = field(default_factory=Drawings)

    @cached_property
    def runner(self) -> Runner:
        """Made on first use, since a stage that only draws needs no device."""
        return self.make_runner()

    def results(self, *, derived: bool = True) -> AbstractContextManager[Results]:
        """The published results. Open them again to see the rows that a stage has just written."""
        return open_results(self.study, self.layout, derived=derived)


@dataclass(frozen=True)
class StageResult:
    results_id: str  # of the results that it saw
    metadata: Mapping[str, MetadataValue] = field(default_factory=dict)
    checks: Sequence[Check] = ()


@dataclass(frozen=True)
class Stage:
    name: str  # its asset's key beneath the study's name, such as "figures/fits"
    description: str
    tool: str  # the library or format that Dagster shows as its kind
    run: Callable[[StageContext[Any]], StageResult]
    after: Sequence[str] = ()  # the names of the assets that it depends on
    checks: Sequence[str] = ()  # the names of those that `run` gives
    trains: bool = False  # it then takes its turn with the other runs that train
    # The estimated seconds of work that are left, on the reference machine of `effort`.
    seconds_left: Callable[[Any, Layout], float] = lambda study, layout: 0.0
    # Raises InputError for whatever would stop it, before the study stores anything.
    preflight: Callable[[Any, Layout], None] = lambda study, layout: None
