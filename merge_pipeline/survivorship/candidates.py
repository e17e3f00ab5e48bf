"""What a rule is shown."""

import datetime as dt
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa

from merge_pipeline.columns import arrays
from merge_pipeline.columns.arrays import Ints, Mask
from merge_pipeline.errors import MergeError, suggest
from merge_pipeline.matching.clusters import Clusters
from merge_pipeline.spec import Spec


@dataclass(frozen=True)
class Candidates:
    """The members still in the running, of all clusters at once. Every array has one entry for each."""

    spec: Spec
    day: dt.date
    fields: tuple[str, ...]
    """The fields being decided. When choosing the master, all of them."""
    clusters: Clusters
    places: Ints  # in `Clusters.by_cluster`
    cluster: Ints
    """A number that is equal for candidates of the same cluster."""
    member_column: Callable[[str], pa.Array]
    is_master: Mask | None = None  # for each place in `Clusters.by_cluster`

    def __len__(self) -> int:
        return len(self.places)

    @cached_property
    def rows(self) -> Ints:
        return self.clusters.by_cluster.member.take(self.places)

    def column(self, field: str) -> pa.Array:
        known = [*self.clusters.members.fields, *(name for _, name in self.spec.field_uses())]
        if field not in known:
            raise MergeError(f"no source has a field '{field}'. {suggest(field, known)} If it is new, declare it.")
        return arrays.plain(self.compact_column(field))

    def compact_column(self, field: str) -> pa.Array:
        """Like `column`, but repetitive text may come as a dictionary array."""
        return self.member_column(field).take(self.rows)

    @property
    def values(self) -> pa.Array:
        """The field being decided."""
        return self.column(self.fields[0])

    @property
    def source(self) -> pa.Array:
        return arrays.plain(self.clusters.by_cluster.source_names.take(self.places))

    @property
    def last_seen(self) -> pa.Array:
        return arrays.dates(self.clusters.by_cluster.last_seen.take(self.places))
