"""A table that was laid out for people: its rows that are not data, and layouts that cannot be read as one table."""

import dataclasses
import re
from collections.abc import Callable, Collection, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns.arrays import TEXT, Ints, is_text, mask
from merge_pipeline.columns.text import as_text
from merge_pipeline.errors import MergeError
from merge_pipeline.fields.placeholders import PLACEHOLDER
from merge_pipeline.sources.reading.formats.cells import is_number, rows_where, texts_in_row
from merge_pipeline.sources.reading.formats.header_lines import refuse_more_header_lines
from merge_pipeline.sources.reading.formats.totals import rows_of_totals
from merge_pipeline.sources.reading.headers import are_unknown
from merge_pipeline.sources.reading.raw import RawTable
from merge_pipeline.spec import Source

_MOST_LOOKED_AT = 2000  # rows of each kind. A file with more was not laid out by hand


def as_laid_out(
    raw: RawTable, source: Source, expected: Collection[str], has_title: bool, after_gaps: Sequence[int] = ()
) -> RawTable:
    """The table with its repeated headers and its totals marked, each with its first text and what it is.

    `after_gaps` are the rows that follow an empty line which the table itself does not have.
    """
    if raw.table.num_columns < 2 or not raw.table.num_rows:
        return raw
    if source.header_row is None:
        if are_unknown(raw.table.column_names, expected):  # Cleaning refuses that, and it is the likelier cause.
            return raw
        refuse_more_header_lines(raw)
    _refuse_reordered_header(raw)
    headers = _repeated_headers(raw.table)
    totals = rows_of_totals(raw.table)
    _refuse_second_table(raw, headers, list(totals), has_title, after_gaps)
    not_data = dict.fromkeys(headers, (raw.table.column_names[0], "header"))
    return dataclasses.replace(raw, not_data=not_data | {row: (label, "totals") for row, label in totals.items()})


def _values(table: pa.Table, row: int) -> list[str]:
    return [cell for cell in texts_in_row(table, row) if cell] if 0 <= row < table.num_rows else []


def _by_first_cell(table: pa.Table, test: Callable[[pa.Array], pa.Array]) -> Ints:
    return rows_where(lambda some: np.flatnonzero(mask(test(as_text(some.column(0))))), table)


def _repeated_headers(table: pa.Table) -> list[int]:
    """As where files were joined end to end."""
    names = table.column_names
    if not names[0] or not is_text(table.column(0).type):
        return []
    rows = _by_first_cell(table, lambda cells: pc.ends_with(cells, names[0]))
    for i, name in list(enumerate(names))[1:] if len(rows) else ():
        rows = rows[mask(pc.equal(as_text(table.column(i).take(rows)).fill_null(""), name))]
    return rows.tolist()


def _refuse_reordered_header(raw: RawTable) -> None:
    """As where files with their columns in different orders were joined end to end."""
    names = [name.strip() for name in raw.table.column_names]
    if is_text(raw.table.column(0).type) and all(names):
        rows = _by_first_cell(raw.table, lambda cells: pc.is_in(cells, pa.array(names, TEXT)))
        for row in rows[:_MOST_LOOKED_AT].tolist():
            if (cells := texts_in_row(raw.table, row)) != names and sorted(cells) == sorted(names):
                raise MergeError(
                    f"{raw.at_row(row)}: a second table starts here, with its columns in another order. Give each "
                    "table a file of its own."
                )


def _refuse_second_table(
    raw: RawTable, headers: list[int], totals: list[int], has_title: bool, after_gaps: Sequence[int]
) -> None:
    """A title is a row with one value. A gap alone proves nothing, since people leave empty rows anywhere."""
    table = raw.table

    def next_with_values(row: int, step: int = 1) -> int:
        near = range(row + step, row + step * 20, step)
        return next((other for other in near if _values(table, other)), -1)

    def is_title(row: int) -> bool:
        return len(_values(table, row)) == 1 and row not in totals

    def is_a_header(row: int) -> bool:
        """It has only words, in a column where the rows around it have numbers."""
        if len(values := _values(table, row)) < 2 or re.search(r"\d", "".join(values)) or row in headers:
            return False
        around = (next_with_values(row, -1), next_with_values(row))
        if min(around) < 0 or len(values) < len(_values(table, around[1])):
            return False
        columns = zip(*(texts_in_row(table, one) for one in (row, *around)), strict=True)
        return any(_is_a_name(own) and all(map(is_number, others)) for own, *others in columns)

    def is_a_note(row: int) -> bool:
        """A sentence, with nothing but other such lines below it."""
        rest = range(row, table.num_rows)
        is_prose = is_title(row) and bool(re.search(r": | \S+ \S+ ", _values(table, row)[0]))
        return is_prose and len(rest) < 50 and all(len(_values(table, other)) < 2 for other in rest)

    def is_above_words(row: int) -> bool:
        return len(values := _values(table, next_with_values(row))) > 1 and not re.search(r"\d", "".join(values))

    empty_rows = rows_where(_empty_rows, table)[:_MOST_LOOKED_AT].tolist()
    apart = {*after_gaps[:_MOST_LOOKED_AT], *map(next_with_values, empty_rows)}
    apart = {row for row in apart if row > 0 and next_with_values(row, -1) >= 0}
    above_headers = {next_with_values(header, -1) for header in headers[:_MOST_LOOKED_AT]}
    titles = {*map(next_with_values, totals), *(above_headers if has_title else above_headers & apart)}
    titles |= {row for row in apart if has_title and is_above_words(row)}
    starts = list(filter(is_a_note, apart))
    if raw.header_line:  # or else a second table would have no header or title either
        starts += [*filter(is_title, titles), *filter(is_a_header, apart)]
    if starts:
        raise MergeError(
            f"{raw.at_row(min(starts))}: a second table, or a note, seems to start here. Give each table a file of its "
            "own, or leave the end of this one out with `footer_rows`."
        )


def _is_a_name(cell: str) -> bool:
    return bool(re.fullmatch(r"[\w ]{3,}", cell)) and not pc.match_substring_regex(cell, PLACEHOLDER).as_py()


def _empty_rows(table: pa.Table) -> Ints:
    rows = np.arange(table.num_rows)
    for column in table.columns:
        if len(rows):
            rows = rows[~mask(pc.not_equal(as_text(column.take(rows)), ""))]
    return rows
