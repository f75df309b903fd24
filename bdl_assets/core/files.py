"""Writing a file so that it appears whole or not at all, with the mode of the one it replaces."""

import os
import shutil
import stat
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from bdl_assets.core.errors import InputError

ANY_UUID = "[0-9a-f]" * 32
ANY_TEMPORARY = f".{ANY_UUID}.tmp"  # a glob for what `temporary_in` gives


def temporary_in(folder: Path) -> Path:
    return folder / f".{uuid.uuid4().hex}.tmp"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary path, renamed into place if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = temporary_in(path.parent)
    try:
        yield temporary
        with temporary.open("r+b") as file:  # Windows flushes only a file that is open for writing
            os.fsync(file.fileno())
        _copy_permissions(path, temporary)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def _opened_atomically(path: Path) -> Iterator[BinaryIO]:
    with replacing(path) as temporary:
        # The new content of a private file must not be open to others while it is written.
        temporary.touch(0o600 if path.exists() else 0o666)
        with temporary.open("wb") as file:
            yield file


def write_atomically(path: Path, content: bytes) -> None:
    with _opened_atomically(path) as file:
        file.write(content)


def open_output(path: Path) -> AbstractContextManager[BinaryIO]:
    """Opens a file that the user named. A symbolic link stays, and its target is replaced."""
    if path.exists() and not path.is_file():
        return path.open("wb")  # a pipe
    return _opened_atomically(Path(os.path.realpath(path)))


def write_output(path: Path, content: bytes) -> None:
    with open_output(path) as file:
        file.write(content)


def write_new(path: Path, content: bytes) -> None:
    try:
        with path.open("xb") as file:
            file.write(content)
    except FileExistsError:
        raise InputError(f"{path} exists already, and was left as it is.") from None


def is_plain_file(path: Path) -> bool:
    """We write no links, so a link is always somebody else's."""
    return path.is_file() and not path.is_symlink()


def remove_empty_folders(folder: Path, root: Path) -> None:
    """Removes the folder and its parents below `root`, as far as they are empty."""
    with suppress(OSError):
        while root in folder.parents:
            folder.rmdir()
            folder = folder.parent


def _copy_permissions(old: Path, new: Path) -> None:
    try:
        status = old.stat()
    except FileNotFoundError:
        return
    if status.st_gid != new.stat().st_gid:
        with suppress(PermissionError):  # only a member may give a file to a group
            shutil.chown(new, group=status.st_gid)
    with suppress(PermissionError):  # some file systems have no modes
        new.chmod(stat.S_IMODE(status.st_mode))
