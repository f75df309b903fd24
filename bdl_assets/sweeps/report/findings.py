"""A study's results in plain sentences, worded from the tables that `analysis` fills."""

from collections.abc import Iterator
from dataclasses import dataclass

import duckdb
import pandas as pd

from bdl_assets.core.formatting import change, count, percent
from bdl_assets.reporting.reader import FIT_COUNTS, GAPS, Reader
from bdl_assets.reporting.wording import span
from bdl_assets.sweeps.report import claims, hypotheses, swept, trust

IN_ORDER = "FROM findings WHERE study = $study ORDER BY rowid"
_CHEAPEST = "The cheapest architecture within 10% of the best on validation rows has"
_OF_A_MODEL = ("baselines", "coverage", "regions", "architecture", "table", "folds")
_SHARED_ROWS = (
    "Replicates are folds of the same rows and not fresh data, so the verdicts' bounds are somewhat"
    " too narrow."
)


@dataclass(frozen=True)
class Finding:
    topic: str
    text: str


def findings(connection: duckdb.DuckDBPyConnection, study: str) -> list[str]:
    return [f"{found.topic}. {found.text}" for found in all_findings(Reader(connection, study))]


def all_findings(reader: Reader) -> list[Finding]:
    if of_model := model_findings(reader):
        return of_model
    if of_experiments(reader):
        found = [Finding(*pair) for pair in hypotheses.of_experiments(reader.frame(IN_ORDER))]
        fits = reader.frame(FIT_COUNTS)
        found += [Finding(*pair) for pair in trust.unconverged(fits)]
        return [*found, *_looks(reader), *_caveats(fits, reader.frame(GAPS))]
    verdicts = reader.frame(claims.VERDICT_ROWS)
    settings, laws, advice, others = map(
        reader.frame,
        [swept.UNDER_SETTINGS]
        + [
            f"FROM {table} WHERE study = $study ORDER BY ALL"
            for table in ("ensemble_laws", "recommendations", "findings")
        ],
    )
    found = [Finding("No verdicts", "The study has not been judged yet.")] if verdicts.empty else []
    grid = next(iter(reader.rows("FROM studies WHERE study = $study")), {})
    if verdicts["method"].nunique() > 1:
        found += [Finding(*pair) for pair in _side_by_side(verdicts, settings, advice)]
    elif len(verdicts):
        found += [Finding(*pair) for pair in _of_method(grid, verdicts, settings, laws, advice)]
    fits = reader.frame(FIT_COUNTS)
    found += [Finding(*pair) for pair in trust.worded(reader.frame(trust.AT_BEST), fits)]
    found += [Finding(*pair) for pair in hypotheses.worded(others)]
    if reader.rows("FROM datasets WHERE study = $study AND signal = 'table' LIMIT 1"):
        found.append(Finding("One table", _SHARED_ROWS))
    return [*found, *_looks(reader), *_caveats(fits, reader.frame(GAPS))]


def of_experiments(reader: Reader) -> bool:
    return bool(
        reader.rows("FROM studies WHERE study = $study AND kind IN ('experiments', 'image')")
    )


def model_findings(reader: Reader) -> list[Finding]:
    """Of a study that made a model; none of any other."""
    said = dict(reader.frame("SELECT finding, statement FROM findings WHERE study = $study").values)
    return [Finding(name.capitalize(), said[name]) for name in _OF_A_MODEL if name in said]


def _side_by_side(
    verdicts: pd.DataFrame, settings: pd.DataFrame, advice: pd.DataFrame
) -> Iterator[tuple[str, str]]:
    for claim in claims.CLAIMS:
        answer = claims.by_method(verdicts[verdicts["claim"] == claim.name])
        yield claim.axis.capitalize(), f"The paper finds that {claim.paper}. {answer}"
    for method, own in settings.groupby("method"):
        yield f"Other ways of training ({method})", swept.by_setting(own)
    cheapest = [
        f"width {span(own['width'])} and depth {span(own['depth'])} for {method}"
        for method, own in advice[advice["rule"] == "cheapest_tied"].groupby("method")
    ]
    if cheapest:
        yield "What to build", f"{_CHEAPEST} {'; '.join(cheapest)}."


