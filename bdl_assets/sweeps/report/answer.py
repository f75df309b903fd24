"""A sweep's first screen: what to build, the paper's claims in a word each, and the limits."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from bdl_assets.core.formatting import count, in_words, listed
from bdl_assets.reporting.answer import Answer, SectionLink
from bdl_assets.reporting.reader import FIT_COUNTS, GAPS, MODELS, Reader
from bdl_assets.reporting.wording import model_name, short_names, span
from bdl_assets.stats.bounds import EXPLORATORY_UP_TO
from bdl_assets.sweeps.analysis.verdicts import CLAIMS
from bdl_assets.sweeps.choice import Choice, read_choices
from bdl_assets.sweeps.criteria import Criteria, measure_in_words
from bdl_assets.sweeps.report import claims, race, recommendations, tuning, uncertainty

_FIGURE = "what_to_build"
_WORDS = 108  # of 150; the page's heading, its links and the picture's labels have the rest
# What a phone has room for, beside the claims and the picture.
_LINES = 9  # shared by the notes and the table's rows
_DATASET_CHARACTERS, _MODEL_CHARACTERS = 26, 40

_DATASETS = "SELECT DISTINCT dataset FROM datasets WHERE study = $study ORDER BY ALL"
_BETTER_BASELINES = """
SELECT DISTINCT method FROM findings WHERE study = $study
  AND finding = 'a_network_beats_the_baseline' AND verdict = 'not_supported' AND effect_high < 0
