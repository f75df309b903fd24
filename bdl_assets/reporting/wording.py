"""Datasets, models and verdicts as they stand in a sentence."""

import re
from collections import Counter
from collections.abc import Iterable

import pandas as pd

from bdl_assets.core.formatting import count, in_words, listed
from bdl_assets.stats.bounds import Verdict


def span(values: pd.Series) -> str:
    low, high = int(values.min()), int(values.max())
    return f"{low:,}" if low == high else f"{low:,} to {high:,}"


def spaced_out(variant: str) -> str:
    """A variant's name with spaces, so that a line can break between its settings."""
    return re.sub(r",(?=\w+=)", ", ", variant)


def dataset_title(dataset: str) -> str:
    match = re.fullmatch(r"(.+?)-([a-z_]+)-([\d.]+)db(?:-(.*))?", dataset)
    if not match:
        return dataset
    signal, noise, snr, rest = match.groups()
    signal = re.sub(r"^poly0*(\d+)$", r"Order \1", signal)
    noise = noise.title() if noise in ("gaussian", "rayleigh") else noise.replace("_", "-")
    return f"{signal}, {noise}, {snr} dB" + (f", {rest}" if rest else "")


def model_name(method: str, variant: str) -> str:
    return method if variant == "default" else f"{method}, {spaced_out(variant)}"


def tally(verdicts: Iterable[str | None]) -> str:
    """Such as `supported in 4 and inconclusive in 2 of 6 cases`."""
    counts = Counter(verdicts)
    found = [verdict for verdict in Verdict if verdict in counts]
    if counts.total() == 1:
        return in_words(found[0])
    parts = [f"{in_words(verdict)} in {counts[verdict]:,}" for verdict in found]
    return f"{listed(parts)} of {count(counts.total(), 'case')}"


def median_row(rows: pd.DataFrame) -> pd.Series | None:
    """The row with the median effect. Of two in the middle, it is the one with the smaller."""
    known = rows.dropna(subset="effect").sort_values("effect", kind="stable")
    return known.iloc[(len(known) - 1) // 2] if len(known) else None
