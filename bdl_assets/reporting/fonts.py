"""Installed fonts for the characters that matplotlib's own lacks, such as Chinese and Japanese."""

import logging
import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from threading import Event
from typing import TypeVar

import matplotlib
from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

Drawn = TypeVar("Drawn")

_MISSING_GLYPH = re.compile(r"Glyph (\d+) .*missing from")
_UNSUPPORTED_SCRIPT = "Matplotlib currently does not support"  # follows some missing glyphs
_REGULAR_WEIGHT = 400
_EXAMPLES = 5  # of the missing characters, in the warning
_warned = Event()


def with_fallback_fonts(draw: Callable[[], Drawn]) -> Drawn:
    """Calls `draw`, and again with more fonts if glyphs were missing. A process warns only once."""
    drawn, missing = _noting_missing(draw)
    if families := _families_with(missing):
        with matplotlib.rc_context({"font.family": matplotlib.rcParams["font.family"] + families}):
            drawn, missing = _noting_missing(draw)
    if missing and not _warned.is_set():
        _warned.set()
        logging.getLogger(__name__).warning(
            "Figures show boxes for characters that no installed font has, such as %s; install a"
            " font that has them, delete the figures folder in the warehouse's report, and run"
            " again.",
            " ".join(sorted(missing)[:_EXAMPLES]),
        )
    return drawn


def _noting_missing(draw: Callable[[], Drawn]) -> tuple[Drawn, set[str]]:
    """The result, and the printable characters that had no glyph. Other warnings are passed on."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", _MISSING_GLYPH.pattern)
        warnings.filterwarnings("ignore", _UNSUPPORTED_SCRIPT)
        drawn = draw()
    missing = set()
    for warning in caught:
        if match := _MISSING_GLYPH.match(str(warning.message)):
            missing.add(chr(int(match[1])))
        else:
            warnings.showwarning(
                warning.message, warning.category, warning.filename, warning.lineno
            )
    return drawn, set(filter(str.isprintable, missing))


def _families_with(characters: set[str]) -> list[str]:
    """A few font families that between them have as many of the characters as any can."""
    if not characters:
        return []
    glyphs = {}
    for family, path in _installed_families().items():
        with suppress(OSError, RuntimeError):  # the font was removed, or is damaged
            font = FT2Font(path)
            glyphs[family] = {each for each in characters if font.get_char_index(ord(each))}
    families = []
    while any(glyphs.values()):
        best = max(glyphs, key=lambda family: len(glyphs[family]))
        families.append(best)
        glyphs = {family: found - glyphs[best] for family, found in glyphs.items()}
    return families


@cache
def _installed_families() -> dict[str, str]:
    """The file of each family's most regular face. Sans-serif families come first."""
    manager = font_manager.fontManager
    # matplotlib lists the fonts only when it is first used, and so misses those installed since.
    for path in sorted(set(font_manager.findSystemFonts()) - {e.fname for e in manager.ttflist}):
        with suppress(OSError, RuntimeError, ValueError):  # a font that it cannot use
            manager.addfont(path)

    def preference(entry: font_manager.FontEntry) -> tuple[bool, int, bool, str]:
        weight = int(font_manager.weight_dict.get(str(entry.weight), entry.weight))
        return (
            entry.style != "normal",
            abs(weight - _REGULAR_WEIGHT),
            "Sans" not in entry.name,
            entry.name,
        )

    families: dict[str, str] = {}
    for entry in sorted(manager.ttflist, key=preference):
        if "lastresort" not in entry.name.replace(" ", "").lower():  # it has a box for everything
            families.setdefault(entry.name, entry.fname)
    return families
