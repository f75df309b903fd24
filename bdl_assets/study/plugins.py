"""The keys of a study file that name a user's own methods, networks and metrics."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product
from typing import Any

from bdl_assets.core.errors import InputError
from bdl_assets.core.plugins import Plugin
from bdl_assets.evaluation.metrics import METRICS
from bdl_assets.inference import METHODS
from bdl_assets.inference.black_box import FEWEST_DRAWS, BlackBoxConfig
from bdl_assets.inference.settings import Training
from bdl_assets.study.cells import OUR_NETWORK, Variant
from bdl_assets.study.loader import StudyFile
from bdl_assets.study.schema import as_list

_GIVEN = ("width", "depth", "seed")


@contextmanager
def naming(where: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {str(error).removesuffix('.')}.") from None


def own_method_axes(written: dict[str, Any]) -> dict[str, dict[str, list[Any]]]:
    """By `module:function`, each setting's different values."""
    return {
        reference: {
            key: list({repr(value): value for value in as_list(values)}.values())
            for key, values in (settings.items() if isinstance(settings, dict) else ())
        }
        for reference, settings in written.get("methods", {}).items()
        if ":" in reference
    }


def own_variants(file: StudyFile, draws: int) -> Iterator[Variant]:
    taken = dict.fromkeys([*METHODS, *file.document.get("methods", {})], "a method of ours")
    for reference, axes in own_method_axes(file.document).items():
        written = file.document["methods"][reference]
        with naming(f'{file.source}: methods."{reference}"'):
            _check_settings(written)
            function = Plugin.find(reference, file.folder)
            _claim_name(function, taken)
            given = _GIVEN if BlackBoxConfig(function).takes_shape else ["seed"]
            keywords = dict.fromkeys([*given, *axes])
            example = ", ".join(["x", "y", *(f"{key}=…" for key in keywords)])
            function.check_call(example, None, None, **keywords)
        for values in product(*axes.values()):
            settings = dict(zip(axes, values, strict=True))
            swept = [f"{k}={v}" for k, v in settings.items() if isinstance(written[k], list)]
            config = BlackBoxConfig(
                function, tuple(sorted(settings.items())), max(draws, FEWEST_DRAWS)
            )
            yield Variant(function.name, ",".join(swept) or "default", Training(), config)


def _check_settings(written: object) -> None:
    if not isinstance(written, dict):
        raise InputError("it should be a table of settings, which may be empty")
    for key, value in written.items():
        if key in _GIVEN:
            raise InputError(f"{key} is given by the study, so it cannot be a setting")
        if len({*map(str, as_list(value))}) < len({*map(repr, as_list(value))}):
            raise InputError(f"{key} has two values that are written alike, as 1 and '1' are")
        if value == []:
            raise InputError(f"{key} = [] sweeps nothing. To pass an empty list, write [[]]")
        try:
            json.dumps(value)
        except TypeError:
            raise InputError(f"{key} holds a date or a time. Write it as text") from None


def _claim_name(function: Plugin, taken: dict[str, str]) -> None:
    if owner := taken.get(function.name.lower()):
        raise InputError(f"{owner} is named {function.name} too. Rename the function")
    taken[function.name.lower()] = function.reference


def own_network(file: StudyFile, reference: str) -> Plugin | None:
    if reference == OUR_NETWORK:
        return None
    with naming(f'{file.source}: training.network = "{reference}"'):
        function = Plugin.find(reference, file.folder)
        function.check_call("inputs, outputs, width, depth", 1, 1, 1, 1)
    return function


def own_metrics(file: StudyFile) -> Iterator[Plugin]:
    taken = dict.fromkeys(METRICS, "a metric of ours")
    for reference in dict.fromkeys(file.checked.metrics):
        with naming(f'{file.source}: metrics = "{reference}"'):
            if reference in METRICS:
                raise InputError("ours are always scored. To judge by one, list it in [verdicts]")
            function = Plugin.find(reference, file.folder)
            _claim_name(function, taken)
            function.check_call("y, draws", None, None)
        yield function
