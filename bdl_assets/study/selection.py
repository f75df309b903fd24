"""Picking some of a study's datasets by their labels."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from bdl_assets.core.errors import InputError
from bdl_assets.study.definition import Study

_MAX_LISTED = 8


def select_datasets(study: Study, wanted: Iterable[str]) -> frozenset[str] | None:
    """The labels that any of `wanted` picks; None, for all, if nothing is wanted.

    Each is a label, a pattern such as `poly02-*`, or some of a label's hyphenated parts, such as
    `gaussian` or `poly02-10db`.
    """
    labels = [spec.label for spec in study.data]
    selected: set[str] = set()
    for text in wanted:
        if not (matching := _matching(text.strip().lower(), labels)):
            known = ", ".join(labels[:_MAX_LISTED]) or "none"
            if len(labels) > _MAX_LISTED:
                known += f" and {len(labels) - _MAX_LISTED:,} more"
            raise InputError(f"{study.name} has no dataset that matches {text!r}. It has: {known}.")
        selected.update(matching)
    return frozenset(selected) or None


def _matching(text: str, labels: list[str]) -> list[str]:
    parts = set(text.split("-"))
    return [label for label in labels if fnmatchcase(label.lower(), text)] or [
        label for label in labels if parts <= set(label.lower().split("-"))
    ]
