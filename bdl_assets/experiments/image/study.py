"""An attack on a pretrained image classifier, as a study file asks for it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from bdl_assets.core.errors import InputError
from bdl_assets.core.identity import digest

MAX_IMAGE_BYTES = 100_000_000
ATTACK_VERSION = 1  # raise it when an attack would come out otherwise


@dataclass(frozen=True)
class ImageAttack:
    model: str = "microsoft/resnet-50"  # on the Hugging Face hub, or a folder
    target: str | None = None  # a class; else each replicate draws its own
    radius: int = 4  # of 255 levels
    steps: int = 200  # at most
    fingerprint: str | None = None  # of the file; None for the sample photograph
    file: Path | None = field(default=None, compare=False)

    @classmethod
    def of(cls, block: Any, folder: Path, source: str) -> Self:
        settings = block.model_dump(exclude={"file"})
        if (folder / block.model).is_dir():
            settings["model"] = str((folder / block.model).resolve())
        if block.file is None:
            return cls(**settings)
        file = (folder / Path(block.file).expanduser()).resolve()
        try:
            if file.stat().st_size > MAX_IMAGE_BYTES:
                raise InputError(f"{file}: an image has at most {MAX_IMAGE_BYTES // 10**6} MB.")
            return cls(**settings, fingerprint=digest(file.read_bytes()), file=file)
        except OSError as error:
            raise InputError(f"{source}: the image {file}: {error.strerror}.") from error
