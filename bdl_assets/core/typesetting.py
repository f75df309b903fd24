"""Tables as Markdown and as LaTeX, with numbers rounded by their uncertainty. Text stays text."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

_MARKDOWN = re.compile(r"([\\`*_\[\]<>|&~$#!])")
_LATEX = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    # After a line break, LaTeX would take these for its arguments.
    **{sign: f"{{{sign}}}" for sign in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\textasciigrave{}",
    "–": "--",
    "±": r"$\pm$",
    "×": r"$\times$",
    "÷": r"$\div$",
    "−": "$-$",
    "∞": r"$\infty$",
    "α": r"$\alpha$",
}
_LIGATURE = re.compile(r"(?<=-)(?=-)|(?<=')(?=')")
_MINUS = re.compile(r"(?<![^\s(])-(?=\d)")


@dataclass(frozen=True)
class Entry:
    text: str
    bold: bool = False


@dataclass(frozen=True)
class TextTable:
    columns: Sequence[str]
    numeric: Sequence[bool]  # by column; these are aligned to the right
    rows: Sequence[Sequence[Entry]]

    def markdown(self) -> str:
        rule = ["---:" if numeric else "---" for numeric in self.numeric]
        header, *body = self._lines(markdown_text, "**{}**")
        return "\n".join(f"| {' | '.join(line)} |" for line in [header, rule, *body])

    def latex(self) -> str:
        """It needs the package booktabs."""
        header, *body = (
            " & ".join(line) + r" \\" for line in self._lines(latex_text, r"\textbf{{{}}}")
        )
        alignment = "".join("r" if numeric else "l" for numeric in self.numeric)
        lines = [r"\toprule", header, r"\midrule", *body, r"\bottomrule"]
        return "\n".join([rf"\begin{{tabular}}{{{alignment}}}", *lines, r"\end{tabular}"])

    def _lines(self, escape: Callable[[str], str], bold: str) -> list[list[str]]:
        return [
            [
                (bold if entry.bold and entry.text.strip() else "{}").format(escape(entry.text))
                for entry in row
            ]
            for row in [list(map(Entry, self.columns)), *self.rows]
        ]


def markdown_text(text: str) -> str:
    return _MARKDOWN.sub(r"\\\1", _one_line(text))


def latex_text(text: str) -> str:
    parts = _LIGATURE.split(_MINUS.sub("−", _one_line(text)))
    return "{}".join(part.translate(str.maketrans(_LATEX)) for part in parts)


def _one_line(text: str) -> str:
    return " ".join("".join(each if each.isprintable() else " " for each in text).split())


def rounded(value: float, stderr: float) -> tuple[str, str]:
    """Both at the place of the error's first digit, or of its second if the first is 1 or 2."""
    if not (math.isfinite(value) and math.isfinite(stderr) and stderr > 0):
        return f"{value:.4g}", f"{stderr:.2g}"
    digits, exponent = f"{stderr:.1e}".split("e")
    places = (float(digits) < 3) - int(exponent)
    if places > 8 or max(abs(value), stderr) >= 1e9:
        figures = math.floor(math.log10(abs(value) or stderr)) + places
        return f"{value:.{min(max(figures, 0), 15)}e}", f"{stderr:.{int(float(digits) < 3)}e}"
    shown, error = (f"{round(each, places):z.{max(places, 0)}f}" for each in (value, stderr))
    return shown, error


def plus_minus(value: float, stderr: float) -> str:
    shown, error = rounded(value, stderr)
    return f"{shown} ± {error}" if math.isfinite(stderr) else shown
