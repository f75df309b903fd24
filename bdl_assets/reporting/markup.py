"""Fills the templates. Only the page's own style and script may run, and nothing may be fetched."""

from base64 import b64encode
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

import jinja2

from bdl_assets.reporting import wording

_MEDIA_TYPES = {".png": "image/png", ".pdf": "application/pdf", ".csv": "text/csv"}


def fill(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(**values)


def _asset(name: str) -> str:
    return (Path(__file__).with_name("templates") / name).read_text(encoding="utf-8")


def _hashed(text: str) -> str:
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"


def _embedded(content: bytes, name: str) -> str:
    return f"data:{_MEDIA_TYPES[Path(name).suffix]};base64,{b64encode(content).decode()}"


def _number(value: float | None, spec: str = "#.3g") -> str:
    return "–" if value is None or value != value else format(value, spec)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("bdl_assets.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "embedded": _embedded,
        "number": _number,
        "counted": wording.count,
        "in_words": wording.in_words,
        "hashed": _hashed,
    }
    environment.globals |= {"asset": _asset, "model_name": wording.model_name}
    return environment
