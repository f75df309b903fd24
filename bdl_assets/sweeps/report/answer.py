"""A sweep's first screen: what to build, the paper's claims in a word each, and the limits."""

from collections import Counter
from collections.abc import Iterator, Sequence

from bdl_assets.core.formatting import count, listed
from bdl_assets.reporting.answer import Answer, SectionLink
from bdl_assets.reporting.reader import FIT_COUNTS, GAPS, Reader
from bdl_assets.reporting.wording import short_names, span
from bdl_assets.stats.bounds import EXPLORATORY_UP_TO
from bdl_assets.sweeps.choice import Choice, read_choices
from bdl_assets.sweeps.criteria import Criteria, measure_in_words
from bdl_assets.sweeps.report import claims, race, recommendations, tuning, uncertainty

_FIGURE = "what_to_build"
_MOST_ROWS = 8  # up to here every dataset is shown
_SAMPLE_ROWS = 3  # of a larger study, whose other datasets are a link away
_DATASET_CHARACTERS = 26

_DATASETS = "SELECT DISTINCT dataset FROM datasets WHERE study = $study ORDER BY ALL"
_BETTER_BASELINES = """
SELECT method, count(DISTINCT dataset) AS datasets FROM findings WHERE study = $study
  AND finding = 'a_network_beats_the_baseline' AND verdict = 'not_supported' AND effect_high < 0
GROUP BY ALL ORDER BY ALL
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
    shown = choices if len(choices) <= _MOST_ROWS else choices[:_SAMPLE_ROWS]
    more = SectionLink(
        count(len(choices) - len(shown), "more dataset"), recommendations.SECTION.name
    )
    reasons = [*_settings_in_common(choices), *_how_sure(reader, choices)]
    return Answer(
        headline=_headline(choices, datasets),
        reason=" ".join(reasons),
        table=_table(reader, choices, datasets, criteria.margin)[: 1 + len(shown)],
        more=more if len(shown) < len(choices) else None,
        claims=verdicts,
        claims_title="" if raced else title,
        notes=[*_edges(reader, choices), *_limits(reader, choices)],
        figure="race" if raced else _FIGURE,
    )


def _why_no_choice(reader: Reader) -> str:
    if not reader.definition["models"]:
        return "Nothing to build: the study has no network."
    if reader.rows(GAPS):
        return "Nothing to build yet: the study is incomplete."
    counts = reader.rows(FIT_COUNTS)
    if counts and all(row["collapsed"] + row["diverged"] == row["fits"] for row in counts):
        return "Nothing to build: every fit collapsed or diverged."
    return "Nothing to build yet: the study has not been judged."


def _headline(choices: Sequence[Choice], datasets: dict[str, str]) -> str:
    """`datasets` holds the short names of all that the study has."""
    width, depth, size = (span([c.sizes[axis] for c in choices]) for axis in choices[0].sizes)
    methods = [method for method, _ in Counter(c.method for c in choices).most_common()]
    network = (
        f"{' or '.join(methods)} at width {width} and depth {depth}, with an ensemble of {size}"
    )
    if len(datasets) == 1:
        return f"Build {network}."
    if len(choices) == 1:
        return f"For {datasets[choices[0].dataset]}, build {network}."
    if len({(choice.method, *choice.sizes.values()) for choice in choices}) > 1:
        return f"Depending on the dataset, build {network}."
    if len(choices) == len(datasets):
        return f"For every dataset, build {network}."
    return f"For {len(choices):,} of {len(datasets):,} datasets, build {network}."


def _settings(choice: Choice) -> list[str]:
    """A star marks a value that ends its list."""
    return [
        f"{key} = {value}{'*' if key in choice.settings_on_edge else ''}"
        for key, value in choice.settings.items()
    ]


def _shared(choices: Sequence[Choice], method: str) -> list[str]:
    first, *others = (_settings(choice) for choice in choices if choice.method == method)
    return [setting for setting in first if all(setting in other for other in others)]


def _settings_in_common(choices: Sequence[Choice]) -> Iterator[str]:
    for method in dict.fromkeys(choice.method for choice in choices):
        if shared := _shared(choices, method):
            yield f"For {method}, set {listed(shared)}."
    if any("members" in choice.settings for choice in choices):
        yield "The ensemble counts draws, and members counts networks."


def _how_sure(reader: Reader, choices: Sequence[Choice]) -> Iterator[str]:
    if race.was_raced(reader):
        yield "A network that stopped early may be better."
    elif any(choice.compared > 1 for choice in choices):
        within = f"shown to be within {Criteria.read(reader).margin_in_words}"
        yield f"A size is sure if its validation error is {within} of the best size's."
    if reader.definition["models"] > 1:
        yield "The model had the least validation error, but its lead is not tested."


def _table(
    reader: Reader, choices: Sequence[Choice], datasets: dict[str, str], margin: float
) -> list[list[str]]:
    """The column of models holds only what the headline and the reason leave open."""
    several = len({choice.method for choice in choices}) > 1
    table = [
        ["Dataset", "Model" if several else "Settings", "Width × depth", "Ensemble", "How sure"]
    ]
    for choice in choices:
        shared, edges = _shared(choices, choice.method), _axes_at_edge(reader, choice)
        own = [setting for setting in _settings(choice) if setting not in shared]
        width, depth, size = (
            f"{size}*" if axis in edges else str(size) for axis, size in choice.sizes.items()
        )
        model = ", ".join([choice.method, *own] if several else own)
        table.append(
            [datasets[choice.dataset], model, f"{width} × {depth}", size, choice.how_sure(margin)]
        )
    if not any(row[1] for row in table[1:]):
        return [[row[0], *row[2:]] for row in table]
    return table


def _axes_at_edge(reader: Reader, choice: Choice) -> list[str]:
    """The axes on which the grid offered a choice, and a value beyond it might have won."""
    return [
        axis
        for axis, size in choice.sizes.items()
        if len(grid := reader.definition[axis]) > 1 and (size == grid[-1] or size == grid[0] > 1)
    ]


def _edges(reader: Reader, choices: Sequence[Choice]) -> Iterator[str]:
    if any(_axes_at_edge(reader, choice) or choice.settings_on_edge for choice in choices):
        yield "* At an end of the values tried: one beyond it may be better."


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
    total = count(reader.definition["datasets"], "dataset")
    for row in reader.rows(_BETTER_BASELINES):
        yield f"On {row['datasets']:,} of {total}, {row['method']} beats the best network."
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
