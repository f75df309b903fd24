"""Unpacking the one table in a gzip or zip file."""

import gzip
import lzma
import shutil
import stat
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import IO, cast

from bdl_assets.core.errors import InputError
from bdl_assets.tables.limits import MAX_BYTES, check_bytes

# zipfile raises RuntimeError for a password and for a method of compression that it lacks.
UNPACKING_ERRORS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError)
_OTHER_ARCHIVES = (".tar", ".tgz", ".bz2", ".xz", ".zst", ".7z", ".rar")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls")
ARROW_FORMATS = dict.fromkeys((".parquet", ".pq"), "Parquet")
ARROW_FORMATS |= dict.fromkeys((".feather", ".arrow"), "Feather")
_TABLE_SUFFIXES = (".csv", ".tsv", ".dat", ".data", *WORKBOOK_SUFFIXES, *ARROW_FORMATS)
_ADVICE = "Unpack it, and give the table inside."


@dataclass(frozen=True)
class TableFile:
    """Where a table's bytes are, and the suffix that tells their format."""

    path: Path
    suffix: str
    packing: str = ""  # the suffix .gz or .zip
    member: str = ""  # of a zip file
    notes: tuple[str, ...] = ()

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with _unpacking(self.packing):
            if self.packing == ".zip":
                with zipfile.ZipFile(self.path) as archive, archive.open(self.member) as stream:
                    yield stream
            else:
                with (gzip.open if self.packing else open)(self.path, "rb") as stream:
                    yield cast(IO[bytes], stream)


@contextmanager
def unpack(path: Path, *, whole: bool) -> Iterator[TableFile]:
    """Gives the file itself, or the table inside it if it is packed. It may be opened often.

    A table that is to be read `whole` must be within the limit of bytes, as a workbook always must.
    """
    suffix = path.suffix.lower()
    if suffix in _OTHER_ARCHIVES or path.name.lower().endswith(".tar.gz"):
        raise InputError("only .gz and .zip files are unpacked, and no tar archive. " + _ADVICE)
    with ExitStack() as cleanup:
        with _unpacking(""):
            file, mode = TableFile(path, suffix), path.stat().st_mode
        if not stat.S_ISREG(mode) and not stat.S_ISDIR(mode):  # a pipe can be read only once
            file = _copied(file, cleanup)
        if stat.S_ISDIR(mode):
            file = TableFile(path, ".parquet")
        elif suffix == ".gz":
            file = TableFile(file.path, Path(path.stem).suffix.lower(), suffix)
        elif suffix == ".zip":
            file = _table_in_zip(file.path)
        if whole or file.suffix in WORKBOOK_SUFFIXES:
            check_bytes(file.path.stat().st_size)
            if file.packing:
                # gzip states no reliable size. Seeking measures it without keeping the bytes.
                with file.open() as stream:
                    check_bytes(stream.seek(MAX_BYTES + 1))
        # Arrow jumps about in a file, and each jump back would unpack it from its start.
        yield _copied(file, cleanup) if file.packing and file.suffix in ARROW_FORMATS else file


def _copied(file: TableFile, cleanup: ExitStack) -> TableFile:
    with file.open() as stream:
        path = Path(cleanup.enter_context(TemporaryDirectory())) / "table"
        with path.open("wb") as copy:
            shutil.copyfileobj(stream, copy)
    return replace(file, path=path, packing="")


@contextmanager
def _unpacking(suffix: str) -> Iterator[None]:
    try:
        yield
    except (*UNPACKING_ERRORS, gzip.BadGzipFile, UnicodeError) as error:
        if not suffix:
            raise
        raise InputError(
            f"this is not a readable {suffix} file ({str(error).rstrip('.')}). {_ADVICE}"
        ) from error
    except OSError as error:
        raise InputError(f"{error.strerror or error}.") from error


def _table_in_zip(path: Path) -> TableFile:
    with _unpacking(".zip"), zipfile.ZipFile(path) as archive:
        members = [member for member in archive.infolist() if _is_users_file(member)]
    others = [member for member in members if not _is_about_the_table(member)] or members
    tables = [member for member in others if _suffix(member) in _TABLE_SUFFIXES] or others
    if len(tables) != 1:
        names = ", ".join(repr(member.filename[:60]) for member in tables[:10]) or "no file"
        raise InputError(f"a zip file must hold one table, and this one holds {names}.")
    [table] = tables
    note = f"Of the {len(members)} files in the zip file, {table.filename!r} was read."
    notes = (note,) if len(members) > 1 else ()
    return TableFile(path, _suffix(table), ".zip", table.filename, notes)


def _is_users_file(member: zipfile.ZipInfo) -> bool:
    """macOS adds `__MACOSX/._table.csv` and `.DS_Store`, and Excel `~$table.xlsx`."""
    name = PurePosixPath(member.filename).name
    return not member.is_dir() and not name.startswith((".", "~$"))


def _is_about_the_table(member: zipfile.ZipInfo) -> bool:
    return PurePosixPath(member.filename).stem.lower() in ("readme", "license", "licence")


def _suffix(member: zipfile.ZipInfo) -> str:
    return PurePosixPath(member.filename).suffix.lower()
