"""Importing a user's modules from their text, apart from Python's own copies and bytecode files.

Libraries such as `typing` and `inspect` look a module up in `sys.modules`. There each is named as
part of a root package that has the id of the text, so it hides no other. The root is there only
during an import, which makes `multiprocessing` refuse to send these names: a new process could not
import them, and its pool would wait for ever.
"""

import builtins
import importlib.util
import sys
import uuid
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from bdl_assets.core.identity import content_id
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
        self._root = f"bdl_plugin_{content_id(files)}"
        self._prefix = f"{self._root}."
        self._key = uuid.uuid4().hex  # each reading of the same text runs it again

    def show(self) -> None:
        """Puts its modules in `sys.modules`, in place of those of another reading of this text."""
        sys.modules.update({self._prefix + n: each for n, each in _modules(self._key).items()})

    def import_module(self, name: str, package: str | None = None) -> ModuleType:
        name = importlib.util.resolve_name(name, package).removeprefix(self._prefix)
        modules, (parent, _, child) = _modules(self._key), name.rpartition(".")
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
        own_name = self._prefix + name
        module = modules[name] = sys.modules[own_name] = _OwnModule(own_name)
        module._import_again = partial(self.import_module, name)
        loader = SourceFileLoader(own_name, path)  # it reads only the data files beside the code
        spec = importlib.util.spec_from_file_location(own_name, path, loader=loader)
        own_builtins = vars(builtins) | {"__import__": self._import_statement}
        package = name if Path(path).name == "__init__.py" else name.rpartition(".")[0]
        vars(module).update(__file__=path, __package__=package, __builtins__=own_builtins)
        vars(module).update(__spec__=spec, __loader__=loader)
        if package == name:
            module.__path__ = [str(Path(path).parent)]
        cloudpickle.register_pickle_by_value(module)  # so that joblib sends its functions whole
        is_outermost = self._root not in sys.modules
        sys.modules.setdefault(self._root, ModuleType(self._root))
        try:
            exec(compile(text, path, "exec", dont_inherit=True), vars(module))
        except BaseException:
            del modules[name], sys.modules[own_name]
            raise
        finally:
            if is_outermost:
                del sys.modules[self._root]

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


class _OwnModule(ModuleType):
    __slots__ = ("_import_again",)
    _import_again: Callable[[], ModuleType]

    def __reduce__(self) -> tuple[Callable[[], ModuleType], tuple[()]]:
        """A process of joblib's runs its text, as modules that import each other cannot be sent."""
        return self._import_again, ()


@lru_cache(maxsize=256)
def _modules(key: str) -> dict[str, ModuleType]:
    """They are not in the importer, of which a worker gets a new copy with every task."""
    return {}
