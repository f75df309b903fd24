"""Finding studies: presets, files in ./studies, and those that a warehouse has run."""

import os
import re
import tomllib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from bdl_assets.core.errors import InputError
from bdl_assets.core.files import write_new
from bdl_assets.kinds import parse_study, read_study
from bdl_assets.store.layout import Layout
from bdl_assets.store.manifest import (
    Manifest,
    manifest_of,
    manifest_path,
    readable_manifests,
    study_names,
)
from bdl_assets.store.registration import as_stored
from bdl_assets.study.defaults import DEFAULTS, Defaults
from bdl_assets.study.definition import Study
from bdl_assets.study.loader import read_document, read_text
from bdl_assets.study.messages import nearest
from bdl_assets.study.schema import NAME, NAME_RULE, as_list

STUDIES_FOLDER = Path("studies")
_PRESETS = Path(__file__).with_name("study") / "presets"
# A user's study could have had these names before the presets did, so it goes before them.
_UNRESERVED = ("narrow", "rule")


@dataclass(frozen=True)
class BrokenStudy:
    """A study that cannot be read."""

    file: Path  # the study file, or the manifest of a study that only the warehouse knows
    message: str  # where the mistake is, and what it is
    stored_name: str | None = None  # the name of a study that only the warehouse knows

    def __str__(self) -> str:
        return self.message


def preset_names() -> list[str]:
    return sorted(path.stem for path in _PRESETS.glob("*.toml"))


def preset(name: str) -> Study:
    return parse_study((_PRESETS / f"{name}.toml").read_text(encoding="utf-8"), "preset")


def is_reserved(name: str) -> bool:
    return name in preset_names() and name not in _UNRESERVED


def _means_preset(name: str, layout: Layout) -> bool:
    if name not in _UNRESERVED:
        return is_reserved(name)
    with suppress(InputError):
        if manifest_of(layout, name).file:
            return False
    for file in study_files():
        with suppress(InputError):  # it is reported where the file is loaded
            if name in (file.stem, read_document(file).get("name")):
                return False
    return True


def _defaults_of(path: Path, layout: Layout) -> Defaults:
    """A study keeps the defaults of its first run, though its file is edited or moved."""
    if (name := read_document(path).get("name")) in study_names(layout):
        with suppress(InputError):  # a damaged manifest is reported where it is needed
            stored = manifest_of(layout, str(name))
            if stored.file == str(path.resolve()) or stored.text == read_text(path):
                return stored.defaults
    return DEFAULTS


def user_study(path: Path, layout: Layout) -> Study:
    study = read_study(path, _defaults_of(path, layout))
    if is_reserved(study.name) and path.resolve().parent != _PRESETS.resolve():
        raise InputError(f'{path}: name = "{study.name}" is reserved for a preset. Choose another.')
    return study


def study_files() -> list[Path]:
    return sorted(STUDIES_FOLDER.glob("*.toml"))


def create_study_file(name: str) -> Path:
    if not re.fullmatch(NAME, name):
        raise InputError(f"{name!r} cannot name a study: {NAME_RULE}.")
    if is_reserved(name):
        raise InputError(f"{name!r} is reserved for a preset. Choose another name.")
    path = STUDIES_FOLDER / f"{name}.toml"
    template = _PRESETS.with_name("template.toml").read_text(encoding="utf-8")
    STUDIES_FOLDER.mkdir(exist_ok=True)
    write_new(path, template.replace("NAME", name).encode())
    return path


def known_studies(layout: Layout) -> tuple[dict[str, Study], list[BrokenStudy]]:
    """The studies by name, and those that cannot be read, each of them once."""
    studies: dict[str, Study] = {}
    broken: list[BrokenStudy] = []

    def add(load: Callable[[], Study], file: Path, stored_name: str | None = None) -> None:
        try:
            study = as_stored(layout, load())
        except InputError as error:
            message = str(error)
        except Exception as error:  # one file must not take the other studies down
            message = f"{file}: it cannot be read ({type(error).__name__}: {error})."
        else:
            if (other := studies.setdefault(study.name, study)) is study:
                return
            message = f'{study.source}: name = "{study.name}" is taken by {other.source}.'
        broken.append(BrokenStudy(file, message, stored_name))

    for name in preset_names():
        if _means_preset(name, layout):
            add(partial(preset, name), _PRESETS / f"{name}.toml")
    for path in study_files():
        add(partial(user_study, path, layout), path)
    # Unlike Path.resolve in Python 3.11, realpath survives a link to itself.
    reported = {os.path.realpath(study.file) for study in broken}
    files = {stored.name: stored.file for stored in readable_manifests(layout)}
    for name in study_names(layout):
        if name not in studies and files.get(name) not in reported:
            add(partial(_run_before, name, layout), manifest_path(layout, name), name)
    return dict(sorted(studies.items())), broken


