"""Which files we wrote, and so may replace or remove. The proof is a digest of a file's bytes.

Arrays carry that digest as their name. Reports and figures have names that people choose too, so
their folder has a ledger of the digests. A line is appended to it before its file is written, so
neither a crash nor a second writer can leave a file of ours unlisted.
"""

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from bdl_assets.core.errors import InputError
from bdl_assets.core.files import ANY_TEMPORARY, is_plain_file, write_atomically
from bdl_assets.core.formatting import listed
from bdl_assets.core.identity import ANY_ID, digest
from bdl_assets.core.unlisted import unlisted_files

LEDGER = ".bdl-ledger"
_MODEL = re.compile(rb'\{\s*"kind": ?"bdl-assets model"')  # how even a damaged model.json begins
_HEADER = "bdl-assets ledger, format 1"


class Ledger:
    """The files that we wrote in a folder and below it, by their relative names."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.path = folder, folder / LEDGER
        text = self.path.read_text("utf-8", "replace") if is_plain_file(self.path) else ""
        self._lines = set(text.splitlines())
        self._is_foreign = not text.startswith(_HEADER) and (
            bool(text) or (os.path.lexists(self.path) and not is_plain_file(self.path))
        )
        # What a release without ledgers wrote is listed along with the first new file.
        self._unlisted = set() if text else set(map(self._line_of, unlisted_files(folder)))

    def holds(self, name: str) -> bool:
        """Whether this file is there, and is as we wrote it."""
        path = self.folder / name
        with suppress(FileNotFoundError, PermissionError):
            return is_plain_file(path) and self._line_of(path) in self._lines | self._unlisted
        return False

    def names(self, within: str = "") -> list[str]:
        """The files that are as we wrote them, of those whose names start with `within`."""
        names = {line.partition(" ")[2] for line in self._lines | self._unlisted}
        inside = (name for name in names if not Path(name).anchor and ".." not in Path(name).parts)
        return sorted(name for name in inside if name.startswith(within) and self.holds(name))

    def check(self, names: Iterable[str]) -> None:
        """Refuses if writing these files would replace somebody else's."""
        taken = [n for n in names if os.path.lexists(self.folder / n) and not self.holds(n)]
        if taken and is_plain_file(self.path):  # another run may have written them just now
            latest = Ledger(self.folder)
            taken = [name for name in taken if not latest.holds(name)]
        if self._is_foreign:
            taken.append(LEDGER)
        if taken:
            raise InTheWayError([self.folder / name for name in taken])

    def write(self, files: Mapping[str, bytes]) -> None:
        self.check(name for name, content in files.items() if not self._equals(name, content))
        lines = {f"{digest(content)} {name}" for name, content in files.items()} | self._unlisted
        if added := sorted(lines - self._lines):
            self.folder.mkdir(parents=True, exist_ok=True)
            with self.path.open("ab", buffering=0) as file:
                # Starting with a line end also closes a line that a crash cut short.
                file.write("\n".join(["" if self._lines else _HEADER, *added]).encode())
                os.fsync(file.fileno())
            self._lines |= lines
        for name, content in files.items():
            write_atomically(self.folder / name, content)

    def remove(self, names: Iterable[str]) -> None:
        """Removes those of the files that are as we wrote them."""
        for name in filter(self.holds, names):
            (self.folder / name).unlink(missing_ok=True)

    def paths(self) -> list[Path]:
        """Every file that is as we wrote it, and last the ledger itself."""
        has_ledger = bool(self._lines) and not self._is_foreign
        return [self.folder / name for name in self.names()] + ([self.path] if has_ledger else [])

    def _line_of(self, path: Path) -> str:
        return f"{digest(path.read_bytes())} {path.relative_to(self.folder).as_posix()}"

    def _equals(self, name: str, content: bytes) -> bool:
        return is_plain_file(self.folder / name) and (self.folder / name).read_bytes() == content


class InTheWayError(InputError):
    def __init__(self, paths: list[Path]) -> None:
        super().__init__(
            f"bdl-assets must write {listed([str(path) for path in paths])}, but did not write"
            " what is there now, and left it as it is. Move or delete it, and try again."
        )


def model_files(folder: Path) -> list[Path]:
    """What saving models has left in a folder, even if a save was killed half-way."""
    files = [path for path in folder.glob(ANY_TEMPORARY) if is_plain_file(path)]
    for path in filter(is_plain_file, folder.glob(f"{ANY_ID}.safetensors")):
        if path.stem == digest(path.read_bytes()):
            files.append(path)
    if is_plain_file(path := folder / "model.json") and _MODEL.match(path.read_bytes()):
        files.append(path)
    return sorted(files)
