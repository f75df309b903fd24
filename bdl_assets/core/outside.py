"""A user's function, named in a study file as `module:function`. Using it runs their code.

It carries the text of its files, so a worker or a later reader needs no copy of them.
"""

import ast
import builtins
import importlib
import importlib.util
import inspect
import re
import sys
import threading
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any, Self

from bdl_assets.core.errors import InputError
from bdl_assets.core.identity import content_id
from bdl_assets.core.source import imported_modules, needed_by

PATTERN = r"[A-Za-z_]\w*(\.[A-Za-z_]\w*)*:[A-Za-z_]\w*"
# Users' code may seed or change a library's global state, so only one thread at a time runs any.
_TURN = threading.RLock()
# They are kept out of `sys.modules`, so that joblib sends their functions to its processes whole.
_MODULES: dict[str, ModuleType] = {}


class OutsideError(InputError):
    """A user's function failed. The message has the user's own line."""


@dataclass(frozen=True)
class OutsideFunction:
    reference: str  # module:function
    fingerprint: str  # of the source that it depends on
    # The path and the text of each file beside the study that it needs, by module.
    files: dict[str, Sequence[str]] = field(compare=False, repr=False)

    @classmethod
    def find(cls, reference: str, folder: Path) -> Self:
        """Its module is a file in `folder` or in the working directory, or is installed."""
        if not re.fullmatch(PATTERN, reference, re.ASCII):
            raise InputError("name a function as module:function, such as mine:forest")
        module, name = reference.split(":")
        files: dict[str, Sequence[str]] = {}
        _gather(module, [folder, Path.cwd()], files)
        text = files[module][1] if files else _installed_source(module, folder)
        parts, due = {module: needed_by(name, text, files)}, [module]
        while due:
            for other in imported_modules(parts[due.pop()]) & files.keys() - parts.keys():
                parts[other] = ast.parse(files[other][1])
                due.append(other)
        sources = sorted(ast.unparse(tree) for tree in parts.values())
        found = cls(reference, content_id(sources), files)
        found.load()
        return found

    @property
    def name(self) -> str:
        return self.reference.partition(":")[2]

    def load(self) -> Callable[..., Any]:
        module = self.reference.partition(":")[0]
        with self.running("cannot be imported"):
            function = getattr(self._import(module), self.name, None)
        if not callable(function):
            raise InputError(f"{module} has no function {self.name}")
        return function

    def check_call(self, example: str, /, *arguments: object, **keywords: object) -> None:
        """`example` shows the arguments that it must take."""
        try:
            inspect.signature(self.load()).bind(*arguments, **keywords)
        except TypeError as error:
            raise InputError(f"it is called as {self.name}({example}): {error}") from None

    @contextmanager
    def running(self, doing: str = "failed") -> Iterator[None]:
        """Whatever is raised within becomes an OutsideError."""
        try:
            with _TURN:
                yield
        except OutsideError:
            raise
        except (Exception, SystemExit) as error:  # the user's code can raise anything
            frames = [
                (frame.f_code.co_filename, line)
                for frame, line in traceback.walk_tb(error.__traceback__)
                if frame.f_code.co_filename in self._texts
                or frame.f_globals.get("__name__") == self.reference.partition(":")[0]
            ]
            place = f" {self._place(*frames[-1])}" if frames else ""
            cause = f"{type(error).__name__}: {' '.join(str(error).split())[:500]}".rstrip(": .")
            raise OutsideError(f"{self.reference} {doing} ({cause}){place}") from None

    def fault(self, what: str, culprit: object = None) -> OutsideError:
        """For a wrong result. `culprit` gave it, if that is not the function itself."""
        codes = (getattr(each, "__code__", None) for each in (culprit, self.load()))
        own = next((code for code in codes if code and code.co_filename in self._texts), None)
        place = f", {self._place(own.co_filename, own.co_firstlineno)}" if own else ""
        return OutsideError(f"{self.reference} {what}{place}")

    @cached_property
    def _texts(self) -> dict[str, str]:
        return {each[0]: each[1] for each in self.files.values()}

    @cached_property
    def _prefix(self) -> str:
        """Its modules get names of their own, so that they hide none and an edit is seen."""
        return f"bdl_outside_{content_id(self.files)}_"

    def _place(self, path: str, line: int) -> str:
        lines = self._texts.get(path, "").split("\n")[line - 1 : line]
        return f"at {Path(path).name}, line {line}: {''.join(lines).strip()[:200]}".rstrip(": ")

    def _import(self, name: str) -> ModuleType:
        if name not in self.files:
            return importlib.import_module(name)
        if (own_name := self._prefix + name) in sys.modules:  # two files import one another
            return sys.modules[own_name]
        if own_name not in _MODULES:
            module = sys.modules[own_name] = ModuleType(own_name)
            path, text = self.files[name]
            own_builtins = vars(builtins) | {"__import__": self._import_statement}
            vars(module).update(__file__=path, __builtins__=own_builtins)
            try:
                exec(compile(text, path, "exec", dont_inherit=True), vars(module))
            finally:
                del sys.modules[own_name]
            _MODULES[own_name] = module
        return _MODULES[own_name]

    def _import_statement(self, name: str, *rest: Any, **keywords: Any) -> ModuleType:
        return self._import(name) if name in self.files else __import__(name, *rest, **keywords)


def _gather(module: str, folders: list[Path], files: dict[str, Sequence[str]]) -> None:
    """Adds the module, if it is a file in one of the folders, and then those that it imports."""
    path = next((path for folder in folders if (path := folder / f"{module}.py").is_file()), None)
    if path is None or module in files:
        return
    try:
        text = importlib.util.decode_source(path.read_bytes())
        tree = ast.parse(text, path.name)
    except (OSError, SyntaxError, ValueError) as error:
        raise InputError(f"{path.name} cannot be read ({type(error).__name__}: {error})") from None
    files[module] = str(path), text
    for other in sorted(imported_modules(tree)):
        _gather(other, folders, files)


def _installed_source(module: str, folder: Path) -> str:
    try:
        return inspect.getsource(importlib.import_module(module))
    except Exception as error:
        raise InputError(
            f"there is no {module}.py in {folder}, and no installed module of that name can be read"
            f" ({type(error).__name__}: {error})"
        ) from None
