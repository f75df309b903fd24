"""What a kind of study supplies for its report, and for the index of reports."""

from collections.abc import Sequence
from typing import Protocol, TypeVar

from bdl_assets.reporting.answer import Answer
from bdl_assets.reporting.finding import Paragraph
from bdl_assets.reporting.reader import Reader
from bdl_assets.reporting.sections import Overview, Section


class ReportKind(Protocol):
    @property
    def stored_names(self) -> Sequence[str]:
        """The values of `studies.kind` that its studies have in the warehouse."""

    @property
    def sections(self) -> Sequence[Section]:
        """The parts of its report, in order."""

    def answer(self, reader: Reader) -> Answer:
        """What a study's published results come to, for the first screen."""

    def findings(self, reader: Reader) -> list[Paragraph]:
        """A study's published results in sentences."""

    def overview(self, reader: Reader) -> Overview:
        """A study in a few words, for the head of its report and for the index."""


Kind = TypeVar("Kind", bound=ReportKind)


def kind_named(stored_name: str, kinds: Sequence[Kind]) -> Kind:
    """The kind of a study that is known only by its row in the warehouse."""
    return next(kind for kind in kinds if stored_name in kind.stored_names)
