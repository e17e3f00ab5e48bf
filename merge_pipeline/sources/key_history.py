"""The emails and phones that a row with an `id` has had, and when. It is a column of text, empty for most rows.

    day   crm, id 1         its history
    1     ann@example.org
    5     ann@example.net   example.org: dropped on day 5. example.net: held since day 5, in place of another

The keys are there as hashes. carrying/former.py writes the column, and matching/exact/former_keys.py uses it.
"""

import json
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import arrays
from merge_pipeline.columns.arrays import Hashes, Ints


class Holding(NamedTuple):
    """Days are day numbers."""

    since: int | None = None  # none, if the row has had the key from the first
    had_another: bool = False  # whether the row had another key when it took this one up
    was_swapped: bool = False  # whether it got this one in exchange for that
    dropped: int | None = None


KeyHistory = dict[int, Holding]  # by the hash of each key


def read_history(text: str | None) -> KeyHistory:
    return {key: Holding(*holding) for key, *holding in json.loads(text or "[]")}


def history_as_text(history: KeyHistory) -> str | None:
    return json.dumps([(key, *history[key]) for key in sorted(history)], separators=(",", ":")) if history else None


def histories(column: pa.Array) -> dict[int, KeyHistory]:
    """By row, for the rows that have one."""
    rows = np.flatnonzero(arrays.filled(column))
    return dict(zip(rows.tolist(), map(read_history, column.take(rows).to_pylist()), strict=True))


def keys_ever_held(column: pa.Array) -> tuple[Ints, Hashes]:
    """Each key in a history, beside its row."""
    held = [(row, key) for row, history in histories(column).items() for key in history]
    return np.array([row for row, _ in held], np.int32), np.array([key for _, key in held], np.uint64)
