"""What a study file may say."""

import dataclasses
import re
from typing import Annotated, Any, Literal, get_type_hints

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, create_model

from bdl_assets.data import custom
from bdl_assets.data.noise import NOISES
from bdl_assets.data.signals import MAX_ORDER, OF_ANY_DIMENSION, SHAPES
from bdl_assets.data.spec import DataSpec
from bdl_assets.experiments.designs import KINDS
from bdl_assets.experiments.image.study import ImageAttack
from bdl_assets.inference import METHODS
from bdl_assets.inference.settings import MOST_DRAWS, Training
from bdl_assets.tables.options import DateOrder, Reading
from bdl_assets.work.measuring import Attacks

NAME = r"[a-z][a-z0-9_-]{0,39}"
NAME_RULE = "a name is a lower-case letter, then up to 39 of a-z, 0-9, _ and -"
MAX_WIDTH, MAX_DEPTH, MAX_POINTS = 4096, 64, 1_000_000


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


def _lower(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _signal(name: str) -> str:
    known = ["polynomial", *SHAPES, *OF_ANY_DIMENSION, "digits", "table"]
    if _lower(name) in known:
        return name.strip().lower()
    if not re.fullmatch(custom.PATTERN, name):
        raise ValueError(f"choose from {', '.join(known)}, or name your own as module:function")
    return name


def listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _values(kind: Any, **bounds: Any) -> Any:
    """One value, or a list of at least one."""
    item = Annotated[kind, Field(**bounds), BeforeValidator(_lower)]
    return Annotated[list[item], Field(min_length=1), BeforeValidator(listed)]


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

_Texts: Any = Annotated[list[str], BeforeValidator(listed)]
_Tokens: Any = Annotated[list[Annotated[str, BeforeValidator(str)]], BeforeValidator(listed)]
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
    dimensions=(_values(int, ge=1, le=256), [1]),
    random_labels=(_values(bool), [False]),
    train_size=(_values(int, ge=2, le=MAX_POINTS), [DataSpec.train_size]),
    validation_size=(_Points, DataSpec.validation_size),
    test_size=(_Points, DataSpec.test_size),
    ood_size=(_Points, DataSpec.ood_size),
    **TABLE_KEYS,
)

_shapes: dict[str, Any] = {
    "widths": (_values(int, ge=1, le=MAX_WIDTH), ...),
    "depths": (_values(int, ge=1, le=MAX_DEPTH), ...),
}
Grid = create_model(
    "Grid",
    __base__=Table,
    **_shapes,
    ensemble_sizes=(_values(int, ge=1, le=MOST_DRAWS), [1, 5, 10, 20, 30, 40]),
)

_Training = _sweepable(Training)
_methods: dict[str, Any] = {
    name: (_sweepable(method.Config), None) for name, method in METHODS.items()
}
_product: dict[str, Any] = {
    "data": (_values(DataBlock), ...),
    "training": (_Training, _Training()),
    "methods": (create_model("Methods", __base__=Table, **_methods), None),
}
_top: dict[str, Any] = {
    "name": (_Name, ...),
    "title": (Annotated[str, Field(max_length=300)], ""),
    "replicates": (Annotated[int, Field(ge=1)], 10),
    "seed": (Annotated[int, Field(ge=0, lt=2**63)], 0),
}
_growing: dict[str, Any] = _top | {"max_replicates": (int | None, None)}

StudyFile = create_model(
    "StudyFile", __base__=Table, **_growing, model=(bool, False), grid=(Grid, ...), **_product
)

_Attacks = create_model(
    "Attacks",
    __base__=Table,
    radii=(_values(float, gt=0, le=1e6), ...),
    steps=(Annotated[int, Field(ge=1, le=1000)], Attacks.steps),
    restarts=(Annotated[int, Field(ge=1, le=100)], Attacks.restarts),
    points=(Annotated[int, Field(ge=2, le=4096)], Attacks.points),
)
_Kind: Any = Annotated[Literal[tuple(KINDS)], BeforeValidator(_lower)]
_Experiment = create_model(
    "Experiment",
    __base__=Table,
    kind=(_Kind, ...),
    name=(_Name | None, None),
    grid=(create_model("Shapes", __base__=Table, **_shapes), ...),
    attacks=(_Attacks, None),
    **_product,
)
ExperimentsFile = create_model(
    "ExperimentsFile",
    __base__=Table,
    **_growing,
    ensemble_size=(Annotated[int, Field(ge=1, le=MOST_DRAWS)], 40),
    experiment=(_values(_Experiment), ...),
)

_Image = create_model(
    "Image",
    __base__=Table,
    file=(str | None, None),
    target=(str | None, None),
    model=(str, ImageAttack.model),
    radius=(Annotated[int, Field(ge=1, le=255)], ImageAttack.radius),
    steps=(Annotated[int, Field(ge=1, le=10_000)], ImageAttack.steps),
)
_fewer: dict[str, Any] = _top | {"replicates": (Annotated[int, Field(ge=1, le=1000)], 10)}
ImageFile = create_model("ImageFile", __base__=Table, **_fewer, image=(_Image, ...))


def schema_of(document: dict[str, Any]) -> type[Table]:
    if "experiment" in document:
        return ExperimentsFile
    return ImageFile if "image" in document else StudyFile