def _of_method(
    grid: dict[str, list[int]],
    verdicts: pd.DataFrame,
    settings: pd.DataFrame,
    laws: pd.DataFrame,
    advice: pd.DataFrame,
) -> Iterator[tuple[str, str]]:
    for claim in claims.CLAIMS:
        axis = grid[f"{claim.axis.replace(' ', '_')}s"]
        answer = claims.our_answer(claim, verdicts[verdicts["claim"] == claim.name], axis)
        yield claim.axis.capitalize(), f"The paper finds that {claim.paper}. {answer}"
    if len(settings):
        yield "Other ways of training", swept.by_setting(settings)
    if laws["r_squared"].notna().any():
        yield "One run against many", _single_runs(laws)
    if len(advice):
        yield "What to build", _advice(advice, grid["widths"], grid["ensemble_sizes"])


def _single_runs(laws: pd.DataFrame) -> str:
    runs = laws["replicates"].sum()
    l2, bd = (percent(laws[f"inner_minima_{metric}"].sum() / runs) for metric in ("l2", "bd"))
    return (
        f"Against ensemble size m, mean squared error fits A + V/m, which has no inner minimum,"
        f" with a median R² of {laws['r_squared'].median():.3f}. Of {count(runs, 'single run')},"
        f" {l2} have an inner minimum of that error"
        + f", and {bd} of Bhattacharyya distance" * bool(laws["inner_minima_bd"].notna().any())
        + "."
    )


def _advice(advice: pd.DataFrame, widths: list[int], sizes: list[int]) -> str:
    rule = {name: rows.set_index(["dataset", "variant"]) for name, rows in advice.groupby("rule")}
    best, cheap = rule["best"], rule["cheapest_tied"]
    parts = [f"{_CHEAPEST} width {span(cheap['width'])} and depth {span(cheap['depth'])}."]
    if (saves := cheap["parameters"] < best["parameters"]).any():
        share, error = ((cheap[k] / best[k])[saves].median() for k in ("parameters", "test_l1"))
        cases = f"In {saves.sum():,} of {count(len(best), 'case')} it is smaller than the best"
        parts.append(
            f"{f'{cases}; in their median it' if len(best) > 1 else 'It'} has {percent(share)} of"
            f" the best's parameters, and its test L1 is {change(error)}."
        )
    enough = rule["saturating_width"]["width"]
    if len(within := enough[enough < widths[-1]]):
        cases = f" in {len(within):,} of {len(enough):,} cases" if len(within) < len(enough) else ""
        parts.append(f"Gains saturate below the widest network{cases}, at width {span(within)}.")
    elif len(widths) > 1:
        parts.append(f"Gains are not shown to saturate below width {widths[-1]}, the widest tried.")
    informed = span(rule["information_criterion"]["width"])
    parts.append(f"The information criterion chooses width {informed}.")
    if "smallest_ensemble" in rule and len(sizes) > 1:
        smallest = span(rule["smallest_ensemble"]["ensemble_size"])
        parts.append(f"Coming within 2% of an ensemble of {sizes[-1]} takes one of {smallest}.")
    if best["replicates"].min() == 1:
        parts.append("A choice made on one replicate may be luck.")
    return " ".join(parts)


def _looks(reader: Reader) -> Iterator[Finding]:
    for study in reader.rows("FROM studies WHERE study = $study AND len(looks) > 1"):
        looks = study["looks"]
        counts = "SELECT count(*) AS n FROM datasets WHERE study = $study GROUP BY dataset"
        yield Finding(
            "Repeated looks",
            f"Verdicts are read at {', '.join(map(str, looks))} replicates, and each of these"
            f" {len(looks)} looks has its share of the error rate. The datasets now have"
            f" {span(reader.frame(counts)['n'])}. Raising the cap now would break that rate:"
            " what stays open needs a new study with another seed.",
        )


def _caveats(fits: pd.DataFrame, gaps: pd.DataFrame) -> Iterator[Finding]:
    total, collapsed, diverged = (fits[key].sum() for key in ("fits", "collapsed", "diverged"))
    if collapsed or diverged:
        yield Finding(
            "Failed fits",
            f"Of {count(total, 'fit')}, {collapsed:,} collapsed to a constant and {diverged:,}"
            " diverged. The verdicts count both kinds as constant predictions.",
        )
    if len(gaps):
        yield Finding(
            "Incomplete",
            f"The study has {count(gaps['cells'].sum(), 'cell')} of the grid still to score and"
            f" {count(gaps['untrained'].sum(), 'fit')} still to train.",
        )
