"""Finding studies: presets, files in ./studies, and those that a warehouse has run."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

from bdl_assets.errors import InputError
from bdl_assets.store.layout import Layout
from bdl_assets.store.manifest import manifests
from bdl_assets.study.library import preset, preset_names, study_files, user_study
from bdl_assets.study.loader import parse_study
from bdl_assets.study.messages import nearest
from bdl_assets.study.model import Study


def known_studies(layout: Layout) -> tuple[dict[str, Study], list[str]]:
    """The studies by name, and what is wrong with those that cannot be read.

    A file in ./studies is newer word on a study than the definition that was last run.
    """
    loaders: list[Callable[[], Study]] = [
        *(
            partial(parse_study, stored.text, "warehouse", Path(stored.folder))
            for stored in manifests(layout)
        ),
        *(partial(preset, name) for name in preset_names()),
        *(partial(user_study, path) for path in study_files()),
    ]
    studies: dict[str, Study] = {}
    problems = []
    for load in loaders:
        try:
            study = load()
        except InputError as error:
            problems.append(str(error))
            continue
        other = studies.get(study.name)
        if other and other.source != "warehouse":
            problems.append(f'{study.source}: name = "{study.name}" is taken by {other.source}.')
        else:
            studies[study.name] = study
    return dict(sorted(studies.items())), problems


def find_study(wanted: str | os.PathLike[str], layout: Layout) -> Study:
    """By a preset's name, a file's path, or the name of a known study."""
    name, path = str(wanted), Path(wanted)
    if name in preset_names():
        return preset(name)
    if path.is_file() or path.suffix or len(path.parts) > 1:
        return user_study(path)
    for file in study_files():
        if file.stem == name:
            return user_study(file)
    studies, problems = known_studies(layout)
    if name not in studies:
        close = nearest(name, studies)
        hint = f"Did you mean {close}?" if close else f"The studies are {', '.join(studies)}."
        raise InputError("\n".join([f"There is no study or file {name!r}. {hint}", *problems]))
    return studies[name]
