"""What a study file may say."""

import dataclasses
import re
from typing import Annotated, Any, Literal, get_type_hints

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, create_model

from bdl_assets.data import custom
from bdl_assets.data.noise import NOISES
from bdl_assets.data.signals import MAX_ORDER, SHAPES
from bdl_assets.data.spec import DataSpec
from bdl_assets.inference import METHODS
from bdl_assets.inference.settings import MOST_DRAWS, Training
from bdl_assets.tables.options import DateOrder, Reading

NAME = r"[a-z][a-z0-9_-]{0,39}"
NAME_RULE = "a name is a lower-case letter, then up to 39 of a-z, 0-9, _ and -"
MAX_WIDTH, MAX_DEPTH, MAX_POINTS = 4096, 64, 1_000_000


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


def _lower(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _signal(name: str) -> str:
    known = ["polynomial", *SHAPES, "table"]
    if _lower(name) in known:
        return name.strip().lower()
    if not re.fullmatch(custom.PATTERN, name):
        raise ValueError(f"choose from {', '.join(known)}, or name your own as module:function")
    return name


def _listed(value: object) -> object:
    return value if isinstance(value, list) else [value]


def _values(kind: Any, **bounds: Any) -> Any:
    """One value, or a list of at least one."""
    item = Annotated[kind, Field(**bounds), BeforeValidator(_lower)]
    return Annotated[list[item], Field(min_length=1), BeforeValidator(_listed)]


def _sweepable(settings: type) -> type[Table]:
    kinds = get_type_hints(settings)
    fields: dict[str, Any] = {
        field.name: (_values(kinds[field.name], **field.metadata), [field.default])
        for field in dataclasses.fields(settings)
    }
    return create_model(settings.__name__, __base__=Table, **fields)


_Points = Annotated[int, Field(ge=2, le=MAX_POINTS)]

_Signal: Any = Annotated[str, AfterValidator(_signal)]
_Name: Any = Annotated[str, Field(pattern=f"^{NAME}$")]

_Texts: Any = Annotated[list[str], BeforeValidator(_listed)]
_Tokens: Any = Annotated[list[Annotated[str, BeforeValidator(str)]], BeforeValidator(_listed)]
TABLE_KEYS: dict[str, Any] = {
    **dict.fromkeys(("file", "target", "group", "time", "separator"), (str | None, None)),
    **dict.fromkeys(("drop", "category"), (_Texts, [])),
    "na": (_Tokens, []),
    "decimal": (Literal[".", ","] | None, None),
    "encoding": (str, Reading.encoding),
    "skip": (Annotated[int, Field(ge=0, le=10**9)], Reading.skip),
    "header": (bool, Reading.header),
    "dates": (DateOrder | None, None),
}

DataBlock = create_model(
    "DataBlock",
    __base__=Table,
    signal=(_Signal, "polynomial"),
    orders=(_values(int, ge=1, le=MAX_ORDER), [None]),
    noises=(_values(Literal[tuple(NOISES)]), ["gaussian"]),
    snr_db=(_values(float, ge=-40, le=120), [20.0]),
    centre_noise=(bool, True),
    train_size=(_Points, DataSpec.train_size),
    validation_size=(_Points, DataSpec.validation_size),
    test_size=(_Points, DataSpec.test_size),
    ood_size=(_Points, DataSpec.ood_size),
    **TABLE_KEYS,
)

Grid = create_model(
    "Grid",
    __base__=Table,
    widths=(_values(int, ge=1, le=MAX_WIDTH), ...),
    depths=(_values(int, ge=1, le=MAX_DEPTH), ...),
    ensemble_sizes=(_values(int, ge=1, le=MOST_DRAWS), [1, 5, 10, 20, 30, 40]),
)

_Training = _sweepable(Training)
_methods: dict[str, Any] = {
    name: (_sweepable(method.Config), None) for name, method in METHODS.items()
}

StudyFile = create_model(
    "StudyFile",
    __base__=Table,
    name=(_Name, ...),
    title=(Annotated[str, Field(max_length=300)], ""),
    replicates=(Annotated[int, Field(ge=1)], 10),
    seed=(Annotated[int, Field(ge=0, lt=2**63)], 0),
    model=(bool, False),
    data=(_values(DataBlock), ...),
    grid=(Grid, ...),
    training=(_Training, _Training()),
    methods=(create_model("Methods", __base__=Table, **_methods), None),
)
