"""Plain loops over NumPy arrays, which Numba compiles once they have had enough work to repay it.

    @loop
    def count_rows(cluster, sizes):
        for row in range(len(cluster)):
            sizes[cluster[row]] += 1

A small day runs the function as it is written, and never imports Numba. Compiled code is cached on disk, beside the
source or else in the user's cache folder.
"""

import functools
import threading
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import numpy as np

P = ParamSpec("P")
R = TypeVar("R")

COMPILE_AFTER = 20_000  # items, over all the calls of one loop
_inner_functions: list[Callable[..., Any]] = []  # that Numba has not been told of yet
_lock = threading.Lock()


def loop(function: Callable[P, R]) -> Callable[P, R]:
    """The arrays that it loops over must come first: a call's work is the longer of its first two arguments."""
    items_so_far = 0

    @functools.wraps(function)
    def run(*arguments: P.args, **named: P.kwargs) -> R:
        nonlocal items_so_far
        items_so_far += max(argument.size for argument in arguments[:2] if isinstance(argument, np.ndarray))
        if items_so_far >= COMPILE_AFTER:
            with _lock:
                compiled = _compiled(function)
            return compiled(*arguments, **named)
        with np.errstate(over="ignore"):  # hashes wrap around on purpose
            return function(*arguments, **named)

    return run


def inner(function: Callable[P, R]) -> Callable[P, R]:
    """Marks a function that loops call."""
    _inner_functions.append(function)
    return function


@functools.cache
def _compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    from merge_pipeline.columns.compiling import compiled

    return compiled(function, (_inner_functions.pop() for _ in range(len(_inner_functions))))
