"""The record that a study's last run failed, so that its older results are not taken for new."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from html import escape
from pathlib import Path

from bdl_assets.core.errors import is_interrupted_query
from bdl_assets.core.files import write_atomically
from bdl_assets.core.ownership import InTheWayError, Ledger
from bdl_assets.store.layout import FORMAT, Layout
from bdl_assets.store.manifest import study_names

_BANNER = re.compile(rb'<body>\n(<p id="failed".*?</p>\n)?', re.DOTALL)


@contextmanager
def recording_failure(layout: Layout, study: str, copy: Path | None = None) -> Iterator[None]:
    """Whatever fails within is recorded as the study's last run. Ctrl-C is no failure.

    `copy` is a copy of its report outside the warehouse, which is marked too. It travels with a
    model, and the cause may quote a cell, so it only says where to find that.
    """
    try:
        yield
    except Exception as error:
        if is_interrupted_query(error):
            raise
        cause = str(error) or type(error).__name__
        _record(layout, study, cause)
        if copy:
            _mark_report(copy, "bdl status gives the cause.")
        raise


def _record(layout: Layout, study: str, cause: str) -> None:
    """Marks a study that was run before, and its report. The cause itself may be a full disk."""
    with suppress(OSError):
        if study in study_names(layout):
            record = {"format": FORMAT, "cause": cause}
            write_atomically(failure_path(layout, study), json.dumps(record).encode())
            _mark_report(layout.report(study), cause)


def _mark_report(report: Path, cause: str) -> None:
    banner = (
        '<body>\n<p id="failed" role="alert"><strong>The last run failed, so this report is from an'
        f" earlier one.</strong> {escape(cause)}</p>\n"
    ).encode(errors="backslashreplace")
    with suppress(OSError, InTheWayError):
        if (ledger := Ledger(report.parent)).holds(report.name):
            ledger.write({report.name: _BANNER.sub(lambda _: banner, report.read_bytes(), count=1)})


def clear_failure(layout: Layout, study: str) -> None:
    failure_path(layout, study).unlink(missing_ok=True)


def last_failure(layout: Layout, study: str) -> str | None:
    try:
        return str(json.loads(failure_path(layout, study).read_bytes())["cause"])
    except FileNotFoundError:
        return None
    except (ValueError, KeyError, TypeError):
        return "The record of its cause is damaged."


def failure_path(layout: Layout, study: str) -> Path:
    return layout.studies / study / "failure.json"
