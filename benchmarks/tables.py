"""Markdown tables, and targets with their verdicts."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Target:
    what: str
    measured: float  # NaN if this run left out what it needs
    bound: float
    at_most: bool = False

    @property
    def verdict(self) -> str:
        if math.isnan(self.measured):
            return "not measured"
        met = self.measured <= self.bound if self.at_most else self.measured >= self.bound
        return "met" if met else "not met"


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str | float]]) -> None:
    print(f"\n## {title}\n")
    for row in (header, ["---"] + ["---:"] * (len(header) - 1), *rows):
        print("|", " | ".join(map(_cell, row)), "|")


def print_targets(targets: list[Target]) -> int:
    """Returns the exit status: 1 if a target is not met."""
    rows = [
        (t.what, t.measured, f"{'≤' if t.at_most else '≥'} {t.bound:g}", t.verdict) for t in targets
    ]
    print_table("Targets", ["", "measured", "target", "verdict"], rows)
    return int(any(target.verdict == "not met" for target in targets))


def _cell(value: str | float) -> str:
    if isinstance(value, str):
        return value
    if math.isnan(value):
        return "–"
    return f"{value:,.0f}" if isinstance(value, int) or value >= 99.95 else f"{value:#.3g}"
