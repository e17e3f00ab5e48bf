"""Making whole rows of a feed that sends only the cells that changed.

    id  modified_at  city    notes
    1   09:00        Oslo    call first
    1   17:00                do not call
    1   12:00        Bergen                 came late, and is still the newest word on the city

Row 1 is now in Bergen, and says "do not call". So each row keeps its cells as they were sent, each with its time.
`compute` and `filter` see the whole row. A row that is filtered out keeps its cells too, and a deleted one has none.
"""

import datetime as dt

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import arrays, groups
from merge_pipeline.columns.arrays import NONE, Ints, with_columns
from merge_pipeline.columns.taking import take
from merge_pipeline.columns.widen import stack
from merge_pipeline.records.tables import DELETED, FILE, LEAVES, ROW, SENT, currency_column, fields_in, others_column
from merge_pipeline.sources.carrying.versions import LAST_OF_ALL, Versions, in_order, ranks
from merge_pipeline.sources.cleaning.clean import row_tests
from merge_pipeline.sources.cleaning.fields import computed_again, values_by_name
from merge_pipeline.sources.cleaning.rejects import of_file, only_among
from merge_pipeline.sources.reading.raw import RawTable
from merge_pipeline.spec import Source, Spec

_TIME_OF = f"{SENT}_time_of_"


def whole_rows(spec: Spec, source: Source, day: dt.date, held: pa.Table, sent: pa.Table) -> tuple[pa.Table, pa.Table]:
    """One row for each id that the snapshot changes, and the rejects of what was computed on them."""
    mentions = Versions(source, [held, sent]).ids
    held = held.filter(groups.among(mentions[: held.num_rows], mentions[held.num_rows :]))
    versions = Versions(source, [held, sent])
    names = (name.removeprefix(SENT) for name in (*held.column_names, *sent.column_names) if name.startswith(SENT))
    cells = {field: _newest_cells(versions, field, held.num_rows) for field in fields_in(dict.fromkeys(names))}

    newest = groups.argmin(versions.ids, -versions.order, versions.id_count)
    has_news = np.logical_or.reduce([winner >= held.num_rows for winner in (newest, *cells.values())])
    # Each row takes the place of its id's last version in the file.
    last_sent = groups.greatest(versions.ids[held.num_rows :], np.arange(sent.num_rows), versions.id_count, NONE)
    places = np.sort(last_sent[has_news])
    ids = versions.ids[held.num_rows + places]

    rows = with_columns(sent.take(places), versions.noted_times(newest[ids]))
    for field, winner in cells.items():
        rows = with_columns(rows, _cell_columns(versions, field, winner[ids]))
    of_version = {DELETED: versions.is_deletion[newest[ids]]}
    if source.modified_at:
        of_version[source.modified_at] = take(versions.column(source.modified_at), newest[ids])
    return _computed_and_filtered(spec, source, day, with_columns(rows, of_version))


def _newest_cells(versions: Versions, field: str, held_count: int) -> Ints:
    """For each id, the version that has the last word on this field. A deletion empties every cell."""
    own_times = versions.column(_TIME_OF + field)
    rank, own_rank = np.split(ranks(stack([versions.times, own_times])), 2)
    order = in_order(rank, versions.precedence)
    # A held cell may be older than its row. It then beats any version that is not later than the cell.
    order[:held_count] = np.minimum(order, in_order(own_rank, LAST_OF_ALL))[:held_count]
    order[versions.is_deletion] = in_order(rank, versions.precedence)[versions.is_deletion]
    has_a_word = arrays.filled(versions.column(SENT + field)) | arrays.filled(own_times) | versions.is_deletion
    return groups.argmin(np.where(has_a_word, versions.ids, NONE), -order, versions.id_count)


def _cell_columns(versions: Versions, field: str, winner: Ints) -> dict[str, pa.Array]:
    has_value = np.where(versions.is_deletion[winner], NONE, winner)
    names = [SENT + name for name in (field, others_column(field), currency_column(field))]
    columns = {name: take(versions.column(name), has_value) for name in names}
    own_times = versions.column(_TIME_OF + field)
    keeps_its_time = np.append(arrays.filled(own_times), False)[winner]
    times = stack([versions.times, own_times])
    columns[_TIME_OF + field] = take(times, winner + len(own_times) * keeps_its_time)
    return {name: column for name, column in columns.items() if name == names[0] or not pa.types.is_null(column.type)}


def _computed_and_filtered(spec: Spec, source: Source, day: dt.date, rows: pa.Table) -> tuple[pa.Table, pa.Table]:
    is_cell = [name for name in rows.column_names if name.startswith(SENT) and not name.startswith(_TIME_OF)]
    cells = rows.select(is_cell).rename_columns([name.removeprefix(SENT) for name in is_cell])
    raw = RawTable(cells, source.name, date=day)
    fields = computed_again(spec, source, raw) if cells.num_columns else {}
    values = values_by_name(fields)
    is_live = ~arrays.flags(rows, DELETED)
    passed, failures = row_tests(spec, source, raw, ["filter"], values, is_live)
    stays = is_live & passed.get("filter", True)

    of_version = (source.id, source.modified_at, source.source_column, "last_seen")
    columns = {name: cells[name] for name in cells.column_names} | values
    left_out = (*of_version, *map(currency_column, source.compute))  # a computed amount was not written with a sign
    columns = {name: column for name, column in columns.items() if name not in left_out}
    rows = arrays.without_columns(rows, *map(currency_column, source.compute))
    rejects = [only_among(fields[name].rejects, stays) for name in fields if name in source.computed_when_whole]
    return with_columns(rows, columns | {LEAVES: ~stays}), _in_their_files(source, rows, [*rejects, *failures])


def _in_their_files(source: Source, rows: pa.Table, rejects: list[pa.Table]) -> pa.Table:
    table = of_file(source.name, None, rejects)
    places = rows.select([FILE, ROW]).take(table["row"].to_numpy() - 1)
    return with_columns(table, {"file": arrays.plain(places[FILE]), "row": places[ROW]}).cast(table.schema)
