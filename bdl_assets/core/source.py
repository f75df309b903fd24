"""Reading a user's own code: whole files and whole packages, and those that they import."""

import ast
import importlib.util
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

from bdl_assets.core.errors import InputError
from bdl_assets.core.identity import digest

Files = dict[str, Sequence[str]]  # the path and the text of each module, by its name

_FIRST_HASHES: dict[Path, str] = {}  # of the files that a process can import only once
_UNPARSED = SyntaxError, ValueError, RecursionError


def read_code(names: Iterable[str], folders: Sequence[Path]) -> tuple[Files, dict[str, str]]:
    """The top-level modules `names` and the user's own that they import.

    Returns the files that run from their text, and by module what an id hashes. The running script
    and packages with compiled modules are only hashed.
    """
    files: Files = {}
    contents: dict[str, str] = {}
    due = list(names)
    for name in due:
        paths = dict(_modules(name, locations(name, folders)))
        if name == "bdl_assets" or any(path.suffix != ".py" for path in paths.values()):
            contents |= _hashes(name, folders)
            continue
        for module, path in paths.items():
            contents[module] = text = _text(path)
            files[module] = str(path), text
            with suppress(*_UNPARSED):  # it is reported if the module is imported
                tree = ast.parse(text)
                due += [each for each in {*_imported(tree)} - {*due} if is_own(each, folders)]
                contents[module] = ast.unparse(tree)  # without comments and layout
    if due[0] == "__main__":
        return {}, {name: _unchanged(Path(each[0])) for name, each in files.items()}
    return files, contents


def locations(name: str, folders: Sequence[Path]) -> list[Path]:
    """The file of a top-level module, or the folders of a package. `folders` come first."""
    if name == "__main__":
        return [Path(script)] if (script := getattr(sys.modules[name], "__file__", "")) else []
    for folder in folders:
        for place, file in ((name, f"{name}/__init__.py"), (f"{name}.py", f"{name}.py")):
            if (folder / file).is_file():
                return [folder / place]
    places = [folder / name for folder in folders if (folder / name).is_dir()]  # no __init__.py
    with suppress(ValueError):  # a module that was made in memory
        if spec := importlib.util.find_spec(name):
            found = map(Path, spec.submodule_search_locations or filter(None, [spec.origin]))
            places = [*found] if spec.origin else [*places, *found]
    return [each for each in places if each.is_absolute() and each.exists()]


def is_own(name: str, folders: Sequence[Path]) -> bool:
    """Whether it lies in `folders` or is imported from its source, and so is no library."""
    return name not in ("bdl_assets", "__main__") and any(
        each.parent in folders
        or not (name in sys.stdlib_module_names or any(each.parent.glob("*.dist-info")))
        for each in locations(name, folders)
    )


def _text(path: Path) -> str:
    """A file that cannot be read is a fault only once it is imported."""
    try:
        return importlib.util.decode_source(path.read_bytes())
    except (OSError, SyntaxError, ValueError) as error:
        return f"raise OSError({f'{path.name} cannot be read: {error}'!r})"


def _hashes(first: str, folders: Sequence[Path]) -> dict[str, str]:
    """By module, of a package that Python imports as usual and of the user's own that it needs."""
    hashes, due = {}, [first]
    for name in due:
        own = is_own(name, folders)
        for module, path in dict(_modules(name, locations(name, folders))).items():
            if not path.is_file():
                continue  # a broken link
            hashes[module] = _unchanged(path)
            if own and path.suffix == ".py":
                with suppress(*_UNPARSED):
                    imported = {*_imported(ast.parse(_text(path)))}
                    due += [each for each in imported - {*due} if is_own(each, folders)]
    return hashes


def _modules(name: str, places: list[Path]) -> Iterator[tuple[str, Path]]:
    for place in reversed(places):  # the first has the last word
        if place.is_file():
            yield name, place
        for folder, inner, files in os.walk(place, followlinks=True):
            inner[:] = [each for each in inner if "." not in each and each != "__pycache__"]
            package = ".".join([name, *Path(folder).relative_to(place).parts])
            for file in sorted(files):
                stem, dot, suffix = file.partition(".")
                if dot + suffix in (".py", *EXTENSION_SUFFIXES):
                    yield f"{package}.{stem}".removesuffix(".__init__"), Path(folder, file)


def _imported(tree: ast.AST) -> Iterator[str]:
    """The top-level names, also of what a function imports when it is called."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0]


def _unchanged(path: Path) -> str:
    hashed = digest(path.read_bytes())
    if _FIRST_HASHES.setdefault(path, hashed) != hashed:
        raise InputError(f"{path} has changed, and cannot be imported again. Restart Python")
    return hashed
