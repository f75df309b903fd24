"""A paragraph of methods for a paper, worded from what the warehouse says of a study."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import fields
from functools import partial
from importlib.metadata import version

from bdl_assets.core.formatting import count, in_words, listed
from bdl_assets.core.typesetting import latex_text
from bdl_assets.inference import ALL_METHODS
from bdl_assets.inference.settings import Training
from bdl_assets.reporting.reader import FIT_COUNTS, GAPS, Reader
from bdl_assets.reporting.sections import SETTINGS, Report, Section, Values, replicates_in_words
from bdl_assets.reporting.wording import span
from bdl_assets.study.cells import NO_SHAPE

Sentences = Callable[[Reader], Iterable[str]]

_DATA = """
SELECT signal, count(DISTINCT dataset) AS datasets, bool_and(fresh_signal) AS fresh,
    list(DISTINCT poly_order) AS orders, list(DISTINCT noise) AS noises,
    list(DISTINCT snr_db) AS snrs, list(DISTINCT train_size) AS sizes
FROM datasets WHERE study = $study GROUP BY signal ORDER BY signal
"""
_MOST_LISTED = 8
_TRAINING = {each.name for each in fields(Training)}


def methods_section(*parts: Sentences) -> Section:
    read = partial(_read, parts)
    return Section("methods", "Methods, for a paper", "reporting/templates/methods.html", read)


def _read(parts: Iterable[Sentences], report: Report) -> Values:
    seed = report.definition["seed"]
    software = f"The software was bdl-assets {version('bdl-assets')}, with seed {seed}."
    text = " ".join([*(sentence for part in parts for sentence in part(report)), software])
    return {"text": text, "latex": latex_text(text)}


def values_in_words(values: Iterable[float]) -> str:
    ordered = sorted(set(values))
    if len(ordered) > _MOST_LISTED:
        return f"{ordered[0]:g} to {ordered[-1]:g} ({len(ordered)} values)"
    return listed(f"{value:g}" for value in ordered)


def data_sentences(reader: Reader) -> Iterator[str]:
    for row in reader.rows(_DATA):
        rows = f"{span(row['sizes'])} training rows"
        if row["signal"] == "table":
            yield f"We used {count(row['datasets'], 'table')}, cut into folds that leave {rows}."
        elif row["signal"] == "digits":
            yield f"We classified scikit-learn's 8 × 8 digits, with {rows}."
        else:
            signal = f"the signal {row['signal']}"
            if row["signal"] == "polynomial":
                signal = f"polynomials of order {values_in_words(row['orders'])}"
            function = (
                "Each replicate drew its own function"
                if row["fresh"]
                else "The function was the same in every replicate"
            )
            yield (
                f"We drew {count(row['datasets'], 'dataset')} from {signal}, with {rows} and"
                f" {listed(map(in_words, sorted(row['noises'])))} noise at"
                f" {values_in_words(row['snrs'])} dB. {function}."
            )


def model_sentences(reader: Reader) -> Iterator[str]:
    """Training settings that all methods have in common are given once."""
    study, by_method = reader.definition, dict[str, dict[str, str]]()
    for row in reader.rows(SETTINGS):
        by_method.setdefault(row["method"], {})[row["key"]] = " or ".join(row["values"])
    for settings in by_method.values():
        if settings.get("adversarial_radius") == "0.0" and "module:function" not in settings:
            del settings["adversarial_radius"], settings["adversarial_steps"]
    yield (
        f"Networks had depth {values_in_words(study['depths'])} (hidden layers) and width"
        f" {values_in_words(study['widths'])}, and predicted by the mean of an ensemble of"
        f" {values_in_words(study['ensemble_sizes'])}, in {replicates_in_words(reader)}."
    )
    ours = [
        settings
        for settings in by_method.values()
        if not {"module:function", NO_SHAPE} & {*settings}
    ]
    shared = {
        key: value
        for key, value in (ours[0].items() if ours else ())
        if key in _TRAINING and all(settings.get(key) == value for settings in ours)
    }
    if shared:
        yield f"They were trained with {_assignments(shared)}."
    methods = []
    for method, settings in by_method.items():
        own = {k: v for k, v in settings.items() if k not in shared or settings not in ours}
        own.pop(NO_SHAPE, None)
        source = own.pop("module:function", None) or ALL_METHODS[method].CITATION
        methods.append(f"{method} ({'; '.join(filter(None, [source, _assignments(own)]))})")
    yield f"The {'methods were' if len(methods) > 1 else 'method was'} {listed(methods)}."
    fits = reader.frame(FIT_COUNTS)
    yield (
        f"Of {count(fits['fits'].sum(), 'fit')}, {fits['collapsed'].sum():,} collapsed to a"
        f" constant and {fits['diverged'].sum():,} diverged"
        + (f"; in {n:,}, the chains did not converge." if (n := fits["unconverged"].sum()) else ".")
    )
    if untrained := [
        f"{r['untrained']:,} of {r['method']}" for r in reader.rows(GAPS) if r["untrained"]
    ]:
        yield f"More fits were planned, but failed or were not run: {listed(untrained)}."


def _assignments(settings: dict[str, str]) -> str:
    return ", ".join(f"{key} = {value}" for key, value in settings.items())
