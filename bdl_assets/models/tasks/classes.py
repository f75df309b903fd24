"""A target that is a class. Its prediction is a probability for each class."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from bdl_assets.core.arrays import Array
from bdl_assets.core.errors import InputError
from bdl_assets.models.predict.heads import ClassHead, Head, HeadName
from bdl_assets.models.predict.networks import Component
from bdl_assets.models.predict.probabilities import (
    ClassCalibration,
    TemperatureScaling,
    log_loss,
    of_true_class,
    softmax,
    total,
)
from bdl_assets.models.tasks.task import LEVEL, Columns, Label, Task
from bdl_assets.nets.likelihood import Categorical, Likelihood
from bdl_assets.tables import notes
from bdl_assets.tables.categories import BOOLEANS, Levels, as_categories
from bdl_assets.tables.limits import MAX_CLASSES
from bdl_assets.tables.notes import Note
from bdl_assets.tables.options import Roles, TableError
from bdl_assets.tables.typed import as_text
from bdl_assets.tables.values import Cells

_MAX_RESPONSES = 8


@dataclass(frozen=True)
class ClassTask(Task[Array]):
    """y is a class's index, or −1 for a class that the model lacks."""

    classes: tuple[Label, ...] = field()

    name = stored_name = "classification"
    region_noun = "sets"
    importance_error = "log_loss"
    recipe_file = "class_recipes.toml"
    default_head = "classes"
    calibration_type = ClassCalibration

    @classmethod
    def suits(cls, cells: Cells, roles: Roles) -> bool:
        name = roles.target
        return bool(roles.task or (cells.kind(name) == "category" and len(cells.written(name))))

    @classmethod
    def read(cls, cells: Cells, roles: Roles) -> pd.Series:
        """Spellings of one category all become the commonest of them.

        If all are booleans, or plainly written numbers, they get that type, and `NA` is missing.
        """
        name = roles.target
        categories = cells.categories(name, name in roles.keep_case)
        written = set(categories[cells.written(name).index])
        labels: dict[str, Label | None] = {each: _number(each) for each in written}
        if written == BOOLEANS.keys():
            labels = {category: bool(value) for category, value in BOOLEANS.items()}
        elif None in labels.values() or not written:
            spellings = pd.DataFrame({"category": categories, "text": cells.text(name)})
            commonest = spellings.value_counts().sort_index().groupby("category").idxmax()
            labels = {category: text for category, text in commonest if category}
        return pd.Series([labels.get(category) for category in categories], dtype=object)

    @classmethod
    def learn(cls, targets: pd.Series, name: str) -> tuple[Self, Array]:
        indices, classes = pd.factorize(targets, sort=True)
        if len(classes) == 1:
            raise InputError(f"the target {name!r} is constant: every row has the same class.")
        if len(classes) > MAX_CLASSES:
            raise TableError(
                f"the target {name!r} has {len(classes):,} different values, such as"
                f" {str(classes[0])[:40]!r}, and the limit is {MAX_CLASSES} classes.",
                suggests_misreading=True,
            )
        return cls(tuple(classes)), indices

    def read_new(self, cells: Cells, name: str) -> Array:
        text, known = cells.text(name), as_text(pd.Series(self.classes, dtype=object))
        indices = np.full(len(text), -1)
        for keep_case in (True, False):  # the exact spelling comes first
            if (spellings := as_categories(known, keep_case)).is_unique:
                found = cells.indices(name, Levels(spellings.tolist()), keep_case)
                indices = np.where(indices < 0, found, indices)
        missing = (text == "").to_numpy(bool)
        if not isinstance(self.classes[0], str):
            missing = ~text.index.isin(cells.written(name).index)
        return np.where(missing, np.nan, indices)

    def notes(self, cells: Cells, roles: Roles, y: Array, numeric: Columns) -> list[Note]:
        return [
            *notes.first_placeholder_warnings(numeric),
            *notes.merge_warnings(cells, roles.target, roles.target in roles.keep_case),
            *notes.missing_like_notes(cells, roles.target, self.classes),
        ]

    def of_rows(self, inputs: Array, y: Array) -> tuple[Self, list[Note]]:
        counts = np.bincount(y, minlength=len(self.classes))
        return self, list(notes.rare_class_warnings(self.classes, counts))

    def responses(self, y: Array, exposure: Array) -> tuple[Array, Array]:
        """The indicators of the commonest classes. Of two classes, one tells all."""
        counts = np.bincount(y)
        commonest = np.argsort(-counts, kind="stable")[: 1 if len(counts) == 2 else _MAX_RESPONSES]
        indicators = y[:, None] == commonest
        return (indicators - indicators.mean(axis=0)) / indicators.std(axis=0).clip(1e-9), exposure

    def strata(self, y: Array) -> Array:
        return y

    def head(self, name: HeadName, y: Array, exposure: Array) -> Head:
        return ClassHead(len(self.classes))

    def pilot(self, y: Array, responses: Array) -> tuple[Likelihood, Array, Array]:
        likelihood = Categorical(len(self.classes))
        return likelihood, y, likelihood.targets(y) - 1 / len(self.classes)

    def calibrated(
        self, component: Component, outputs: Array, y: Array, masses: Array
    ) -> Component:
        scaling = TemperatureScaling.fit(_pooled(outputs[None]), y, masses)
        return replace(component, calibration=scaling)

    def of_outputs(self, component: Component, outputs: Array) -> Array:
        return self.point(component, _pooled(outputs))

    def disagreement(self, component: Component, outputs: Array) -> Array:
        """The share of the entropy that is mutual information between class and network."""
        each, count = self.point(component, outputs), len(outputs)
        overall, within = _entropy(sum(each) / count), sum(_entropy(each)) / count
        return ((overall - within) / overall.clip(1e-300)).clip(0, 1)

    def point(self, component: Component, outputs: Array) -> Array:
        return component.calibration(outputs)

    def slopes(self, component: Component, outputs: Array, targets: Array) -> Array:
        probabilities = self.point(component, outputs)
        direction = np.eye(outputs.shape[1])[targets] - probabilities
        scale = component.calibration.factor * of_true_class(probabilities, targets)
        return scale[:, None] * direction

    def forecast(self, prediction: Array, y: Array) -> Array:
        return of_true_class(prediction, y)[:, None]

    def loss(self, forecasts: Array, y: Array, weights: Array) -> Array:
        return np.average(log_loss(forecasts[..., 0]), axis=1, weights=weights)

    def mix(self, parts: Sequence[Array], shares: Sequence[float] | Array) -> Array:
        return np.asarray(sum(share * part for share, part in zip(shares, parts, strict=True)))

    def among(self, prediction: Array, points: Array, doubt: Array) -> tuple[Array, Array]:
        mean = np.asarray(sum(points)) / len(points)
        mixed = prediction + doubt[:, None] * (mean - prediction)
        information = _entropy(mean) - sum(_entropy(points)) / len(points)
        return mixed, doubt * information / _entropy(mixed).clip(1e-300)

    def spread_out(
        self, prediction: Array, epistemic: Array, factors: Array
    ) -> tuple[Array, Array]:
        """Noise in the logits acts much as dividing them does."""
        flatter = softmax(-log_loss(prediction) / factors[:, None])
        flatter = np.where(factors[:, None] > 1, flatter, prediction)
        before, after = (_entropy(each) for each in (prediction, flatter))
        return flatter, (after - before) / after.clip(1e-300)

    def level_losses(self, prediction: Array, y: Array) -> Array:
        return self.point_losses(prediction, y)

    def point_of(self, prediction: Array) -> Array:
        return prediction

    def uncertainty(self, prediction: Array) -> Array:
        return _entropy(prediction)

    def columns(
        self, prediction: Array, epistemic: Array, calibration: ClassCalibration, level: float
    ) -> Columns:
        epistemic = epistemic.clip(0, 1)
        entropy, labels = _entropy(prediction), np.array(self.classes, object)
        names = np.array([str(label).replace("|", r"\|") for label in labels], object)
        sets = ["|".join(names[row]) for row in calibration.sets(prediction, level)]
        return {
            "class": labels[prediction.argmax(axis=1)],
            **{f"p_{label}": each for label, each in zip(labels, prediction.T, strict=True)},
            "set": np.array(sets, object),
            "epistemic": epistemic * entropy,
            "aleatoric": entropy - epistemic * entropy,
        }

    def covers(
        self, prediction: Array, calibration: ClassCalibration, y: Array, level: float
    ) -> Array:
        return of_true_class(calibration.sets(prediction, level), y).astype(bool)

    def point_scores(self, points: Array, y: Array) -> Columns:
        labels = np.array([*map(str, self.classes), None], object)
        return {
            "label": labels[y.astype(int)],
            "predicted": labels[points.argmax(axis=1)],
            "confidence": points.max(axis=1),
            "probability": of_true_class(points, y),
        }

    def point_losses(self, points: Array, y: Array) -> Array:
        return log_loss(of_true_class(points, y))

    def scores(self, prediction: Array, calibration: ClassCalibration, y: Array) -> Columns:
        return self.point_scores(prediction, y) | {
            "set_size": calibration.sets(prediction, LEVEL).sum(axis=1),
            "covered": self.covers(prediction, calibration, y, LEVEL),
        }

    def errors(self, scores: pd.DataFrame, weights: Array) -> dict[str, float]:
        wrong = scores["label"] != scores["predicted"]
        return {
            "log_loss": float(np.average(log_loss(scores["probability"]), weights=weights)),
            "error_rate": float(np.average(wrong, weights=weights)),
        }

    def misses(self, scores: pd.DataFrame) -> dict[str, float]:
        unknown = int(scores["label"].isna().sum())
        return {"set_size": float(scores["set_size"].mean()), "unknown_class": unknown}

    def metrics(self, scores: pd.DataFrame, weights: Array) -> dict[str, float]:
        errors = self.errors(scores, weights)
        return {"nll": errors["log_loss"], "error_rate": errors["error_rate"]}


def _number(text: str) -> int | float | None:
    """It is None if the number would be written another way, as `01` and `1.10` would."""
    if not re.fullmatch(r"-?\d{1,18}(\.\d+)?", text):
        return None
    number = float(text) if "." in text else int(text)
    return number if str(number) == text else None


def _entropy(probabilities: Any) -> Array:
    return 0.0 - total(probabilities * np.log(probabilities.clip(1e-300, 1)))


def _pooled(outputs: Array) -> Array:
    """Logits from [fold, member, row, class].

    A fold's members are averaged as probabilities, and the calibration sees that. It cannot see
    how folds disagree, so they are averaged as logarithms, which makes them no less sure.
    """
    by_fold = np.log(sum(softmax(outputs).swapaxes(0, 1)) + 1e-30)
    return np.asarray(sum(by_fold)) / len(by_fold)
