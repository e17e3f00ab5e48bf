"""Reading and cleaning a snapshot on Dask, a piece at a time."""

import dataclasses
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import pyarrow as pa

from merge_pipeline.columns.arrays import read_all
from merge_pipeline.errors import MergeError
from merge_pipeline.pipeline.engines.engine import CleanRows
from merge_pipeline.pipeline.engines.sharded import pieces
from merge_pipeline.pipeline.engines.sharded.blocks import Block, Stacked
from merge_pipeline.pipeline.engines.sharded.parts import write_scratch
from merge_pipeline.pipeline.engines.sharded.pieces import Piece
from merge_pipeline.pipeline.engines.sharded.workers import Workers
from merge_pipeline.pipeline.snapshots.history import SnapshotFile
from merge_pipeline.pipeline.snapshots.reader import SnapshotReader
from merge_pipeline.records.sources import Copy, SnapshotCounts
from merge_pipeline.records.tables import BORN_AT, ROW
from merge_pipeline.sources.cleaning.clean import CleanSnapshot, clean
from merge_pipeline.sources.cleaning.distinct import without_repeats
from merge_pipeline.sources.cleaning.fields import Examples, find_examples
from merge_pipeline.store import copies
from merge_pipeline.store.arrow_files import ArrowRows
from merge_pipeline.store.folder import Folder

_BLOCK = 8 << 20


@dataclass(frozen=True)
class CleanPiece:
    table_name: str
    rows: ArrowRows
    rejects: ArrowRows
    counts: SnapshotCounts
    is_blanked: bool


def read_snapshot(
    workers: Workers, reader: SnapshotReader, files: Sequence[SnapshotFile], earlier: Collection[str]
) -> tuple[CleanRows, list[Block]]:
    cleaned: list[CleanPiece] = []
    kept = {}
    for file, its_pieces in zip(files, workers.result([_cut(workers, reader, file) for file in files]), strict=True):
        of_file = _clean_file(workers, reader, its_pieces, earlier)
        kept[file.name] = _keep(workers, reader, file, its_pieces, any(piece.is_blanked for piece in of_file))
        cleaned += of_file

    rows = []
    rejects = []
    position = 0
    rows_above: Counter[str] = Counter()
    for piece in cleaned:
        above = rows_above[piece.table_name]
        rows.append(Block("new", piece.rows, 0, piece.counts.usable, position, {ROW: above, BORN_AT: position}))
        rejects.append(Block("rejects", piece.rejects, 0, piece.rejects.num_rows, 0, {"row": above}))
        position += piece.counts.usable
        rows_above[piece.table_name] += piece.counts.usable + piece.counts.skipped
    counts = SnapshotCounts.total([piece.counts for piece in cleaned])
    if reader.source.distinct:
        work = (reader.folder, Stacked(rows), Stacked(rejects), counts, workers.scratch_file())
        rows, rejects, counts = workers.result(workers.start(_distinct, *work))
    return CleanRows(Stacked(rows), Stacked(rejects), counts, kept), rows


def _distinct(
    folder: Folder, rows: Stacked, rejects: Stacked, counts: SnapshotCounts, name: str
) -> tuple[list[Block], list[Block], SnapshotCounts]:
    """On one worker, since a row may be repeated in any piece. Such a source has few columns."""
    distinct = without_repeats(CleanSnapshot(read_all(rows), read_all(rejects), counts))

    def as_block(side: str, table: pa.Table) -> Block:
        return Block(side, write_scratch(folder, f"{name}.{side}", table), 0, table.num_rows, 0)

    return [as_block("new", distinct.rows)], [as_block("rejects", distinct.rejects)], distinct.counts


def _cut(workers: Workers, reader: SnapshotReader, file: SnapshotFile) -> object:
    """Workers see only the store, so the file is put there, unpacked, for as long as the run lasts."""
    if not file.original and not file.copy.whole:
        reader.require_copy(file)
        return [Piece(file.name, stored, is_table=True) for stored in file.copy.tables]
    with reader.folder.create(staged := workers.scratch_file()) as target:
        target.writelines(reader.blocks(file, _BLOCK))
    return workers.start(pieces.cut, reader, file.name, staged)


def _clean_file(
    workers: Workers, reader: SnapshotReader, of_file: list[Piece], earlier: Collection[str]
) -> list[CleanPiece]:
    """How a file writes dates and numbers is settled over all of it. So pieces that differ in that are read again."""

    def attempt(examples: Examples) -> list[tuple[Examples, CleanPiece | MergeError]]:
        started = [workers.start(_clean, reader, piece, earlier, examples, workers.scratch_file()) for piece in of_file]
        return workers.result(started)

    results = attempt({})
    if len({frozenset(examples) for examples, _ in results}) > 1:
        results = attempt({what: value for examples, _ in results for what, value in examples.items()})
    for _, result in results:
        if isinstance(result, MergeError):
            raise result
    return [result for _, result in results if isinstance(result, CleanPiece)]


def _clean(
    reader: SnapshotReader, piece: Piece, earlier: Collection[str], examples: Examples, name: str
) -> tuple[Examples, CleanPiece | MergeError]:
    tables = reader.dated(pieces.read_piece(reader, piece))
    own = find_examples(reader.spec, reader.source, tables[0]) if piece.is_part else {}
    try:
        tables = [dataclasses.replace(raw, examples={**raw.examples, **examples}) for raw in tables]
        kept = [reader.blanked(raw) for raw in tables]
        cleaned = clean(reader.spec, reader.source, kept, earlier)
    except MergeError as error:
        return own, MergeError(str(error))  # without its causes, which may not survive pickling
    rows = write_scratch(reader.folder, f"{name}.rows", cleaned.rows)
    rejects = write_scratch(reader.folder, f"{name}.rejects", cleaned.rejects)
    is_blanked = any(one is not raw for one, raw in zip(kept, tables, strict=True))
    return own, CleanPiece(tables[0].name, rows, rejects, cleaned.counts, is_blanked)


def _keep(workers: Workers, reader: SnapshotReader, file: SnapshotFile, of_file: list[Piece], is_blanked: bool) -> Copy:
    if not file.original:
        return file.copy
    if not is_blanked:
        return Copy(
            sha256=file.copy.sha256, whole=workers.result(workers.start(_keep_whole, reader, of_file[0].stored))
        )
    tables = workers.result([workers.start(_keep_tables, reader, piece) for piece in of_file])
    return Copy(sha256=file.copy.sha256, tables=[name for names in tables for name in names])


def _keep_whole(reader: SnapshotReader, staged: str) -> str:
    with reader.folder.open(staged) as file:
        return copies.put_whole(reader.folder, reader.prefix, file)


def _keep_tables(reader: SnapshotReader, piece: Piece) -> list[str]:
    return [
        copies.put_raw(reader.folder, reader.prefix, reader.blanked(raw))
        for raw in reader.dated(pieces.read_piece(reader, piece))
    ]
