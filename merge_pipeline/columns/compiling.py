"""The only module that imports Numba, which takes half a second.

Numba's cache has one index for all of a function's signatures, which two processes can mix up, and it notices edits to
the function's own file only. So each signature is compiled as a function of its own, whose name has a fingerprint of
the signature and of all the constants and functions that it uses. Rivals then write the same files, and a changed
constant leads to other files.
"""

import contextlib
import enum
import hashlib
import threading
import types
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba import extending

_compiling = threading.Lock()


def compiled(function: Any, inner_functions: Iterable[Callable[..., Any]]) -> Callable[..., Any]:
    for inner in inner_functions:
        extending.register_jitable(inner)
    by_types: dict[tuple[object, ...], Callable[..., Any]] = {}

    def run(*arguments: Any) -> Any:
        given = tuple(map(_type_of, arguments))
        if given not in by_types:
            with _compiling:
                by_types[given] = _compile(function, tuple(map(numba.typeof, arguments)))
        return by_types[given](*arguments)

    return run


def _type_of(argument: Any) -> object:
    """For a short array, `numba.typeof` takes longer than the loop."""
    if not isinstance(argument, np.ndarray):
        return numba.typeof(argument)
    flags = argument.flags
    return argument.dtype, argument.ndim, flags.c_contiguous, flags.f_contiguous, flags.writeable, flags.aligned


def _compile(function: types.FunctionType, signature: tuple[Any, ...]) -> Callable[..., Any]:
    own = types.FunctionType(function.__code__, function.__globals__, argdefs=function.__defaults__)
    digest = hashlib.sha256(repr([*map(str, signature), *_what_it_uses(function)]).encode()).hexdigest()[:16]
    own.__qualname__ = f"{function.__name__}_{digest}"
    try:
        cached = numba.njit(own, cache=True, nogil=True)
    except RuntimeError:  # there is no folder that the cache could be written to
        return numba.njit(own, nogil=True)
    try:
        cached.compile(signature)
    except Exception:  # A damaged file can raise anything. A fault of the function itself is raised again when it runs.
        for file in Path(str(cached.stats.cache_path)).glob(f"*{own.__qualname__}*"):
            with contextlib.suppress(OSError):
                file.unlink()
        return numba.njit(own, nogil=True)
    return cached


def _what_it_uses(function: types.FunctionType) -> Iterator[object]:
    code = function.__code__
    yield code.co_code, [one for one in code.co_consts if not isinstance(one, types.CodeType)]
    values = [function.__globals__[name] for name in code.co_names if name in function.__globals__]
    ours = [one for one in values if isinstance(one, types.ModuleType) and one.__name__.partition(".")[0] != "numpy"]
    for value in values + [vars(module)[name] for module in ours for name in code.co_names if name in vars(module)]:
        if isinstance(value, types.FunctionType) and value is not function:
            yield from _what_it_uses(value)
        elif isinstance(value, enum.EnumType):
            yield list(value)
        elif not (callable(value) or isinstance(value, types.ModuleType)):
            yield value.tobytes() if hasattr(value, "tobytes") else value
