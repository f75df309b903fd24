"""What a product supplies so that the shared pipeline can run its studies."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol, TypeVar

from bdl_assets.pipeline.stage import Stage
from bdl_assets.reporting.figure import FigureSpec
from bdl_assets.reporting.kind import ReportKind
from bdl_assets.study.definition import Study
from bdl_assets.study.loader import FileKind, StudyFile

StudyType = TypeVar("StudyType", bound=Study)


class StudyKind(FileKind, ReportKind, Protocol[StudyType]):
    """One kind of study. `bdl_assets.kinds` lists them all."""

    @property
    def tables(self) -> Sequence[str]:
        """The warehouse tables that it declares, in the `tables.sql` of its package."""

    @property
    def lineage(self) -> Mapping[str, str]:
        """What `bdl lineage` lists beside fits and datasets: SQL of $study and $figure by title."""

    @property
    def open_datasets(self) -> str | None:
        """SQL of $study for the datasets whose verdicts more replicates could settle."""

    def build(self, file: StudyFile) -> StudyType:
        """The study that a checked file describes."""

    def stages(self, study: StudyType) -> Sequence[Stage]:
        """In order, the steps between the scored fits and the figures."""

    def figures(self, study: StudyType) -> Sequence[FigureSpec]:
        """The figures that apply to the study, in the order of its report."""


Kinds = Sequence[StudyKind[Any]]
