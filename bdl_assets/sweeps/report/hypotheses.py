"""Rows of the `findings` table in words. A row of any name is shown, by its own statement."""

from collections.abc import Iterator

import pandas as pd

from bdl_assets.core.formatting import in_words, percent
from bdl_assets.reporting.wording import median_row, spaced_out, tally

_ONE_BY_ONE = 2  # more rows than this are counted, and one is quoted
# The start of a finding's name -> what its effect is, where that is a proportion.
_PROPORTIONS = {
    "captures_the_order": "share",
    "depth_moves_with": "change",
    "metric_fakes": "gain",
    "free_energy": "excess",
    "marginal_likelihood": "excess",
    "noise_is_recovered": "excess",
    "predicts_as_well": "excess",
    "spread_is_the_noise": "excess",
}


def worded(findings: pd.DataFrame) -> Iterator[tuple[str, str]]:
    """A topic and its text for each hypothesis."""
    for name, rows in findings.groupby("finding"):
        topic = _topic(name)
        if rows["method"].nunique() > 1:
            first = [f"For example: {text}" for text in rows["statement"].dropna()[:1]]
            yield topic, " ".join([*(_brief(*pair) for pair in rows.groupby("method")), *first])
        elif len(rows) <= _ONE_BY_ONE:
            yield topic, " ".join(_quoted(row) for _, row in rows.iterrows())
        else:
            example = median_row(rows)
            lead, row = ("One", rows.iloc[0]) if example is None else ("The median", example)
            yield topic, f"This is {tally(rows['verdict'])}. {lead} case: {_quoted(row)}"


def of_experiments(findings: pd.DataFrame) -> Iterator[tuple[str, str]]:
    """Their statements hold the effect already."""
    for name, rows in findings.groupby("finding", sort=False):
        topic, verdicts = f"{_topic(name)}: {tally(rows['verdict'])}", rows["verdict"]
        if len(rows) > _ONE_BY_ONE:  # the first case of each verdict
            rows = rows.drop_duplicates("verdict")
        if verdicts.nunique() > 1:
            said = rows["verdict"].map(in_words).str.capitalize() + " — " + rows["statement"]
        else:
            said = rows["statement"]
        yield topic, "For example: " * (len(rows) < len(verdicts)) + " ".join(said)


def _topic(name: str) -> str:
    return in_words(name).capitalize().replace(" snr", " SNR").replace(" hmc", " HMC")


def _brief(method: str, rows: pd.DataFrame) -> str:
    row = median_row(rows)
    effect = "" if row is None else f", with {'median ' * (len(rows) > 1)}{_effect(row)}"
    return f"For {method}, {tally(rows['verdict'])}{effect}."


def outcome(row: pd.Series) -> str:
    """Such as `supported; change 31% (12.0% to 53%)`."""
    parts = [in_words(row["verdict"])] if pd.notna(row["verdict"]) else []
    if pd.notna(row["effect"]):
        parts.append(_effect(row))
    return "; ".join(parts)


def _effect(row: pd.Series) -> str:
    kind = next((v for k, v in _PROPORTIONS.items() if row["finding"].startswith(k)), None)
    number = percent if kind else "{:.3g}".format
    text = f"{kind or 'effect'} {number(row['effect'])}"
    if pd.notna(row["effect_low"]) and pd.notna(row["effect_high"]):
        text += f" ({number(row['effect_low'])} to {number(row['effect_high'])})"
    return text


def _quoted(row: pd.Series) -> str:
    swept = pd.notna(row["variant"]) and row["variant"] != "default"
    model = f" for {spaced_out(row['variant'])}" if swept else ""
    parts = [row["statement"]] if pd.notna(row["statement"]) else []
    if said := outcome(row):
        parts.append(f"Verdict{model}: {said}.")
    return " ".join(parts)
