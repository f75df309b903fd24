"""What a product supplies so that the shared pipeline can run its studies."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

if TYPE_CHECKING:
    from pydantic import BaseModel

    from bdl_assets.pipeline.stage import Stage
    from bdl_assets.reporting.answer import Answer
    from bdl_assets.reporting.figure import FigureSpec
    from bdl_assets.reporting.finding import Paragraph
    from bdl_assets.reporting.reader import Reader
    from bdl_assets.reporting.sections import Overview, Section
    from bdl_assets.study.loader import StudyFile

StudyType = TypeVar("StudyType")


class StudyKind(Protocol[StudyType]):
    """One kind of study. `bdl_assets.kinds` lists them all."""

    @property
    def stored_names(self) -> Sequence[str]:
        """The values of `studies.kind` that its studies have in the warehouse."""

    @property
    def schema(self) -> "type[BaseModel]":
        """What its study files may say."""

    @property
    def tables(self) -> Sequence[str]:
        """The warehouse tables that it declares, in the `tables.sql` of its package."""

    @property
    def sections(self) -> "Sequence[Section]":
        """The parts of its report, in order."""

    @property
    def lineage(self) -> Mapping[str, str]:
        """What `bdl lineage` lists beside fits and datasets: SQL of $study and $figure by title."""

    @property
    def open_datasets(self) -> str | None:
        """SQL of $study for the datasets whose verdicts more replicates could settle."""

    def recognises(self, document: Mapping[str, Any]) -> bool:
        """Whether a study file is meant to be of this kind, before it is checked."""

    def build(self, file: "StudyFile") -> StudyType:
        """The study that a checked file describes."""

    def stages(self, study: StudyType) -> "Sequence[Stage]":
        """In order, the steps between the scored fits and the figures."""

    def figures(self, study: StudyType) -> "Sequence[FigureSpec]":
        """The figures that apply to the study, in the order of its report."""

    def answer(self, reader: "Reader") -> "Answer":
        """What a study's published results come to, for the first screen."""

    def findings(self, reader: "Reader") -> "list[Paragraph]":
        """A study's published results in sentences."""

    def overview(self, reader: "Reader") -> "Overview":
        """A study in a few words, for the head of its report and for the index."""


Kinds = Sequence[StudyKind[Any]]


def kind_named(stored_name: str, kinds: Kinds) -> StudyKind[Any]:
    """The kind of a study that is known only by its row in the warehouse."""
    return next(kind for kind in kinds if stored_name in kind.stored_names)
