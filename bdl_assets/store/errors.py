"""Why a user's own code failed on some cells. They are not stored, so the next run tries again."""

import json
from pathlib import Path

from bdl_assets.core.files import write_atomically
from bdl_assets.store.layout import FORMAT, Layout


def errors_path(layout: Layout, method: str, architecture: str) -> Path:
    return layout.shards / "errors" / method / f"{architecture}.json"


def stored_errors(layout: Layout, method: str, architecture: str) -> dict[str, str]:
    """The last message by fit_id. One may have been trained since."""
    try:
        return dict(json.loads(errors_path(layout, method, architecture).read_bytes())["errors"])
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return {}  # the next run finds them again


def write_errors(layout: Layout, method: str, architecture: str, errors: dict[str, str]) -> None:
    """The caller holds the architecture's training lock."""
    record = {"format": FORMAT, "errors": stored_errors(layout, method, architecture) | errors}
    write_atomically(errors_path(layout, method, architecture), json.dumps(record).encode())
