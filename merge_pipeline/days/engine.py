"""Where the heavy work on a source is done. This one does it in this process; `sharded` has the other."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, TypeVar

import pyarrow as pa

from merge_pipeline.days.history import History, Snapshot
from merge_pipeline.sources.clean import SnapshotCounts, clean
from merge_pipeline.store.tables import ArrowRows, write_arrow

T = TypeVar("T")
# From the rows so far and a snapshot's rows, either of which may be None, to the rows afterwards.
Change = Callable[[Any, Any], pa.Table]


@dataclass(frozen=True)
class Reading:
    counts: SnapshotCounts
    rows: Any  # in the engine's own form


class Engine:
    def call(self, work: Callable[..., T], *arguments: Any) -> T:
        """For work that needs a whole column at a time."""
        return work(*arguments)

    def read(self, history: History, snapshot: Snapshot, earlier_fields: Collection[str], rejects_file: str) -> Reading:
        cleaned = clean(history.spec, history.source, history.tables(snapshot), earlier_fields)
        write_arrow(history.folder, rejects_file, cleaned.rejects)
        return Reading(cleaned.counts, cleaned.rows)

    def carry(self, history: History, change: Change, old_file: str | None, new: Reading | None, file: str) -> int:
        """Write the changed rows, and give their number."""
        rows = change(ArrowRows(history.folder, old_file).read() if old_file else None, new.rows if new else None)
        write_arrow(history.folder, file, rows)
        return int(rows.num_rows)

    def close(self) -> None:
        pass
