"""What forbids two rows to share a cluster although their keys agree: `unless` and `unique`."""

from functools import partial

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import arrays
from merge_pipeline.columns.arrays import NONE, Ints, Mask
from merge_pipeline.columns.taking import take
from merge_pipeline.expressions.syntax import names_in
from merge_pipeline.members.layout import LAST_SEEN, MISSING
from merge_pipeline.members.members import Members
from merge_pipeline.spec import Spec
from merge_pipeline.values.computing import as_test, on_pairs


class Vetoes:
    def __init__(self, spec: Spec, members: Members) -> None:
        self.spec = spec
        self.unique_source = _unique_sources(spec, members)
        names = {name for tier in spec.merge.match_on if tier.unless for name in names_in(tier.unless)}
        self._columns = {name: members.column(LAST_SEEN if name == "last_seen" else name) for name in names}
        for tier in range(len(spec.merge.match_on)):  # a fault of the spec must show on a day without a pair too
            self.by_unless(np.zeros(0, np.int32), np.zeros(0, np.int32), tier)

    def apply_at(self, tier: int | None) -> bool:
        has_unless = tier is not None and self.spec.merge.match_on[tier].unless
        return bool(has_unless or self.unique_source is not None)

    def by_unique(self, left: Ints, right: Ints) -> Mask:
        """For pairs of members."""
        if (source := self.unique_source) is None:
            return np.zeros(len(left), bool)
        return (source[left] != NONE) & (source[left] == source[right])

    def by_unless(self, left: Ints, right: Ints, tier: int | None) -> Mask:
        """Either row may be `a`. Where the expression fails there is doubt, and doubt never joins."""
        if tier is None or not (sql := self.spec.merge.match_on[tier].unless):
            return np.zeros(len(left), bool)
        location = ("merge", "match_on", tier, "unless")
        a = np.append(left, right)
        b = np.append(right, left)

        def column(rows: Ints, name: str) -> pa.Array:
            return take(self._columns[name], rows)

        result = on_pairs(self.spec, location, sql, partial(column, a), partial(column, b), len(a))
        is_vetoed = arrays.mask(as_test(self.spec, location, result).values) | result.has_failed
        return is_vetoed[: len(left)] | is_vetoed[len(left) :]


def _unique_sources(spec: Spec, members: Members) -> Ints | None:
    """For each member of a unique source's latest snapshot, a number for that source. For the others, NONE."""
    is_unique = np.array([source.unique for source in spec.sources])
    if not is_unique.any():
        return None
    is_counted = is_unique[members.source] & ~arrays.mask(members.column(MISSING))
    return np.where(is_counted, members.source_names.indices.to_numpy(), NONE)
