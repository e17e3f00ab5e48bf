"""Finding the header among a file's first rows, below any title.

A header of several lines is refused, since its lower lines would be taken for rows:

    Claim  Travel        Total          Site  Start   End
           Air     Rail                       X   Y   X   Y
    C1     120     30    150            S1    3   4   5   6
"""

import re
from collections import Counter
from collections.abc import Collection, Sequence

import pyarrow.compute as pc

from merge_pipeline.errors import MergeError
from merge_pipeline.fields.placeholders import PLACEHOLDER
from merge_pipeline.sources.reading.formats.cells import is_number, texts_in_row
from merge_pipeline.sources.reading.headers import squash
from merge_pipeline.sources.reading.raw import RawTable

ROWS_SEARCHED = 100
_MOST_LINES = 3  # below the first
_ROWS_LOOKED_AT = 30
Line = Sequence[str]


def find_header(rows: Sequence[Sequence[str]], expected: Collection[str]) -> tuple[int, tuple[int, ...]]:
    """The header's index, and a score by which to compare ways of splitting the same file."""
    filled = [[cell for cell in row if cell.strip()] for row in rows]
    known = [len({squash(cell) for cell in row if len(cell) < 200}.intersection(expected)) for row in filled]
    if any(known):
        index = max(range(len(rows)), key=lambda i: (known[i], len(rows[i]) > 1 and len(filled[i]) > 1, -i))
    else:
        usual = Counter(len(row) for row in filled if len(row) > 1).most_common(1)  # notes may outnumber the rows
        enough = usual[0][0] if usual else int(any(filled))
        index = next(i for i, row in enumerate(filled) if len(row) >= max(enough * 0.8, min(enough, 2)))
    fitting = sum(len(row) == len(rows[index]) for row in rows[index:])
    return index, (known[index], len(rows[index]) > 1, fitting, len(rows[index]))


def refuse_more_header_lines(raw: RawTable) -> None:
    names = [name.strip() for name in raw.table.column_names]
    rows = [texts_in_row(raw.table, row) for row in range(min(raw.table.num_rows, _ROWS_LOOKED_AT))]
    counts = range(_MOST_LINES, 0, -1)
    count = next((count for count in counts if _are_above_numbers(names, rows[:count], rows[count:])), 0)
    if count := count or int(_is_under_spans(names, rows[0])):
        last_line = raw.line_of_row(count - 1) if raw.line_of_row else count + 1
        raise MergeError(
            f"{raw.at_row(0)}: this seems to be another line of the header. If so, set `header_row: {last_line}`, and "
            "map the columns that its last line does not name by their places, as in `columns: {id: column_1}`. "
            f"If it is a row, set `header_row: {raw.header_line}`."
        )


def _is_under_spans(names: Line, line: Line) -> bool:
    """A heading that spans several columns has empty cells beside it, and the names of those columns below it."""
    spanned = {i for i in range(1, len(names)) if not names[i] and line[i] and any(names[:i])}
    spanned |= {i - 1 for i in spanned}
    outside = [cell for i, cell in enumerate(line) if i not in spanned and names[i]]
    return bool(spanned) and not any(outside) and all(_is_a_word(line[i]) for i in spanned)


def _are_above_numbers(names: Line, lines: Sequence[Line], rows: Sequence[Line]) -> bool:
    """Words above columns of numbers. A row may have those too, such as `call us`, so another sign is needed."""
    columns = ([cell for cell in column if cell] for column in zip(*rows, strict=True))
    numeric = [i for i, cells in enumerate(columns) if cells and all(map(is_number, cells))]
    words = [lines[-1][i] for i in numeric if lines[-1][i]]
    is_a_row = any(line[0] and any(is_number(line[i]) for i in numeric) for line in lines)
    if len(words) < 2 or not all(map(_is_a_word, words)) or is_a_row:
        return False
    lacks_first_cell = not lines[-1][0] and all(row[0] for row in rows if any(row))
    names_the_nameless = any(lines[-1][i] and not names[i] for i in numeric)
    repeats_a_group = 1 < len(set(words)) <= len(words) / 2
    return lacks_first_cell or names_the_nameless or repeats_a_group


def _is_a_word(cell: str) -> bool:
    return bool(re.search(r"[^\W\d]", cell)) and not pc.match_substring_regex(cell, PLACEHOLDER).as_py()
