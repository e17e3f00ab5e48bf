"""The emails and phones that a row with an `id` has had, and when. It is a column of text, empty for most rows.

    day   crm, id 1         its history
    1     ann@example.org
    5     ann@example.net   example.org held until day 4 and dropped on day 5, example.net held since day 5

The keys are there as hashes. carrying/former.py writes the column, and matching/exact/former_keys.py uses it.
"""

import json
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import arrays
from merge_pipeline.columns.arrays import Hashes, Ints


@dataclass
class KeyHistory:
    """By the hash of each key. Days are day numbers."""

    gained: dict[int, int] = field(default_factory=dict)  # the present keys that the row has not always had: since when
    former: dict[int, tuple[int, int]] = field(default_factory=dict)  # when each was last seen, and when it was dropped

    @classmethod
    def read(cls, text: str | None) -> "KeyHistory":
        gained, former = json.loads(text or "[[],[]]")
        return cls(dict(gained), {key: (last_seen, dropped) for key, last_seen, dropped in former})

    def as_text(self) -> str | None:
        entries = sorted(self.gained.items()), sorted((key, *days) for key, days in self.former.items())
        return json.dumps(entries, separators=(",", ":")) if any(entries) else None


def histories(column: pa.Array) -> dict[int, KeyHistory]:
    """By row, for the rows that have one."""
    rows = np.flatnonzero(arrays.filled(column))
    return dict(zip(rows.tolist(), map(KeyHistory.read, column.take(rows).to_pylist()), strict=True))


def former_holders(column: pa.Array, keys: Hashes) -> Ints:
    """The rows that have had any of the keys."""
    sought = set(keys.tolist())
    return np.array([row for row, one in histories(column).items() if not sought.isdisjoint(one.former)], np.int64)
