"""An attack on a pretrained image classifier, as a study file asks for it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from bdl_assets.core.errors import InputError
from bdl_assets.core.identity import content_id, digest
from bdl_assets.study.definition import Study
from bdl_assets.study.limits import check_study
from bdl_assets.study.loader import StudyFile
from bdl_assets.study.schema import TOP_KEYS, section

MAX_IMAGE_BYTES = 100_000_000
ATTACK_VERSION = 1  # raise it when an attack's result would change


@dataclass(frozen=True)
class ImageAttack:
    """The settings of the attack, from a study file's [image] table."""

    model: str = "microsoft/resnet-50"  # a name on the Hugging Face hub, or a folder
    target: str | None = None  # a class; if None, each replicate draws one at random
    radius: int = 4  # the largest change of a pixel, in levels of 255
    steps: int = 200  # the most gradient steps
    fingerprint: str | None = None  # a hash of the file; None for the sample photograph
    file: Path | None = field(default=None, compare=False)


@dataclass(frozen=True, kw_only=True)
class ImageStudy(Study):
    """A study that trains nothing. Each replicate attacks the same photograph."""

    image: ImageAttack

    @property
    def stored_kind(self) -> str:
        return "image"

    @property
    def identity(self) -> list[object]:
        return [(self.image, self.replicates, self.seed)]

    @property
    def image_ids(self) -> list[str]:
        return [
            content_id("image", ATTACK_VERSION, self.image, replicate, self.seed)
            for replicate in range(self.replicates)
        ]


_IMAGE_SECTION = section(
    "ImageSection",
    file=(str | None, None),
    target=(str | None, None),
    model=(str, ImageAttack.model),
    radius=(Annotated[int, Field(ge=1, le=255)], ImageAttack.radius),
    steps=(Annotated[int, Field(ge=1, le=10_000)], ImageAttack.steps),
)
_TOP_KEYS: dict[str, Any] = TOP_KEYS | {"replicates": (Annotated[int, Field(ge=1, le=1000)], 10)}
SCHEMA = section("ImageFile", **_TOP_KEYS, image=(_IMAGE_SECTION, ...))


def build_study(file: StudyFile) -> ImageStudy:
    study = ImageStudy(**file.study_fields, designs=(), ensemble_sizes=(1,), image=_attack(file))
    check_study(study)
    return study


def _attack(file: StudyFile) -> ImageAttack:
    table = file.checked.image
    settings = table.model_dump(exclude={"file"})
    if (model_folder := file.folder / table.model).is_dir():
        settings["model"] = str(model_folder.resolve())
    if table.file is None:
        return ImageAttack(**settings)
    path = (file.folder / Path(table.file).expanduser()).resolve()
    try:
        if path.stat().st_size > MAX_IMAGE_BYTES:
            raise InputError(f"{path}: an image has at most {MAX_IMAGE_BYTES // 10**6} MB.")
        return ImageAttack(**settings, fingerprint=digest(path.read_bytes()), file=path)
    except OSError as error:
        raise InputError(f"{file.source}: the image {path}: {error.strerror}.") from error
