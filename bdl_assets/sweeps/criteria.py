"""What a sweep is judged by: the table [verdicts] of its file."""

from dataclasses import dataclass
from typing import Self

from bdl_assets.core.errors import InputError
from bdl_assets.evaluation.metrics import METRICS
from bdl_assets.reporting.reader import Reader
from bdl_assets.stats.bounds import MARGIN
from bdl_assets.study.loader import StudyFile

# The metrics that can be judged, in words.
JUDGED = {
    "signal_l1": "L1 against the signal",
    "l1": "L1",
    "l2": "L2",
    "bd": "Bhattacharyya distance",
    "bd_literal": "Bhattacharyya distance with the paper's sign",
    "bd_shape": "Bhattacharyya distance of shapes",
    "crps": "CRPS",
    "nll": "NLL",
    "mixture_nll": "NLL of the draws' mixture",
    "joint_nll": "joint NLL",
}
LOGARITHMIC = ("nll", "mixture_nll", "joint_nll")  # a difference of these is a log ratio already
JUDGED_SPLITS = {"test": "test", "ood": "out-of-distribution"}


@dataclass(frozen=True)
class Criteria:
    """The first metric and split lead: the answer and the figures show their verdicts.

    Ids leave these defaults out. Those of a study file are in `study.defaults`.
    """

    metrics: tuple[str, ...] = ("l1", "bd")
    splits: tuple[str, ...] = tuple(JUDGED_SPLITS)
    margin: float = MARGIN

    @classmethod
    def of_file(cls, file: StudyFile) -> Self:
        written, of_table = file.checked.verdicts, file.checked.data[0].signal == "table"
        metrics, splits = written.metrics or [], written.splits or []
        unknowable = [f'metrics = "{name}"' for name in metrics if METRICS[name].needs_signal]
        unknowable += ['splits = "ood"'] * ("ood" in splits)
        if of_table and unknowable:
            raise InputError(
                f"{file.source}: verdicts.{unknowable[0]} is not allowed for a table, which has"
                " neither a known signal nor out-of-distribution rows."
            )
        usual = cls.metrics if of_table else file.defaults.get("verdicts.metrics", cls.metrics)
        return cls(
            metrics=tuple(dict.fromkeys(metrics or usual)),
            splits=tuple(dict.fromkeys(splits)) or cls.splits,
            margin=written.margin,
        )

    @classmethod
    def read(cls, reader: Reader) -> Self:
        study = reader.definition
        return cls(
            metrics=tuple(study.get("verdict_metrics") or cls.metrics),
            splits=tuple(study.get("verdict_splits") or cls.splits),
            margin=study.get("margin") or cls.margin,
        )

    @property
    def leading(self) -> tuple[str, str]:
        return self.metrics[0], self.splits[0]

    @property
    def margin_in_words(self) -> str:
        return f"{100 * self.margin:.3g}%"

    def measures(self, *, synthetic: bool = True) -> list[tuple[str, str]]:
        """Each (metric, split), the leading one first."""
        return [
            (metric, split)
            for split in self.splits
            for metric in self.metrics
            if synthetic or not (METRICS[metric].needs_signal or split == "ood")
        ]


LEADING_VERDICTS = f"""(
  FROM verdicts SEMI JOIN (
    SELECT study, coalesce(verdict_metrics[1], '{Criteria.metrics[0]}') AS metric,
      coalesce(verdict_splits[1], '{Criteria.splits[0]}') AS split
    FROM studies
  ) USING (study, metric, split)
)"""


def measure_in_words(metric: str, split: str) -> str:
    return f"{JUDGED_SPLITS[split]} {JUDGED[metric]}"
