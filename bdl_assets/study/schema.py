"""The keys that study files share. Each kind of study makes its schema of these and its own."""

import dataclasses
import re
from collections.abc import Callable
from typing import Annotated, Any, Literal, get_type_hints

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    WrapValidator,
    create_model,
)

from bdl_assets.core.plugins import PATTERN
from bdl_assets.data.noise import NOISES
from bdl_assets.data.signals import MAX_ORDER, OF_ANY_DIMENSION, SHAPES
from bdl_assets.data.spec import DataSpec
from bdl_assets.inference import BASELINES, METHODS
from bdl_assets.inference.prior import LEARNT, PriorScale
from bdl_assets.inference.settings import MAX_DRAWS, Training
from bdl_assets.study.cells import OUR_NETWORK
from bdl_assets.tables.options import DateOrder, Reading, TaskName

NAME = r"[a-z][a-z0-9_-]{0,39}"
NAME_RULE = "a name is a lower-case letter, then up to 39 of a-z, 0-9, _ and -"
MAX_WIDTH, MAX_DEPTH, MAX_POINTS = 4096, 64, 1_000_000


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


def section(title: str, /, **keys: Any) -> type[BaseModel]:
    """A TOML table that takes these keys and no others. Each is a (type, default) pair."""
    return create_model(title, __base__=_Strict, **keys)