ORDER BY ALL
"""


def answer(reader: Reader) -> Answer:
    choices, raced = read_choices(reader), race.was_raced(reader)
    verdicts = [] if raced else claims.in_a_word(reader)
    criteria = Criteria.read(reader)
    title = f"The paper's claims, by {measure_in_words(*criteria.leading)}"
    title += f", {tuning.scope_of_claims(reader)}"
    if not choices:
        return Answer(_why_no_choice(reader), claims=verdicts, claims_title=title)
    datasets = short_names([row["dataset"] for row in reader.rows(_DATASETS)], _DATASET_CHARACTERS)
    models = short_names([model_name(**row) for row in reader.rows(MODELS)], _MODEL_CHARACTERS)
    notes = [*_edges(reader, choices), *_limits(reader, choices)]
    whole = Answer(
        headline=_headline(choices, datasets, models),
        reason=_reason(choices, criteria, raced=raced, several_models=len(models) > 1),
        table=() if _are_alike(choices) else _table(reader, choices, datasets, models),
        claims=verdicts,
        claims_title="" if raced else title,
        notes=notes,
        figure="race" if raced else _FIGURE,
    )
    rows = _LINES - len(notes)
    if len({choice.model for choice in choices}) > 1:  # a model's name may take two lines
        rows //= 2
    # The longest that fits: rows give way first, then the reason, and never a note.
    for kept, reason in [*((n, whole.reason) for n in range(rows, 1, -1)), (2, ""), (1, "")]:
        brief = _with_rows(replace(whole, reason=reason), kept)
        if brief.words <= _WORDS:
            break
    return brief


def _with_rows(whole: Answer, rows: int) -> Answer:
    left_out = len(whole.table) - 1 - rows
    if left_out <= 0:
        return whole
    more = SectionLink(count(left_out, "more dataset"), recommendations.SECTION.name)
    return replace(whole, table=whole.table[: 1 + rows], more=more)


def _why_no_choice(reader: Reader) -> str:
    if not reader.definition["models"]:
        return "Nothing to build: the study has no network."
    if reader.rows(GAPS):
        return "Nothing to build yet: the study is incomplete."
    counts = reader.rows(FIT_COUNTS)
    if counts and all(row["collapsed"] + row["diverged"] == row["fits"] for row in counts):
        return "Nothing to build: every fit collapsed or diverged."
    return "Nothing to build yet: the study has not been judged."


def _are_alike(choices: Sequence[Choice]) -> bool:
    return (
        len(
            {(choice.model, *choice.sizes.values(), *choice.settings.items()) for choice in choices}
        )
        == 1
    )


def _headline(choices: Sequence[Choice], datasets: dict[str, str], models: dict[str, str]) -> str:
    """`datasets` and `models` hold the short names of all that the study has."""
    width, depth, size = (span([c.sizes[axis] for c in choices]) for axis in choices[0].sizes)
    network = f"width {width} and depth {depth}, with an ensemble of {size}"
    if _are_alike(choices) and choices[0].settings:
        network += f", at {listed(choices[0].settings_in_words)}"
    if len(models) > 1 and len({choice.model for choice in choices}) == 1:
        network += f" ({models[model_name(*choices[0].model)]})"
    if len(datasets) == 1:
        return f"Build {network}."
    if len(choices) == 1:
        return f"For {datasets[choices[0].dataset]}, build {network}."
    if _are_alike(choices) and len(choices) == len(datasets):
        return f"For every dataset, build {network}."
    if _are_alike(choices):
        return f"For {len(choices):,} of {len(datasets):,} datasets, build {network}."
    if len({tuple(choice.sizes.values()) for choice in choices}) == 1:
        one_model = len({choice.model for choice in choices}) == 1
        varying = "the settings depend" if one_model else "the model depends"
        return f"Build {network}; {varying} on the dataset."
    return f"Depending on the dataset, build {network}."


def _reason(
    choices: Sequence[Choice], criteria: Criteria, *, raced: bool, several_models: bool
) -> str:
    subject = "It is" if _are_alike(choices) else "Each is"
    cheapest = "the best model's cheapest" if several_models else "the cheapest"
    if several_models and all(choice.compared == 1 for choice in choices):
        return f"{subject} the network with the least error on validation rows."
    if raced:
        return (
            f"{subject} {cheapest} finalist that ties on validation rows. A network that stopped"
            " early may be better."
        )
    is_shown = all(choice.replicates > 1 and not choice.among_unconverged for choice in choices)
    shown = "shown to be " if is_shown else ""
    margin = criteria.margin_in_words
    unproven = sum((choice.excess_high or 0) >= criteria.margin for choice in choices)
    if unproven == len(choices):
        return f"{subject} best on validation rows, but may miss the true best by {margin} or more."
    reason = f"{subject} {cheapest} network {shown}within {margin} of the best on validation rows"
    return f"{reason}, or else that best." if unproven else f"{reason}."


def _table(
    reader: Reader, choices: Sequence[Choice], datasets: dict[str, str], models: dict[str, str]
) -> list[list[str]]:
    names_models = len({choice.model for choice in choices}) > 1
    table = [["Dataset", *(["Model"] if names_models else []), "Width", "Depth", "Ensemble"]]
    keys = sorted({key for choice in choices for key in choice.settings})
    table[0] += [in_words(key).capitalize() for key in keys]
    for choice in choices:
        model = [models[model_name(*choice.model)]] if names_models else []
        edges = _axes_at_edge(reader, choice)
        sizes = [f"{size}*" if axis in edges else str(size) for axis, size in choice.sizes.items()]
        values = {key: f"{choice.settings[key]}*" for key in choice.settings_on_edge}
        settings = [values.get(key) or choice.settings.get(key, "–") for key in keys]
        table.append([datasets[choice.dataset], *model, *sizes, *settings])
    return table


def _axes_at_edge(reader: Reader, choice: Choice) -> list[str]:
    """The axes on which the grid offered a choice, and a value beyond it might have won."""
    return [
        axis
        for axis, size in choice.sizes.items()
        if len(grid := reader.definition[axis]) > 1 and (size == grid[-1] or size == grid[0] > 1)
    ]


def _edges(reader: Reader, choices: Sequence[Choice]) -> Iterator[str]:
    edges = (_axes_at_edge(reader, choice) + choice.settings_on_edge for choice in choices)
    at_edge = [axes for axes in edges if axes]
    if at_edge and _are_alike(choices):
        names = [claim.axis for claim in CLAIMS if claim.axis_column in at_edge[0]]
        yield f"On the grid's edge: its {listed(names + choices[0].settings_on_edge)}."
    elif at_edge:
        yield f"* On the grid's edge, for {len(at_edge):,} of {len(choices):,} datasets."


def _limits(reader: Reader, choices: Sequence[Choice]) -> Iterator[str]:
    raced = race.was_raced(reader)
    if raced:
        yield f"Raced: {race.extent(reader)} were run, so the paper's claims have no verdict."
    if reader.rows(GAPS):
        unanswered = reader.definition["datasets"] - len(choices)
        if unanswered:
            yield f"Incomplete: no answer yet for {count(unanswered, 'dataset')}."
        else:
            yield "Incomplete: some cells are unscored."
    elif unanswered := reader.definition["datasets"] - len(choices):
        yield f"Every fit failed on {count(unanswered, 'dataset')}."
    if (fewest := min(choice.replicates for choice in choices)) <= EXPLORATORY_UP_TO:
        yield f"Too few replicates ({fewest}): a choice may be luck."
    if better := [row["method"] for row in reader.rows(_BETTER_BASELINES)]:
        yield f"On some data, {listed(better)} beats the best network."
    if any(choice.unconverged for choice in choices):
        yield "A chosen network's chains did not converge."
    methods = [row["method"] for row in reader.rows(FIT_COUNTS) if row["unconverged"]]
    if methods and not raced:
        yield f"Unconverged chains leave verdicts on {listed(methods)} inconclusive."
    if any(choice.failed for choice in choices):
        yield "Some chosen fits failed."
    if any(choice.ensemble_size == 1 for choice in choices):
        yield "An ensemble of 1 has no epistemic uncertainty."
    yield from uncertainty.off_the_data(reader, {choice.method for choice in choices})
