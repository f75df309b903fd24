"""A campaign's figures. In each module, `read` runs the SQL and `draw` plots the results."""

import textwrap

from bdl_assets.core.formatting import printable
from bdl_assets.reporting.figure import Source, Tables


def read_campaign(source: Source) -> None:
    source.query("campaign", f"SELECT goal, target, best FROM campaigns WHERE {source.in_study}")


def target_label(data: Tables) -> str:
    return textwrap.fill(printable(data["campaign"]["target"][0]), 36, max_lines=2, placeholder="…")
