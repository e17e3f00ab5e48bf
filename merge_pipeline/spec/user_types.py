"""A type of field that the user has written. A mistake in it must name the class, and never join rows in silence."""

import difflib
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns.arrays import TEXT, only, whole
from merge_pipeline.errors import MergeError
from merge_pipeline.fields.base import FieldType
from merge_pipeline.spec.functions import find_function

_OF_TEXT = ("tidy", "key_form", "compared")
_OF_PAIRS = ("similarity", "levels", "agree", "rule_out")
_METHODS = (*_OF_TEXT, *_OF_PAIRS, "parse", "is_placeholder", "display")


def find_type(name: str, folder: Path) -> type[FieldType]:
    return _checked(name, find_function(name, folder, what="class"))


@functools.cache
def _checked(name: str, written: Any) -> type[FieldType]:
    if not (isinstance(written, type) and issubclass(written, FieldType)):
        raise MergeError(f"{name}: it must be a class that derives from merge_pipeline.FieldType.")
    for own in (own for own in vars(written) if not own.startswith("_") and not hasattr(FieldType, own)):
        for meant in difflib.get_close_matches(own, _METHODS, n=1, cutoff=0.85):
            raise MergeError(f"{name}: nothing calls '{own}'. Did you mean '{meant}'?")
    methods = {
        method: _checking(name, method, getattr(written, method)) for method in _METHODS if method in vars(written)
    }
    return type(written.__name__, (written,), methods)


def _checking(name: str, method: str, function: Callable[..., Any]) -> Callable[..., Any]:
    def checked(self: FieldType, *arguments: Any, **named: Any) -> Any:
        try:
            result = function(self, *arguments, *named.values())
        except MergeError:
            raise
        except Exception as error:
            # Its own message may quote a private value.
            raise MergeError(f"{name}: {method} failed with {type(error).__name__}.") from error
        count = len(arguments[1] if method in _OF_PAIRS else arguments[0])
        wants_arrow = method in (*_OF_TEXT, "parse")
        if (
            not isinstance(result, (pa.Array, pa.ChunkedArray) if wants_arrow else (np.ndarray, list))
            or len(result) != count
        ):
            form = "an Arrow array" if wants_arrow else "a NumPy array"
            raise MergeError(f"{name}: {method} must give {form} with an entry for each of the {count:,} that it got.")
        if method not in _OF_TEXT:
            return result
        text = whole(result).cast(TEXT)
        return only(text, pc.not_equal(text, "")) if method == "key_form" else text

    return checked
