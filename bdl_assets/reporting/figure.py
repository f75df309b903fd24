"""What is known of a figure before it is drawn."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Shape:
    """What a study file says before anything has run."""

    methods: tuple[str, ...]
    variants: int  # the most of any method
    signals: tuple[str, ...]
    datasets: int
    one_input: bool  # whether any signal is a curve
    widths: int  # how many
    depths: int
    ensemble_sizes: int
    replicates: int
    experiments: tuple[str, ...] = ()  # their kinds

    @property
    def compares(self) -> bool:
        return len(self.methods) > 1


@dataclass(frozen=True)
class FigureSpec:
    """A figure, drawn by the module of the same name in `reports.figures`."""

    name: str
    title: str
    description: str
    version: int = 1  # raise it when the drawing changes
    applies: Callable[[Shape], bool] = lambda shape: True
    kinds: tuple[str, ...] = ("synthetic",)  # of study; see `Study.kind`
    module: str | None = None  # if it has none of its own