def _run_before(name: str, layout: Layout) -> Study:
    """Reads a study from its file as it is now, or from the warehouse's copy if that is gone."""
    stored = manifest_of(layout, name)
    path = Path(stored.file) if stored.file else None
    if path and path.is_file() and (study := read_study(path, stored.defaults)).name == name:
        return study
    return _from_copy(stored)


def _from_copy(stored: Manifest) -> Study:
    path = Path(stored.file) if stored.file else None
    return parse_study(stored.text, f"the warehouse's copy of {stored.name}", path, stored.defaults)


def as_last_run(name: str, layout: Layout) -> Study:
    """Reads a study from the warehouse's copy, whatever has since been done to its file."""
    if name not in (names := study_names(layout)):
        raise InputError(
            f"No study {name!r} was run here. There are: {', '.join(names) or 'none'}."
        )
    return _from_copy(manifest_of(layout, name))


def with_raised_cap(study: Study, layout: Layout) -> Study | None:
    """A study that was run, from its file, if the only edit since is a higher `max_replicates`."""
    with suppress(InputError):  # a broken file is reported where it is loaded
        edited = _run_before(study.name, layout)
        otherwise = replace(edited, max_replicates=study.max_replicates)
        if edited.looks[-1] > study.looks[-1] and otherwise.definition_id == study.definition_id:
            return edited
    return None


def warehouse_study(name: str, layout: Layout) -> Study:
    """As `find_study`, but a study that was run goes before a like-named file in this folder."""
    was_run = name in study_names(layout) and not _means_preset(name, layout)
    return _run_before(name, layout) if was_run else find_study(name, layout)


def stored_name(wanted: str | os.PathLike[str], layout: Layout) -> str:
    """The name under which `wanted` was last run. Its file is not read, as it may be broken."""
    files = {os.path.realpath(path) for path in (wanted, STUDIES_FOLDER / f"{wanted}.toml")}
    stored = [each.name for each in readable_manifests(layout) if each.file in files]
    # A file whose study was renamed has been run under several names.
    stored.sort(key=lambda name: manifest_path(layout, name).stat().st_mtime)
    return stored[-1] if stored else str(wanted)


def table_files(stored: Manifest) -> list[Path]:
    """The files of the tables that a study names, found without reading them."""
    folder = Path(stored.file).parent if stored.file else Path.cwd()
    document = tomllib.loads(stored.text)
    names = [block.get("file") for block in as_list(document.get("data", []))]
    names.append(document.get("suggest", {}).get("candidates"))
    files = [folder / Path(name).expanduser() for name in names if name]
    if "watch" in document and (watched := folder / Path(document["watch"]).expanduser()).exists():
        files.append(watched)
    return files


def find_study(wanted: str | os.PathLike[str], layout: Layout) -> Study:
    """Finds a study by a preset's name, a file's path, or the name of a known study."""
    name, path = str(wanted), Path(wanted)
    if _means_preset(name, layout):
        return preset(name)
    if path.is_file() or path.suffix or len(path.parts) > 1:
        return user_study(path, layout)
    for file in study_files():
        if file.stem == name:
            return user_study(file, layout)
    for file in study_files():
        with suppress(InputError):
            if (study := user_study(file, layout)).name == name:
                return study
    if name in study_names(layout):
        return _run_before(name, layout)
    studies, broken = known_studies(layout)
    close = nearest(name, studies)
    hint = f"Did you mean {close}?" if close else f"The studies are {', '.join(studies)}."
    raise InputError("\n".join([f"There is no study or file {name!r}. {hint}", *map(str, broken)]))
