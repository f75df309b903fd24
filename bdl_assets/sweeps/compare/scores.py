"""Reading each model's scores on the data that all share, at its architecture by validation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import duckdb
import numpy as np
import pandas as pd

from bdl_assets.core.arrays import Array
from bdl_assets.core.errors import InputError
from bdl_assets.core.formatting import count, listed
from bdl_assets.evaluation.metrics import METRICS, Better
from bdl_assets.reporting.reader import ALL_MODELS, UNCONVERGED, Reader
from bdl_assets.reporting.wording import model_name
from bdl_assets.store.datasets import read_dataset
from bdl_assets.store.layout import Layout
from bdl_assets.study.messages import nearest
from bdl_assets.sweeps.criteria import LOGARITHMIC, Criteria
from bdl_assets.sweeps.kind import SWEEPS

_PLACE = ["model", "dataset", "width", "depth"]
_SCORES = f"""
SELECT method, variant, dataset_id, fits.width, fits.depth, seconds, split,
    status = 'diverged' AS diverged,
    if(diverged, constant.value, scores.value) AS value, {UNCONVERGED}
FROM scores
JOIN fits USING (study, dataset, replicate, method, variant, fit_id)
LEFT JOIN (FROM baselines WHERE predictor = 'constant') AS constant
    USING (study, dataset, replicate, split, metric)
WHERE study = $study AND ensemble_size = $size
    AND (metric = $metric AND split = $split OR metric = $chooser AND split = 'validation')
"""
_DATASETS = "SELECT dataset_id, dataset, replicate, signal FROM datasets WHERE study = $study"


@dataclass(frozen=True, kw_only=True)
class PairedScores:
    metric: str
    split: str
    models: list[str]
    datasets: list[str]
    values: Array  # [replicate, dataset, model]
    seconds: Array  # [model]: of one fit, at the chosen architectures
    architectures: pd.DataFrame  # the columns of _PLACE
    overlap: float
    notes: list[str]

    @property
    def measure(self) -> str:
        """What `values` are."""
        target = _target(self.metric)
        return self.metric if target is None else f"distance of {self.metric} from {target:g}"

    @property
    def is_ratio(self) -> bool:
        """Whether models are compared by ratios, and not by differences."""
        return _is_ratio(self.metric, self.values)

    @property
    def losses(self) -> Array:
        return np.log(self.values) if self.is_ratio else self.values


def _is_ratio(metric: str, values: Array) -> bool:
    return metric not in LOGARITHMIC and _target(metric) is None and bool((values > 0).all())


def _target(metric: str) -> float | None:
    """The ideal value, as a coverage has, by whose distance models are ranked."""
    return METRICS[metric].target if metric in METRICS else None


def _chooser(metric: str) -> str:
    """The metric that chooses architectures. Calibration sets the coverage of validation rows."""
    return metric if _target(metric) is None else "l1"


def read_paired(
    connection: duckdb.DuckDBPyConnection,
    layout: Layout,
    studies: Sequence[str],
    metric: str | None,
    split: str | None,
) -> PairedScores:
    _check_studies(connection, studies)
    readers = [Reader(connection, study) for study in studies]
    leading = Criteria.read(readers[0]).leading
    metric, split, notes = metric or leading[0], split or leading[1], list[str]()
    _check_same_metric(readers, metric)
    data = _shared_data(readers, notes)
    named = [_scores(reader, metric, split, name_study=len(readers) > 1) for reader in readers]
    models = [name for names, _ in named for name in names]
    rows = pd.concat([rows for _, rows in named]).merge(data).dropna(subset="value")
    chosen = _at_chosen_architectures(rows, _chooser(metric), split)
    counts = rows[rows["split"] == split]["model"].value_counts()
    shaped = set(rows.dropna(subset="width")["model"])
    if partial := [
        name
        for reader, (names, _) in zip(readers, named, strict=True)
        for name in names
        if 0 < counts.get(name, 0) < len(data) * (_architectures(reader) if name in shaped else 1)
    ]:
        notes.append(
            f"Some cells of {listed(partial)} have no score, so the comparison may be unfair: its"
            " best architecture may be among them."
        )
    table = chosen.pivot(index=["replicate", "dataset"], columns="model", values="value")
    if unscored := [name for name in models if name not in table]:
        notes.append(f"Left out, for lack of scores: {listed(unscored)}.")
    if len(models := [name for name in models if name in table]) < 2:
        raise InputError(
            f"There is nothing to compare: {count(len(models), 'model')} of {listed(studies)} can"
            " be judged. Add a method or sweep a setting, or name a second study."
        )
    # Every dataset must have every replicate, or the mean over datasets would change its meaning.
    by_replicate = table[models].dropna().unstack("dataset").dropna()
    if by_replicate.empty:
        raise InputError("No replicate is scored for every model. `bdl run` completes a study.")
    datasets = list(by_replicate.columns.unique("dataset"))
    if left_out := len(data) - len(by_replicate) * len(datasets):
        notes.append(
            f"{left_out:,} of the {len(data):,} replicates of datasets are left out, since not"
            " all are scored alike."
        )
    chosen = chosen[chosen["replicate"].isin(by_replicate.index) & chosen["dataset"].isin(datasets)]
    return PairedScores(
        metric=metric,
        split=split,
        models=models,
        datasets=datasets,
        values=np.stack([by_replicate[name][datasets] for name in models], axis=-1),
        seconds=chosen.groupby("model")["seconds"].mean()[models].to_numpy(),
        architectures=chosen[_PLACE].drop_duplicates(),
        overlap=_overlap(layout, data),
        notes=[*notes, *_caveats(chosen, split)],
    )


def _check_studies(connection: duckdb.DuckDBPyConnection, studies: Sequence[str]) -> None:
    kinds = dict(connection.sql("SELECT study, kind FROM studies").fetchall())
    for study in studies:
        if study not in kinds:
            known = ", ".join(sorted(kinds)) or "none"
            raise InputError(f"No study {study!r} was run here. There are: {known}.")
        if kinds[study] not in SWEEPS.stored_names:
            raise InputError(f"{study} is not a sweep over a [grid], and only those are compared.")
        if Reader(connection, study).definition.get("raced"):
            raise InputError(
                f"{study} was raced, and a comparison needs the cells that it left out. Run it"
                " without --race first."
            )
    if len(set(studies)) < len(studies):
        raise InputError(f"{studies[0]} is named twice. Name it once to compare its own models.")


def _architectures(reader: Reader) -> int:
    return len(reader.definition["widths"]) * len(reader.definition["depths"])


def _check_same_metric(readers: Sequence[Reader], metric: str) -> None:
    own = (each for reader in readers for each in reader.definition.get("own_metrics") or ())
    if len({each for each in own if each.split()[0] == metric}) > 1:
        raise InputError(
            f"The two studies were scored by different versions of {metric}. Give both the same"
            " function, and run them again."
        )


def _shared_data(readers: Sequence[Reader], notes: list[str]) -> pd.DataFrame:
    """Rows are paired by the id of their points, whatever the labels say."""
    data, *others = (reader.frame(_DATASETS) for reader in readers)
    for other in others:
        shared = data[data["dataset_id"].isin(other["dataset_id"])]
        if shared.empty:
            seeds = [reader.definition["seed"] for reader in readers]
            cause = "Give both the same [[data]]."
            if seeds[0] != seeds[1]:
                cause = f"Their seeds are {seeds[0]} and {seeds[1]}; give both one seed."
            names = listed(reader.study for reader in readers)
            raise InputError(f"{names} do not share their data, so they cannot be paired. {cause}")
        if len(shared) < max(len(data), len(other)):
            notes.append("Only the datasets and replicates that both studies have are compared.")
        data = shared
    return data


def _scores(
    reader: Reader, metric: str, split: str, *, name_study: bool
) -> tuple[list[str], pd.DataFrame]:
    """The names of the study's models, and their scores."""
    scored = reader.frame("SELECT DISTINCT metric, split FROM landscape WHERE study = $study")
    choosable = scored.loc[scored["split"] == "validation", "metric"]
    ranked = Better.LOWER, Better.NEAR_TARGET
    usable = sorted(m for m in choosable if m not in METRICS or METRICS[m].better in ranked)
    if metric not in usable:
        close = f" Did you mean {match}?" if (match := nearest(metric, usable)) else ""
        raise InputError(
            f"{reader.study} cannot be ranked by {metric!r}.{close} Its metrics in which lower is"
            f" better, or that have an ideal value, are: {', '.join(usable) or 'none yet'}."
        )
    if split not in set(scored["split"]):
        raise InputError(f"{reader.study} has no {split} rows.")
    prefix = f"{reader.study}: " * name_study
    models = reader.frame(ALL_MODELS)
    models["model"] = [prefix + model_name(*each) for each in models.to_numpy()]
    size = reader.definition["ensemble_sizes"][-1]
    rows = reader.frame(_SCORES, metric=metric, chooser=_chooser(metric), split=split, size=size)
    if (target := _target(metric)) is not None:
        rows["value"] = rows["value"].where(rows["split"] != split, (rows["value"] - target).abs())
    return list(models["model"]), rows.merge(models)


