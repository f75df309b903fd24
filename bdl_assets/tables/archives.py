"""Unpacking the one table in a gzip or zip file."""

import gzip
import io
import lzma
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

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
    """A table's bytes, and the suffix that tells their format."""

    content: bytes
    suffix: str
    notes: tuple[str, ...] = ()


def unpack(path: Path) -> TableFile:
    """Returns the file itself, or the table inside it if it is packed."""
    check_bytes(path.stat().st_size)
    suffix = path.suffix.lower()
    if suffix in _OTHER_ARCHIVES or path.name.lower().endswith(".tar.gz"):
        raise InputError("only .gz and .zip files are unpacked, and no tar archive. " + _ADVICE)
    try:
        if suffix == ".gz":
            return _unpack_gzip(path)
        if suffix == ".zip":
            return _unpack_zip(path)
    except (*UNPACKING_ERRORS, gzip.BadGzipFile, UnicodeError) as error:
        raise InputError(
            f"this is not a readable {suffix} file ({str(error).rstrip('.')}). {_ADVICE}"
        ) from error
    return TableFile(path.read_bytes(), suffix)


def _unpack_gzip(path: Path) -> TableFile:
    suffix = Path(path.stem).suffix.lower()
    with gzip.open(path) as stream:
        # gzip states no reliable size. Seeking measures it without keeping the bytes.
        check_bytes(stream.seek(MAX_BYTES + 1, io.SEEK_SET))
        stream.seek(0)
        return TableFile(stream.read(), suffix)


def _unpack_zip(path: Path) -> TableFile:
    with zipfile.ZipFile(path) as archive:
        members = [member for member in archive.infolist() if _is_users_file(member)]
        others = [member for member in members if not _is_about_the_table(member)] or members
        tables = [member for member in others if _suffix(member) in _TABLE_SUFFIXES] or others
        if len(tables) != 1:
            names = ", ".join(repr(member.filename[:60]) for member in tables[:10]) or "no file"
            raise InputError(f"a zip file must hold one table, and this one holds {names}.")
        [table] = tables
        check_bytes(table.file_size)
        with archive.open(table.filename) as stream:
            content = stream.read(table.file_size)
    note = f"Of the {len(members)} files in the zip file, {table.filename!r} was read."
    return TableFile(content, _suffix(table), (note,) if len(members) > 1 else ())


def _is_users_file(member: zipfile.ZipInfo) -> bool:
    """macOS adds `__MACOSX/._table.csv` and `.DS_Store`, and Excel `~$table.xlsx`."""
    name = PurePosixPath(member.filename).name
    return not member.is_dir() and not name.startswith((".", "~$"))


def _is_about_the_table(member: zipfile.ZipInfo) -> bool:
    return PurePosixPath(member.filename).stem.lower() in ("readme", "license", "licence")


def _suffix(member: zipfile.ZipInfo) -> str:
    return PurePosixPath(member.filename).suffix.lower()
