"""Imports one submission in a worker process, apart from the grader's own modules."""

import io
import os
import shutil
import sys
from contextlib import suppress
from functools import partial
from importlib import import_module, invalidate_caches
from pathlib import Path, PurePath
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from exactdp.conformance.pickling import Modules, Unpickler
from exactdp.grading.assignment import module_names
from exactdp.grading.notebooks import Shell, is_notebook


class Program(NamedTuple):
    """A submission in a temporary folder. A worker loads it in place of a snapshot."""

    home: Path
    main: PurePath
    wanted: PurePath
    support: frozenset[str]
    """The names of the teacher's files in it."""
    call: bytes
    """The assignment's `call`, pickled, so that the worker reads no file of the grader."""
    hidden: frozenset[Path]
    """Folders to take off `sys.path`."""

    @property
    def original(self) -> Path:
        return self.home / "original"

    @property
    def folder(self) -> Path:
        """Each worker's fresh copy. It has one path, by which crashes and edits are matched."""
        return self.home / "copy"

    @property
    def skipped(self) -> Path:
        """The lines of a notebook that were not run. A file outlasts a worker that hangs."""
        return self.home / "skipped.txt"

    def load(self, missing: object) -> Any:
        shutil.rmtree(self.folder, ignore_errors=True)
        shutil.copytree(self.original, self.folder, dirs_exist_ok=True)
        file, libraries = self.folder / self.main, [Path(entry).resolve() for entry in sys.path]
        own = [self.folder / parent for parent in self.main.parents]
        os.chdir(file.parent)
        os.environ["MPLBACKEND"] = "agg"  # or `plt.show()` waits for someone to close a window
        sys.argv[:] = [file.name]
        sys.path[:] = map(str, own + [path for path in libraries if path not in self.hidden])
        sys.dont_write_bytecode = True  # it would outlast a file that is rewritten within a second
        module = self._run(file)
        self._register(module)  # first, since `call` and its support may import it
        return partial(Unpickler(io.BytesIO(self.call)).load(), module)

    def _run(self, file: Path) -> ModuleType:
        needs_shell = is_notebook(file)
        # A notebook leaves its name to a module beside it, which it may import.
        module = ModuleType("__notebook__" if needs_shell else file.stem)
        module.__file__ = str(file)
        module.__package__ = ".".join(self.wanted.parent.parts or self.main.parent.parts)
        sys.modules.setdefault(module.__name__, module)
        if file.suffix == ".py" or not file.with_suffix(".py").exists():
            sys.modules.setdefault(self.wanted.stem, module)
        if needs_shell:
            Shell(module, file.with_stem(self.wanted.stem), self.support, self.skipped).run(file)
        else:
            exec(compile(file.read_bytes(), file, "exec"), vars(module))
        return module

    def _register(self, module: ModuleType) -> None:
        """Under the name asked for, also in support modules that have imported an earlier draft."""
        names = module_names(self.wanted)
        sys.modules.update(dict.fromkeys(names, module))
        if package := ".".join(self.wanted.parent.parts):
            (self.folder / self.wanted).parent.mkdir(parents=True, exist_ok=True)
            invalidate_caches()
            with suppress(ImportError):  # which matters only to those who import the package
                setattr(import_module(package), self.wanted.stem, module)
        names.add(module.__name__)
        for scope in map(vars, Modules().own.values()):
            if Path(scope.get("__file__") or "").name in self.support:
                for key, value in scope.items():
                    if isinstance(value, ModuleType) and value.__name__ in names:
                        scope[key] = module
                    elif isinstance(value, FunctionType | type) and value.__module__ in names:
                        scope[key] = getattr(module, value.__name__, value)
