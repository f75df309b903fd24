"""Importing a user's modules from their text, apart from `sys.modules` and from bytecode files."""

import builtins
import importlib.util
import sys
import uuid
from collections.abc import Sequence
from functools import lru_cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any

from bdl_assets.core.source import Files, is_own


class Importer:
    def __init__(self, files: Files) -> None:
        self._sources = dict(files)
        for name, (path, _) in files.items():  # a package may have no __init__.py
            folders = iter(Path(path.removesuffix("__init__.py")).parents)
            while name := name.rpartition(".")[0]:
                self._sources.setdefault(name, (str(next(folders) / "__init__.py"), ""))
        self.folders: Sequence[Path] = ()  # if set, the user's code must come from `files`
        self.known: set[str] = set()  # the top-level modules that Python may import as usual
        self.unread: set[str] = set()  # the user's own that were refused
        self._prefix = f"bdl_plugin_{uuid.uuid4().hex}_"  # its modules' names hide no others

    def import_module(self, name: str, package: str | None = None) -> ModuleType:
        name = importlib.util.resolve_name(name, package).removeprefix(self._prefix)
        modules, (parent, _, child) = _modules(self._prefix), name.rpartition(".")
        if (top := name.partition(".")[0]) not in self._sources:
            return self._library(name, top)
        outer = self.import_module(parent) if parent else None
        if name not in modules:
            self._execute(name, modules)
            if outer:
                setattr(outer, child, modules[name])
        return modules[name]

    def _library(self, name: str, top: str) -> ModuleType:
        if top not in self.known and self.folders and is_own(top, self.folders):
            self.unread.add(top)
            raise RuntimeError(f"{top} is not in its id. Add `import {top}` at the top of the file")
        self.known.add(top)
        if name != "importlib":
            return importlib.import_module(name)
        own = ModuleType(name)  # through which a computed name finds the user's modules too
        vars(own).update(import_module=self.import_module, __getattr__=partial(getattr, importlib))
        return own

    def _execute(self, name: str, modules: dict[str, ModuleType]) -> None:
        if name not in self._sources:
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        path, text = self._sources[name]
        module = modules[name] = ModuleType(self._prefix + name)
        own_builtins = vars(builtins) | {"__import__": self._import_statement}
        package = name if Path(path).name == "__init__.py" else name.rpartition(".")[0]
        vars(module).update(__file__=path, __package__=package, __builtins__=own_builtins)
        if package == name:
            module.__path__ = [str(Path(path).parent)]
        # Dataclasses look for it there. It leaves again, so that joblib sends its functions whole.
        sys.modules[module.__name__] = module
        try:
            exec(compile(text, path, "exec", dont_inherit=True), vars(module))
        except BaseException:
            del modules[name]
            raise
        finally:
            del sys.modules[module.__name__]

    def _import_statement(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> ModuleType:
        package = globals["__package__"] if level else None
        name = importlib.util.resolve_name("." * level + name, package).removeprefix(self._prefix)
        module, top = self.import_module(name), name.partition(".")[0]
        if not fromlist:
            return self.import_module(top)
        if top not in self._sources:
            __import__(name, fromlist=fromlist)
        for child in getattr(module, "__all__", ()) if "*" in fromlist else fromlist:
            if child not in vars(module) and f"{name}.{child}" in self._sources:
                setattr(module, child, self.import_module(f"{name}.{child}"))
        return module


@lru_cache(maxsize=256)
def _modules(prefix: str) -> dict[str, ModuleType]:
    """They are not in the importer, of which a worker gets a new copy with every task."""
    return {}
