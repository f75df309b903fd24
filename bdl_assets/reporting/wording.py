"""Numbers, datasets, models and verdicts as they stand in a sentence."""

import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence

from bdl_assets.core.formatting import count, in_words, listed, percent
from bdl_assets.stats.bounds import Verdict

MIXED, UNTESTED = "mixed", "untested"
_CHARACTERS_PER_WORD = 6  # so that a limit on characters is also one on words
# Of verdicts that are equally common, the one that claims least prevails.
_MOST_CAUTIOUS_FIRST = (
    Verdict.EXPLORATORY, Verdict.INCONCLUSIVE, Verdict.NOT_SUPPORTED, Verdict.SUPPORTED,
)  # fmt: skip


def number(value: float | None, spec: str = "#.3g") -> str:
    """`format`, but a dash for no value, and never more digits than a reader can take in."""
    if value is None or math.isnan(value):
        return "–"
    if math.isinf(value):
        return "∞" if value > 0 else "-∞"
    if abs(value) >= 1e6 and spec.endswith(("f", "%")):
        return percent(value) if spec.endswith("%") else f"{value:.3g}"
    return format(value, spec).removesuffix(".")


def span(values: Collection[int]) -> str:
    low, high = int(min(values)), int(max(values))
    return f"{low:,}" if low == high else f"{low:,} to {high:,}"


def shortened(text: str, most: int) -> str:
    """At most `most` characters, and few words. An ellipsis marks the cut."""
    words = text.split()
    kept = " ".join(words[: most // _CHARACTERS_PER_WORD + 1])
    if kept == " ".join(words) and len(kept) <= most:
        return kept
    return kept[: most - 1].rstrip(" ,.-…") + "…"


def short_names(names: Sequence[str], most: int) -> dict[str, str]:
    """Shortens each name to `most` characters, and keeps different names different."""
    parts = {name: re.findall(r"[-, ]*[^-, ]+", name) for name in names}
    shared = set.intersection(*map(set, parts.values())) if names else set()
    short = {}
    for name, kept in parts.items():
        text = name
        # What all the names have in common tells least, so it goes first, from the end.
        for index in reversed(range(1, len(kept))):
            if len(text) > most and kept[index] in shared:
                kept[index] = "…"
                text = re.sub("…+[-, ]*", "…", "".join(kept))
        short[name] = shortened(text, most)
    uses = Counter(short.values())
    return {
        name: text if uses[text] == 1 else f"{text[: most - 5].rstrip('…')}…#{place}"
        for place, (name, text) in enumerate(short.items(), 1)
    }


def spaced_out(variant: str) -> str:
    """A variant's name with spaces, so that a line can break between its settings."""
    return re.sub(r",(?=\w+=)", ", ", variant)


def dataset_title(dataset: str) -> str:
    match = re.fullmatch(r"(.+?)-([a-z_]+)-([\d.]+)db(?:-(.*))?", dataset)
    if not match:
        return dataset
    signal, noise, snr, rest = match.groups()
    signal = re.sub(r"^poly0*(\d+)$", r"Order \1", signal)
    noise = noise.title() if noise in ("gaussian", "rayleigh") else noise.replace("_", "-")
    return f"{signal}, {noise}, {snr} dB" + (f", {rest}" if rest else "")


def model_name(method: str, variant: str) -> str:
    return method if variant == "default" else f"{method}, {spaced_out(variant)}"


def tally(verdicts: Iterable[str | None], worded: Callable[[str], str] = in_words) -> str:
    """Such as `supported in 4 and inconclusive in 2 of 6 cases`."""
    counts = Counter(verdicts)
    found = [verdict for verdict in Verdict if verdict in counts]
    if counts.total() == 1:
        return worded(found[0])
    parts = [f"{worded(verdict)} in {counts[verdict]:,}" for verdict in found]
    return f"{listed(parts)} of {count(counts.total(), 'case')}"


def sentences_of(text: str) -> list[str]:
    return re.split(r"(?<=\.) (?=[A-Z])", text)


def prevailing(verdicts: Iterable[str | None]) -> Verdict | None:
    """The most common verdict, if there is any."""
    counts = Counter(verdicts)
    found = [verdict for verdict in _MOST_CAUTIOUS_FIRST if verdict in counts]
    return max(found, key=counts.__getitem__, default=None)


def overall(verdicts: Iterable[str | None]) -> str:
    """The cases' verdict in a word, which none of them may contradict.

    It is `mixed` if some support a claim and others reject it. Otherwise a settled verdict needs
    more than half of the cases. Exploratory cases count only where there are no others.
    """
    counts = Counter(verdict for verdict in verdicts if verdict in _MOST_CAUTIOUS_FIRST)
    if not counts:
        return UNTESTED
    if counts[Verdict.SUPPORTED] and counts[Verdict.NOT_SUPPORTED]:
        return MIXED
    if set(counts) == {Verdict.EXPLORATORY}:
        return Verdict.EXPLORATORY
    for verdict in (Verdict.SUPPORTED, Verdict.NOT_SUPPORTED):
        if counts[verdict] > (counts.total() - counts[Verdict.EXPLORATORY]) / 2:
            return verdict
    return Verdict.INCONCLUSIVE


def typical_position(verdicts: Sequence[str | None], effects: Sequence[float]) -> int:
    """Which case to quote: of those with the prevailing verdict, the one with the median effect.

    It is a real case, so it has real bounds. Of two in the middle, it is the one with the smaller.
    """
    most_common = prevailing(verdicts)
    alike = [index for index, verdict in enumerate(verdicts) if most_common in (verdict, None)]
    known = sorted((i for i in alike if not math.isnan(effects[i])), key=effects.__getitem__)
    return known[(len(known) - 1) // 2] if known else alike[0]
