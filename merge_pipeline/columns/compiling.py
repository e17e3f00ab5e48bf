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
from llvmlite import ir
from numba import extending
from numba.core import cgutils

from merge_pipeline.columns.prefetching import prefetch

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


@extending.intrinsic
def _llvm_prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        for_reading, into_every_cache, as_data = (cgutils.int32_t(setting) for setting in (0, 3, 1))
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        instruction = builder.module.declare_intrinsic("llvm.prefetch", [cgutils.voidptr_t], kind)
        builder.call(instruction, [address, for_reading, into_every_cache, as_data])
        return context.get_dummy_value()

    return numba.void(array, numba.intp), generate


@extending.overload(prefetch)
def _compiled_prefetch(array: Any, index: Any) -> Callable[..., None]:
    def implementation(array: Any, index: Any) -> None:
        _llvm_prefetch(array, index)  # type: ignore[call-arg]

    return implementation
