"""Finding the Python function or class that a spec names: beside the spec, or else among the installed modules."""

import functools
import importlib
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from merge_pipeline.errors import MergeError, suggest

_importing = threading.RLock()  # fields are decided on several threads


def find_function(name: str, folder: Path, what: str = "function") -> Callable[..., Any]:
    module = _module(name, folder)
    function_name = name.partition(":")[2]
    function = getattr(module, function_name, None)
    if not callable(function):
        known = [key for key, value in vars(module).items() if callable(value) and not key.startswith("_")]
        raise MergeError(f"{name}: the module has no {what} '{function_name}'. {suggest(function_name, known)}")
    return function


def function_code(name: str, folder: Path) -> bytes:
    """The function's whole module, so that an edit to it counts as a change of the spec."""
    file = getattr(_module(name, folder), "__file__", None)
    return Path(file).read_bytes() if file else b""


def _module(name: str, folder: Path) -> ModuleType:
    module_name = name.partition(":")[0]
    beside = folder.joinpath(*module_name.split(".")).with_suffix(".py")
    try:
        with _importing:
            return _run(beside, beside.read_bytes()) if beside.is_file() else importlib.import_module(module_name)
    except Exception as error:
        hint = f" Put {beside.name} beside the spec, or install it." if isinstance(error, ImportError) else ""
        raise MergeError(f"{name}: cannot be imported: {type(error).__name__}: {error}.{hint}") from error


@functools.cache
def _run(file: Path, code: bytes) -> ModuleType:
    # Named by its path, so that two specs can each have a rules.py.
    module = sys.modules[str(file)] = ModuleType(str(file))
    module.__file__ = str(file)
    exec(compile(code, file, "exec"), vars(module))
    return module
