"""Where things lie in a warehouse folder, and the version of their format."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from filelock import FileLock

from bdl_assets.core.errors import InputError
from bdl_assets.core.files import write_atomically
from bdl_assets.core.identity import ANY_ID

FORMAT = 1  # of everything stored; each file carries it
_HARMLESS = ("README.md", "lost+found", "publish.lock")


@dataclass(frozen=True)
class Layout:
    root: Path

    @classmethod
    def at(cls, folder: str | os.PathLike[str] | None = None) -> Self:
        """The given folder, else BDL_WAREHOUSE, else ./warehouse. Nothing is written."""
        layout = cls(
            Path(folder or os.getenv("BDL_WAREHOUSE") or "warehouse").expanduser().resolve()
        )
        if layout.root.exists() and not layout.root.is_dir():
            raise InputError(f"{layout.root} is a file. A warehouse is a folder.")
        if "\\" in layout.root.as_posix():
            raise InputError(f"{layout.root}: DuckDB cannot open a path that holds a backslash.")
        if layout._marker.exists():
            layout._check_format()
        return layout

    def claim(self) -> Self:
        """Makes the folder a warehouse, unless it holds other things. Call it before any write."""
        others = sorted(path.name for path in self.root.glob("[!.]*") if not _is_harmless(path))
        if others and not self.exists:
            raise InputError(
                f"{self.root} holds other things, such as {others[0]}, and no warehouse. It was"
                " left as it is. Choose a new or empty folder."
            )
        return self.create()

    def create(self) -> Self:
        if not self._marker.exists():
            write_atomically(self._marker, json.dumps({"format": FORMAT}).encode())
        return self

    @property
    def exists(self) -> bool:
        signs = ("studies/*/study.json", f"datasets/{ANY_ID}.*", f"fits/*/*/{ANY_ID}.*")
        return self._marker.exists() or any(any(self.shards.glob(sign)) for sign in signs)

    def require(self) -> Self:
        if not self.exists:
            raise InputError(f"There are no results in {self.root} yet. Start with `bdl run`.")
        return self

    def lock(self) -> FileLock:
        """The lock that is held to change a study's definition, and to publish."""
        return FileLock(self.root / "publish.lock")

    @property
    def database(self) -> Path:
        return self.root / "bdl.duckdb"

    @property
    def snapshot(self) -> Path:
        """The pipeline's own copy of the database, which no user's client can lock or alter."""
        return self.root / "cache" / "snapshot.duckdb"

    @property
    def locks(self) -> Path:
        return self.root / "cache" / "locks"

    @property
    def shards(self) -> Path:
        return self.root / "shards"

    @property
    def studies(self) -> Path:
        return self.shards / "studies"

    @property
    def reports(self) -> Path:
        return self.root / "reports"

    def report(self, study: str) -> Path:
        return self.reports / study / "index.html"

    def figures(self, study: str) -> Path:
        return self.reports / study / "figures"

    def model(self, study: str) -> Path:
        return self.root / "models" / study

    def dataset(self, dataset_id: str) -> Path:
        return self.shards / "datasets" / f"{dataset_id}.safetensors"

    def fits(self, method: str, architecture: str) -> Path:
        return self.shards / "fits" / method / architecture

    def scores(self, method: str, architecture: str) -> Path:
        return self.shards / "scores" / method / architecture

    def measurements(self, method: str, architecture: str) -> Path:
        return self.shards / "measurements" / method / architecture

    def image_attack(self, attack_id: str) -> Path:
        return self.shards / "images" / attack_id

    def relative(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    @property
    def _marker(self) -> Path:
        return self.root / "format.json"

    def _check_format(self) -> None:
        try:
            stored = json.loads(self._marker.read_bytes())
            found = int(stored["format"])
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{self._marker} does not name a warehouse format.") from error
        refuse_newer(self.root, found)
        if stored != {"format": FORMAT}:
            raise InputError(f"{self._marker} does not name a warehouse format.")


def _is_harmless(path: Path) -> bool:
    """Whether a folder that holds it may still become a warehouse. A cache of locks is ours."""
    if path.name == "cache":
        return list(path.glob("*")) == [path / "locks"]
    return path.name in _HARMLESS


def refuse_newer(path: Path, found: int) -> None:
    if found > FORMAT:
        raise InputError(
            f"{path} has format {found}, and this release reads up to format {FORMAT}."
            " Nothing was changed. Upgrade bdl-assets to open it."
        )
