"""A user's own rule: `{python: module:function}`."""

import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns import arrays
from merge_pipeline.errors import MergeError
from merge_pipeline.spec.functions import find_function
from merge_pipeline.survivorship.candidates import Candidates


def call_python_rule(candidates: Candidates, name: str) -> pa.Array:
    function = find_function(name, candidates.spec.folder)
    try:
        result = function(candidates)
    except Exception as error:
        raise MergeError(f"the rule {name} failed: {type(error).__name__}: {error}") from error
    try:
        scores = arrays.plain(result if isinstance(result, pa.Array | pa.ChunkedArray) else pa.array(result))
    except (pa.ArrowException, TypeError):
        scores = None
    if scores is None or len(scores) != len(candidates) or pa.types.is_nested(scores.type):
        raise MergeError(
            f"the rule {name} must return an array with one score for each of its {len(candidates):,} candidates, "
            f"but it gave {type(result).__name__ if scores is None else f'{len(scores):,} of {scores.type}'}."
        )
    return arrays.only(scores, pc.invert(pc.is_nan(scores))) if pa.types.is_floating(scores.type) else scores
