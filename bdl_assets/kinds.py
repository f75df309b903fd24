"""The registry of the kinds of study, and the loader that knows them all."""

from pathlib import Path

from bdl_assets.campaigns.kind import CAMPAIGNS
from bdl_assets.experiments.image.kind import IMAGE_ATTACKS
from bdl_assets.experiments.kind import EXPERIMENTS
from bdl_assets.pipeline.kind import Kinds
from bdl_assets.study.defaults import DEFAULTS, Defaults
from bdl_assets.study.definition import Study
from bdl_assets.study.loader import load_study, read_text
from bdl_assets.sweeps.kind import SWEEPS
from bdl_assets.tabular.kind import MODELS

# The first that recognises a file reads it. A sweep is whatever the others leave.
KINDS: Kinds = (EXPERIMENTS, IMAGE_ATTACKS, CAMPAIGNS, MODELS, SWEEPS)


def parse_study(
    text: str, source: str = "study", path: Path | None = None, defaults: Defaults = DEFAULTS
) -> Study:
    return load_study(text, source, path, KINDS, defaults)


def read_study(path: Path, defaults: Defaults = DEFAULTS) -> Study:
    return parse_study(read_text(path), str(path), path.resolve(), defaults)
