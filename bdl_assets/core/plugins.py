"""A user's function, named in a study file as `module:function`. Using it runs their code.

One reading of its files is hashed, run, sent to workers and stored, so no later edit can slip in.
"""

import importlib
import inspect
import re
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from bdl_assets.core.errors import InputError
from bdl_assets.core.identity import content_id
from bdl_assets.core.importer import Importer
from bdl_assets.core.source import Files, locations, read_code

PATTERN = r"[A-Za-z_]\w*(\.[A-Za-z_]\w*)*:[A-Za-z_]\w*"
# Users' code may seed or change a library's global state, so only one thread at a time runs any.
_TURN = threading.RLock()


class PluginError(InputError):
    """A user's function failed. The message has the user's own line."""


@dataclass(frozen=True)
class Plugin:
    reference: str  # module:function
    fingerprint: str  # of all the user's own code that it can import
    files: Files = field(compare=False, repr=False)

    @classmethod
    def find(cls, reference: str, folder: Path, *, needs_source: bool = True) -> Self:
        """Its module is in `folder` or in the working directory, or is installed."""
        if not re.fullmatch(PATTERN, reference, re.ASCII):
            raise InputError("name a function as module:function, such as mine:forest")
        names, folders = [re.split("[.:]", reference)[0]], (folder.absolute(), Path.cwd())
        importlib.invalidate_caches()
        if not locations(names[0], folders) and (needs_source or names[0] not in sys.modules):
            raise InputError(f"there is no {names[0]}.py in {folder}, nor such an installed module")
        while True:  # importing it may show more of its code, as when it extends sys.path
            files, contents = read_code(names, folders)
            plugin = cls(reference, content_id(contents), files)
            importer = plugin._importer
            importer.folders, importer.known = folders, {*names, *contents}
            try:
                plugin.load()
            except PluginError:
                if not importer.unread:
                    raise
            names += importer.unread
            paths = {each[0] for each in read_code(names, folders)[0].values()}
            if paths == {*plugin._texts} and not importer.unread:
                return plugin

    @property
    def name(self) -> str:
        return self.reference.partition(":")[2]

    def load(self) -> Callable[..., Any]:
        module = self.reference.partition(":")[0]
        with self.running("cannot be imported"):
            function = getattr(self._importer.import_module(module), self.name, None)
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
        """Whatever is raised within becomes a PluginError."""
        try:
            with _TURN:
                self._importer.show()
                yield
        except PluginError:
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
            raise PluginError(f"{self.reference} {doing} ({cause}){place}") from None

    def fault(self, what: str, culprit: object = None) -> PluginError:
        """For a wrong result. `culprit` gave it, if that is not the function itself."""
        codes = (getattr(each, "__code__", None) for each in (culprit, self.load()))
        own = next((code for code in codes if code and code.co_filename in self._texts), None)
        place = f", {self._place(own.co_filename, own.co_firstlineno)}" if own else ""
        return PluginError(f"{self.reference} {what}{place}")

    @cached_property
    def _texts(self) -> dict[str, str]:
        return {each[0]: each[1] for each in self.files.values()}

    @cached_property
    def _importer(self) -> Importer:
        return Importer(self.files)

    def _place(self, path: str, line: int) -> str:
        lines = self._texts.get(path, "").split("\n")[line - 1 : line]
        return f"at {Path(path).name}, line {line}: {''.join(lines).strip()[:200]}".rstrip(": ")
