"""The only module that imports Numba, which takes half a second."""

from collections.abc import Callable, Iterable
from typing import Any

import numba
from llvmlite import ir
from numba import extending
from numba.core import cgutils

from merge_pipeline.columns.prefetching import prefetch


def compiled(function: Callable[..., Any], inner_functions: Iterable[Callable[..., Any]]) -> Callable[..., Any]:
    for inner in inner_functions:
        extending.register_jitable(inner)
    try:
        return numba.njit(function, cache=True, nogil=True)
    except RuntimeError:  # there is no folder that the cache could be written to
        return numba.njit(function, nogil=True)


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
