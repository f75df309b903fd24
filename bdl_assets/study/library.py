"""The presets, and users' study files."""

import re
from pathlib import Path

from bdl_assets.core.errors import InputError
from bdl_assets.core.identity import content_id
from bdl_assets.study.definition import Study
from bdl_assets.study.loader import parse_study, read_study, toml_value
from bdl_assets.study.schema import NAME, NAME_RULE
from bdl_assets.study.table import slug

STUDIES_FOLDER = Path("studies")
_PRESETS = Path(__file__).with_name("presets")


def preset_names() -> list[str]:
    return sorted(path.stem for path in _PRESETS.glob("*.toml"))


def preset(name: str) -> Study:
    return parse_study((_PRESETS / f"{name}.toml").read_text(encoding="utf-8"), "preset")


def is_reserved(name: str) -> bool:
    return name in preset_names()


def user_study(path: Path) -> Study:
    study = read_study(path)
    if is_reserved(study.name) and path.resolve().parent != _PRESETS.resolve():
        raise InputError(f'{path}: name = "{study.name}" is reserved for a preset. Choose another.')
    return study


def with_image(study: Study, file: Path) -> Study:
    """The preset on a user's photograph is a study of its own, so that both are kept."""
    if study.name != "image-attack":
        raise InputError("--image is for the preset image-attack. In a study file, set image.file.")
    path = str(file.expanduser().resolve())
    name = "-".join(filter(None, ["image", slug(file.stem)[:26], content_id(path)[:6]]))
    text = study.text.replace(study.name, name, 1) + f"file = {toml_value(path)}\n"
    return parse_study(text, "--image")


def study_files() -> list[Path]:
    return sorted(STUDIES_FOLDER.glob("*.toml"))


def create_study_file(name: str) -> Path:
    if not re.fullmatch(NAME, name):
        raise InputError(f"{name!r} cannot name a study: {NAME_RULE}.")
    if is_reserved(name):
        raise InputError(f"{name!r} is reserved for a preset. Choose another name.")
    path = STUDIES_FOLDER / f"{name}.toml"
    if path.exists():
        raise InputError(f"{path} exists already, and was left as it is.")
    template = Path(__file__).with_name("template.toml").read_text(encoding="utf-8")
    STUDIES_FOLDER.mkdir(exist_ok=True)
    path.write_text(template.replace("NAME", name), encoding="utf-8")
    return path
