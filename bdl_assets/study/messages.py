"""Saying what is wrong with a study file: the key, the value, and what would do."""

import json
import re
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from bdl_assets.inference import BASELINES
from bdl_assets.study.schema import NAME_RULE

_MAX_FAULTS = 10


def explain(
    source: str, error: ValidationError, document: dict[str, Any], schema: type[BaseModel]
) -> str:
    # A misspelt key is also a missing one, and the misspelling is the one to name first.
    faults = sorted(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
    return "\n".join(
        f"{source}: {_sentence(fault, document, schema)}" for fault in faults[:_MAX_FAULTS]
    )


def nearest(word: str, choices: Iterable[str]) -> str | None:
    return next(iter(get_close_matches(word.lower(), list(choices), n=1)), None)


def _sentence(fault: Any, document: dict[str, Any], schema: type[BaseModel]) -> str:
    key, kind = _key(fault["loc"], document), fault["type"]
    value = json.dumps(fault["input"], default=str, ensure_ascii=False)[:80]
    if kind == "extra_forbidden" and re.search(r"(methods\..*:.*|training\.network)$", key):
        return f"{key} names code of your own, which works in a sweep only."
    if kind == "extra_forbidden" and fault["loc"][-2:] in [("methods", each) for each in BASELINES]:
        return f"{key} has no architecture, and works in a sweep only."
    if kind == "extra_forbidden":
        suggestion = _suggestion(fault["loc"], schema)
        return f"{key} is not a setting (it is given as {value}). {suggestion}"
    if kind == "missing":
        needs = {"grid": ": add [grid] with widths and depths", "data": ": add a [[data]] block"}
        return f"{key} is required{needs.get(key, '')}."
    reason = {
        "too_short": "give at least one value",
        "string_pattern_mismatch": f"{NAME_RULE}; free text goes in title",
        "model_type": "it should be a table",
    }.get(kind, fault["msg"].replace("Input should", "it should").removeprefix("Value error, "))
    return f"{key} = {value} is not allowed: {reason}."


def _key(location: tuple[str | int, ...], document: dict[str, Any]) -> str:
    """The dotted key. Blocks are counted from 1 where there are several."""
    names = [part for part in location if isinstance(part, str)]
    blocks = document.get(names[0])
    several = isinstance(blocks, list) and len(blocks) > 1
    if several and len(location) > 1 and isinstance(location[1], int):
        names[0] += f"[{location[1] + 1}]"
    return ".".join(names)


def _suggestion(location: tuple[str | int, ...], schema: type[BaseModel]) -> str:
    *parents, word = (part for part in location if isinstance(part, str))
    keys = list(_keys(schema))
    siblings = [key for key in keys if list(key[:-1]) == parents]
    misplaced = [key for key in keys if key[-1] == word]
    for candidates in (misplaced, siblings, keys):
        by_name = {key[-1]: key for key in sorted(candidates, key=len)[::-1]}
        if match := nearest(word, by_name):
            return f"Did you mean {'.'.join(by_name[match])}?"
    return f"Choose from {', '.join(key[-1] for key in siblings)}."


def _keys(kind: Any, prefix: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        for name, field in kind.model_fields.items():
            yield (*prefix, name)
            yield from _keys(field.annotation, (*prefix, name))
    for argument in get_args(kind):
        yield from _keys(argument, prefix)