def _at_chosen_architectures(rows: pd.DataFrame, metric: str, split: str) -> pd.DataFrame:
    """Of those with the most replicates, the one with the least mean loss on validation rows."""
    validation = rows[rows["split"] == "validation"]
    values = validation["value"].to_numpy()
    losses = validation.assign(loss=np.log(values) if _is_ratio(metric, values) else values)
    means = losses.groupby(_PLACE, dropna=False)["loss"].agg(["count", "mean"]).reset_index()
    best = means.sort_values(["count", "mean"], ascending=[False, True]).drop_duplicates(_PLACE[:2])
    return rows[rows["split"] == split].merge(best[_PLACE])


def _overlap(layout: Layout, data: pd.DataFrame) -> float:
    tables = data[(data["signal"] == "table") & (data["replicate"] == 0)]["dataset_id"]
    splits = (read_dataset(layout, dataset_id) for dataset_id in tables)
    return max((len(each["test"].y) / len(each["train"].y) for each in splits), default=0.0)


def _caveats(chosen: pd.DataFrame, split: str) -> Iterator[str]:
    unconverged = chosen["unconverged_ood" if split == "ood" else "unconverged"]
    if names := sorted(set(chosen.loc[unconverged, "model"])):
        yield (
            f"Some chains of {listed(names)} did not converge, so these are scores of those chains,"
            " and not of the posterior."
        )
    if names := sorted(set(chosen.loc[chosen["diverged"], "model"])):
        yield f"Some fits of {listed(names)} diverged, and count as the constant predictor."
