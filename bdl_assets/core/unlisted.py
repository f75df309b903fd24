"""Recognising the reports and figures of releases 0.1.0 and 0.2.0, which kept no ledger."""

import glob
import re
from base64 import b64encode
from collections.abc import Iterator
from pathlib import Path

from bdl_assets.core.files import is_plain_file

_PAGE = re.compile(
    rb'\s*<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n<meta name="viewport"'
    rb""".*\n<meta http-equiv="Content-Security-Policy" content="default-src 'none'; base-uri"""
    rb""" 'none'; form-action 'none'; img-src data:; style-src 'sha256-.*\n<link rel="icon" """
)
_RESOLUTION = b"pHYs" + (6299).to_bytes(4, "big") * 2  # a PNG of 160 dots an inch


def unlisted_files(folder: Path) -> Iterator[Path]:
    """Those in the folder of all reports, of one study's report, or of a model."""
    report = b""
    for path in filter(is_plain_file, (folder / "report.html", folder / "index.html")):
        if _PAGE.match(content := path.read_bytes()):
            report = content
            yield path
    for preview in folder.glob("figures/*.preview.png"):
        yield from _figure_files(preview, report)
    yield from filter(_is_plot, folder.glob("compare*.png"))
    for path in filter(is_plain_file, folder.glob("images/*.png")):
        if report and re.fullmatch(r"original|attacked-\d+", path.stem):
            yield path


def _figure_files(preview: Path, report: bytes) -> Iterator[Path]:
    """The report holds or links each of a figure's downloads, which shows any later edit."""
    folder, name = preview.parent, preview.name.removesuffix(".preview.png")
    in_report = f'download="{name}.pdf"'.encode() in report
    if not (in_report or _is_plot(folder / f"{name}.png")):
        return
    yield from filter(is_plain_file, [preview])
    yield from filter(_is_plot, [folder / f"{name}.png"])
    downloads = [folder / f"{name}.pdf", *folder.glob(f"{glob.escape(name)}.*.csv")]
    for path in filter(is_plain_file, downloads):
        is_linked = f'href="figures/{path.name}"'.encode() in report
        if not in_report or is_linked or b',%b"' % b64encode(path.read_bytes()) in report:
            yield path


def _is_plot(path: Path) -> bool:
    return is_plain_file(path) and _RESOLUTION in path.read_bytes()[:1024]
