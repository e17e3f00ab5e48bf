"""Reading and carrying a source on Dask."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns.arrays import Ints, day_numbers, whole, with_columns
from merge_pipeline.days.engine import Change, Engine, Reading
from merge_pipeline.days.history import History, Snapshot
from merge_pipeline.sharded import components, pieces, shuffle
from merge_pipeline.sharded.shuffle import POSITION, Block, Part, Spill
from merge_pipeline.sharded.workers import Workers
from merge_pipeline.sources.clean import SnapshotCounts, clean
from merge_pipeline.sources.headers import expected_headers
from merge_pipeline.sources.layout import BORN_AT, LAST_SEEN, ROW
from merge_pipeline.spec import Source, Spec
from merge_pipeline.store.folder import Folder
from merge_pipeline.store.tables import ArrowRows, write_arrow, write_arrow_stream

T = TypeVar("T")


@dataclass(frozen=True)
class CleanPiece:
    rows: ArrowRows
    rejects: ArrowRows
    counts: SnapshotCounts


class ShardedEngine(Engine):
    def __init__(self, workers: Workers) -> None:
        self.workers = workers

    def call(self, work: Callable[..., T], *arguments: Any) -> T:
        return self.workers.result(self.workers.start(work, *arguments))

    def close(self) -> None:
        self.workers.close()

    def read(self, history: History, snapshot: Snapshot, earlier_fields: Collection[str], rejects_file: str) -> Reading:
        workers, spec, source, folder = self.workers, history.spec, history.source, history.folder
        expected = expected_headers(spec, source)
        cuts = [
            workers.start(pieces.cut, folder, source, name, stored, spec.engine.shard_rows, expected)
            for name, stored in history.copies(snapshot).items()
        ]
        all_pieces = [piece for of_file in workers.result(cuts) for piece in of_file]
        cleaned: list[CleanPiece] = workers.result(
            [
                workers.start(_clean, spec, source, folder, piece, earlier_fields, workers.scratch_file())
                for piece in all_pieces
            ]
        )
        blocks, position = [], 0
        rows_above: Counter[str] = Counter()
        for piece, part in zip(all_pieces, cleaned, strict=True):
            shifts = {ROW: rows_above[piece.name], BORN_AT: position}
            blocks.append(Block("new", part.rows, 0, part.counts.rows, position, shifts))
            position += part.counts.rows
            rows_above[piece.name] += part.counts.rows + part.counts.skipped + part.counts.filtered
        self.call(
            _write_rejects, folder, rejects_file, [part.rejects for part in cleaned], [b.shifts[ROW] for b in blocks]
        )
        return Reading(SnapshotCounts.total([part.counts for part in cleaned]), blocks)

    def carry(self, history: History, change: Change, old_file: str | None, new: Reading | None, file: str) -> int:
        workers, spec, source, folder = self.workers, history.spec, history.source, history.folder
        blocks: list[Block] = list(new.rows) if new else []
        if old_file:
            blocks += shuffle.blocks_of(
                "old", ArrowRows(folder, old_file), new.counts.rows if new else 0, spec.engine.shard_rows
            )
        keys = spec.row_keys(source)
        hashes = [[workers.start(components.key_hashes, spec, block, fields) for block in blocks] for fields in keys]
        hashes.append([workers.start(components.keyless_hashes, spec, block) for block in blocks])
        shards = workers.shard_count(sum(block.stop - block.start for block in blocks))
        spills = workers.scatter(blocks, None, workers.by_components(hashes, shards), shards)
        del hashes
        results = [
            workers.start(_carry, folder, change, spills, shard, workers.scratch_file()) for shard in range(shards)
        ]
        return self.call(_write_state, folder, file, results)


def _clean(
    spec: Spec, source: Source, folder: Folder, piece: pieces.Piece, earlier: Collection[str], name: str
) -> CleanPiece:
    cleaned = clean(spec, source, pieces.read_piece(folder, source, piece, expected_headers(spec, source)), earlier)
    rows, rejects = (
        shuffle.write_scratch(folder, f"{name}.{i}", t) for i, t in enumerate((cleaned.rows, cleaned.rejects))
    )
    return CleanPiece(rows, rejects, cleaned.counts)


def _write_rejects(folder: Folder, name: str, rejects: Sequence[ArrowRows], shifts: Sequence[int]) -> None:
    tables = ((rows.read(), pa.scalar(shift, pa.int32())) for rows, shift in zip(rejects, shifts, strict=True))
    write_arrow(folder, name, pa.concat_tables(with_columns(t, {"row": pc.add(t["row"], by)}) for t, by in tables))


def _carry(folder: Folder, change: Change, spills: Sequence[Spill], shard: int, name: str) -> tuple[Part, Ints]:
    """The shard's rows, and for each a number that rises in member order."""
    sides = shuffle.collect(spills, shard)
    rows = change(sides.get("old"), sides.get("new"))
    order = (-day_numbers(rows[LAST_SEEN]).astype(np.int64) << 32) + whole(rows[POSITION]).to_numpy()
    return shuffle.write_part(folder, name, rows.drop_columns([POSITION])), order


def _write_state(folder: Folder, name: str, results: Sequence[tuple[Part, Ints]]) -> int:
    parts, orders = zip(*results, strict=True)
    owner = np.repeat(np.arange(len(parts), dtype=np.uint16), [len(order) for order in orders])
    owner = owner[np.argsort(np.concatenate(orders), kind="stable")]
    write_arrow_stream(folder, name, shuffle.extremes_of(parts).schema, shuffle.gather(parts, owner))
    return len(owner)
