"""Attacks on a photograph, as a kind of study."""

import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar

import tomlkit

from bdl_assets.core.errors import InputError
from bdl_assets.core.formatting import count, slug
from bdl_assets.core.identity import content_id
from bdl_assets.experiments import report
from bdl_assets.experiments.answer import image_answer
from bdl_assets.experiments.image.stages import (
    attack_images,
    check_attack,
    seconds_left,
    store_finding,
)
from bdl_assets.experiments.image.study import SCHEMA, ImageStudy, build_study
from bdl_assets.experiments.stages import measurements_stage, verdicts_stage
from bdl_assets.pipeline.stage import Stage
from bdl_assets.pipeline.stages import metrics_stage
from bdl_assets.reporting.answer import Answer
from bdl_assets.reporting.figure import FigureSpec
from bdl_assets.reporting.finding import Paragraph
from bdl_assets.reporting.methods_text import methods_section
from bdl_assets.reporting.reader import Reader
from bdl_assets.reporting.sections import FIGURES, MISSING, Overview, replicates_in_words
from bdl_assets.study.definition import Study
from bdl_assets.study.loader import StudyFile, check_document

_PRESET = "image-attack"
_FIGURE = FigureSpec(
    name="image_attack",
    title="An attack on a photograph",
    description="The first replicate, with the change magnified to the whole range of colours. The"
    " classifier looks only at the middle of an image, so the border is unchanged. The folder"
    " images, beside this report, has every PNG file. After Example 3.1. The sample photograph"
    " is by danielbuechele on Flickr (CC BY 2.0), as scikit-learn ships it.",
    module="bdl_assets.experiments.image.figure",
    version=2,
)
_ATTACKS = """
SELECT replicate, seed, target_class, steps, definition_id
FROM image_attacks JOIN studies USING (study) JOIN figures USING (study)
WHERE study = $study AND figure = $figure ORDER BY ALL
"""
_STEPS = """
SELECT count(*) AS attacks, max(largest_change) AS change, max(steps) AS steps
FROM image_attacks WHERE study = $study HAVING attacks > 0
"""


def _method_sentences(reader: Reader) -> Iterator[str]:
    for row in reader.rows(_STEPS):
        yield (
            f"We attacked one photograph {count(row['attacks'], 'time')} by projected gradient"
            f" steps toward a target class, with at most {count(row['steps'], 'step')} and a change"
            f" of at most {row['change']}/255 in any pixel. Each result was saved as PNG and"
            " classified again."
        )


class ImageAttacks:
    """The `StudyKind` of attacks on a pretrained image classifier."""

    stored_names = ("image",)
    schema = SCHEMA
    tables = ("image_attacks",)  # declared with the other tables of experiments
    sections = (report.FINDINGS, MISSING, FIGURES, methods_section(_method_sentences))
    lineage: ClassVar[Mapping[str, str]] = {"Attacks": _ATTACKS}
    open_datasets = None

    def recognises(self, document: Mapping[str, Any]) -> bool:
        return "image" in document

    def build(self, file: StudyFile) -> ImageStudy:
        return build_study(file)

    def stages(self, study: ImageStudy) -> list[Stage]:
        measurements = measurements_stage(
            "An attack on the photograph for each replicate.",
            attack_images,
            seconds_left=seconds_left,
            preflight=check_attack,
        )
        return [metrics_stage(study), measurements, verdicts_stage(attack_images, store_finding)]

    def figures(self, study: ImageStudy) -> list[FigureSpec]:
        return [_FIGURE]

    def answer(self, reader: Reader) -> Answer:
        return image_answer(reader)

    def findings(self, reader: Reader) -> list[Paragraph]:
        return report.paragraphs(reader)

    def overview(self, reader: Reader) -> Overview:
        return Overview(f"{replicates_in_words(reader)} of an attack")


IMAGE_ATTACKS = ImageAttacks()


def with_image(study: Study, file: Path) -> Study:
    """The preset on a user's photograph. It gets a new name, so that both studies are kept."""
    if study.name != _PRESET:
        raise InputError(
            f"Only the preset {_PRESET} can be run on another photograph, and this study is"
            f" {study.name}. In a study file, set image.file."
        )
    path = str(file.expanduser().resolve())
    name = "-".join(filter(None, ["image", slug(file.stem)[:26], content_id(path)[:6]]))
    document = tomllib.loads(study.text)
    document["name"] = name
    document["image"]["file"] = path
    checked = check_document(document, IMAGE_ATTACKS, _PRESET)
    text = tomlkit.dumps(document)
    return build_study(StudyFile(IMAGE_ATTACKS, document, checked, text, source=_PRESET))