def lower_case(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _signal(name: str) -> str:
    known = ["polynomial", *SHAPES, *OF_ANY_DIMENSION, "digits", "table"]
    if lower_case(name) in known:
        return name.strip().lower()
    if not re.fullmatch(PATTERN, name):
        raise ValueError(f"choose from {', '.join(known)}, or name your own as module:function")
    return name


def as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _number_or_learnt(value: object, as_number: Callable[[object], float]) -> object:
    if isinstance(value, str) and value != LEARNT:
        raise ValueError(f'it should be a number or "{LEARNT}"')
    return value if value == LEARNT else as_number(value)


def one_or_more(kind: Any, **bounds: Any) -> Any:
    """One value, or a list of at least one."""
    bounded: Any = Annotated[kind, Field(**bounds)]
    if kind == PriorScale:  # its bounds apply to a number only
        bounded = Annotated[float, Field(**bounds), WrapValidator(_number_or_learnt)]
    item = Annotated[bounded, BeforeValidator(lower_case)]
    return Annotated[list[item], Field(min_length=1), BeforeValidator(as_list)]


def _sweepable(settings: type, **more: Any) -> type[BaseModel]:
    kinds = get_type_hints(settings)
    fields: dict[str, Any] = {
        field.name: (one_or_more(kinds[field.name], **field.metadata), [field.default])
        for field in dataclasses.fields(settings)
    }
    return section(f"{settings.__name__}Section", **fields, **more)


_Points = Annotated[int, Field(ge=2, le=MAX_POINTS)]

_Signal: Any = Annotated[str, AfterValidator(_signal)]
Name: Any = Annotated[str, Field(pattern=f"^{NAME}$")]

_Texts: Any = Annotated[list[str], BeforeValidator(as_list)]
_Tokens: Any = Annotated[list[Annotated[str, BeforeValidator(str)]], BeforeValidator(as_list)]
TABLE_KEYS: dict[str, Any] = {
    **dict.fromkeys(("file", "target", "group", "time", "weight", "exposure"), (str | None, None)),
    **dict.fromkeys(("separator", "sheet"), (str | None, None)),
    **dict.fromkeys(("drop", "category", "keep_case"), (_Texts, [])),
    "task": (TaskName | None, None),
    "na": (_Tokens, []),
    "decimal": (Literal[".", ","] | None, None),
    "encoding": (str, Reading.encoding),
    "skip": (Annotated[int, Field(ge=0, le=10**9)], Reading.skip),
    "header": (bool, Reading.header),
    "dates": (DateOrder | None, None),
}

_DataBlock = section(
    "DataBlock",
    signal=(_Signal, "polynomial"),
    orders=(one_or_more(int, ge=1, le=MAX_ORDER), [None]),
    noises=(one_or_more(Literal[tuple(NOISES)]), ["gaussian"]),
    snr_db=(one_or_more(float, ge=-40, le=120), [20.0]),
    centre_noise=(bool, True),
    fresh_signal=(bool, None),
    ood=(Annotated[Literal["beyond", "gap"], BeforeValidator(lower_case)], "beyond"),
    ood_reach=(Annotated[float, Field(ge=1e-3, le=10)] | None, None),
    dimensions=(one_or_more(int, ge=1, le=256), [1]),
    random_labels=(one_or_more(bool), [False]),
    train_size=(one_or_more(int, ge=2, le=MAX_POINTS), [DataSpec.train_size]),
    validation_size=(_Points, DataSpec.validation_size),
    test_size=(_Points, DataSpec.test_size),
    ood_size=(_Points, DataSpec.ood_size),
    **TABLE_KEYS,
)

ARCHITECTURE_KEYS: dict[str, Any] = {
    "widths": (one_or_more(int, ge=1, le=MAX_WIDTH), ...),
    "depths": (one_or_more(int, ge=1, le=MAX_DEPTH), ...),
}
_Grid = section(
    "GridSection",
    **ARCHITECTURE_KEYS,
    ensemble_sizes=(one_or_more(int, ge=1, le=MAX_DRAWS), [1, 5, 10, 20, 30, 40]),
)
_Training = _sweepable(Training)


def _method_sections(training: type[BaseModel], **more: Any) -> dict[str, Any]:
    """Each method takes its own settings, and its own values for the keys of `training`."""
    return {
        name: (_sweepable(method.Config, training=(training, training()), **more), None)
        for name, method in METHODS.items()
    }


_Methods = section("MethodsSection", **_method_sections(_Training))


def default_section(method: str) -> Any:
    """The table of a method that the file does not name."""
    return getattr(_Methods.model_validate({method: {}}), method)


DESIGN_KEYS: dict[str, Any] = {
    "data": (one_or_more(_DataBlock), ...),
    "training": (_Training, _Training()),
    "methods": (_Methods, None),
}
TOP_KEYS: dict[str, Any] = {
    "name": (Name, ...),
    "title": (Annotated[str, Field(max_length=300)], ""),
    "replicates": (Annotated[int, Field(ge=1)], 10),
    "seed": (Annotated[int, Field(ge=0, lt=2**63)], 0),
}
GROWTH_KEYS: dict[str, Any] = {"max_replicates": (int | None, None)}
# Of a file that is one design. `model` tells a model's search from a sweep.
SINGLE_GRID_KEYS: dict[str, Any] = (
    TOP_KEYS | GROWTH_KEYS | {"model": (bool, False), "grid": (_Grid, ...)} | DESIGN_KEYS
)


def _without_own_methods(methods: object) -> object:
    """Their settings are free, and `study.plugins` reads them from the file as it is written."""
    if not isinstance(methods, dict):
        return methods
    return {name: settings for name, settings in methods.items() if ":" not in name}


_OpenTraining = create_model(
    "OpenTrainingSection",
    __base__=_Training,
    network=(Annotated[_Texts, Field(min_length=1)], [OUR_NETWORK]),
)
_OpenMethods: Any = section(
    "MethodsSection",
    **_method_sections(_OpenTraining, grid=(section("OwnGridSection", **ARCHITECTURE_KEYS), None)),
    **{name: (_sweepable(each.Config), None) for name, each in BASELINES.items()},
)
# These replace their namesakes in a sweep, which may have baselines and bring its own code.
OPEN_KEYS: dict[str, Any] = {
    "metrics": (_Texts, []),
    "training": (_OpenTraining, _OpenTraining()),
    "methods": (Annotated[_OpenMethods, BeforeValidator(_without_own_methods)], None),
}
