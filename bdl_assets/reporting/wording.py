"""Numbers in sentences."""

import re
from collections.abc import Iterable

import pandas as pd

VERDICTS = ("supported", "not_supported", "inconclusive", "exploratory")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def change(ratio: float) -> str:
    """A ratio as `12% lower` or `3.4% higher`."""
    return f"{percent(abs(ratio - 1))} {'lower' if ratio < 1 else 'higher'}"


def percent(share: float) -> str:
    digits = 0 if abs(share) >= 0.2 else 1  # near the margin of 10%, the decimal decides
    return f"{round(share * 100, digits) + 0.0:,.{digits}f}%"


def listed(parts: Iterable[str]) -> str:
    *rest, last = parts
    return f"{', '.join(rest)} and {last}" if rest else last


def span(values: pd.Series) -> str:
    low, high = int(values.min()), int(values.max())
    return f"{low:,}" if low == high else f"{low:,} to {high:,}"


def in_words(name: str) -> str:
    return name.replace("_", " ")


def spaced_out(variant: str) -> str:
    """So that a line can break between its settings."""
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


def tally(verdicts: pd.Series) -> str:
    """Such as `supported in 4 and inconclusive in 2 of 6 cases`."""
    counts, cases = verdicts.value_counts(), count(len(verdicts), "case")
    if len(verdicts) == 1:
        return in_words(verdicts.iloc[0])
    parts = [f"{in_words(name)} in {counts[name]:,}" for name in VERDICTS if name in counts]
    return f"{listed(parts)} of {cases}"


def median_row(rows: pd.DataFrame) -> pd.Series | None:
    """A real case, so that its interval is its own; of two in the middle, the weaker."""
    known = rows.dropna(subset="effect").sort_values("effect", kind="stable")
    return known.iloc[(len(known) - 1) // 2] if len(known) else None
