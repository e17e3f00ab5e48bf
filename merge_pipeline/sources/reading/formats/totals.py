"""Rows of totals, told from records that happen to be called Total.

Acme    500
Total   879764     a company, since 879764 is no sum
Total   880264     a row of totals
"""

import enum
import functools
import math
import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns.arrays import Ints, is_text, mask
from merge_pipeline.columns.text import as_text
from merge_pipeline.fields.types import numbers
from merge_pipeline.sources.reading.formats.cells import rows_where, texts_in_row

TOTAL = r"\b(?:(?:sub-?)?totals?|totale|totaal|summe|gesamt|sum)\b"
_BARE_LABEL = rf"(?i)(?:grand |sub )?{TOTAL}:?"
_MOST_TOTALS = 2000


class _Fit(enum.IntEnum):
    """What a number is to the numbers above it."""

    UNRELATED = 0
    SUMMARY = 1  # it could be their mean, or their count
    ZERO = 2  # their sum, but they are all zeros
    COPY = 3  # their sum, but of one number, which any record could repeat
    SUM = 4


def rows_of_totals(table: pa.Table) -> dict[int, str]:
    """Each with its label. Its numbers sum up all the rows above, or those since the total before."""

    @functools.cache
    def readings(i: int) -> list[_Running]:
        """With each decimal mark."""
        text = pc.utf8_trim_whitespace(as_text(table.column(i)))
        return [_Running(numbers.Float.from_plain(plain)) for plain in numbers.by_mark(text).values()]

    totals: dict[int, str] = {}
    for row in rows_where(_starting_with_total, table)[-_MOST_TOTALS:].tolist():
        cells = texts_in_row(table, row)
        label, *others = filter(None, cells)
        # East Total has only numbers beside it. Total Wine has an address.
        if not re.fullmatch(_BARE_LABEL, label) and re.search(r"[^\W\d]", "".join(others)):
            continue
        fits = set()
        for i in (i for i, cell in enumerate(cells) if re.search(r"\d", cell)):
            as_read = [column.fit(row, list(totals)) for column in readings(i) if not np.isnan(column.values[row])]
            fits.update([max(as_read)] if as_read else [])
        if fits - {_Fit.ZERO} == {_Fit.COPY} or (_Fit.SUM in fits and _Fit.UNRELATED not in fits):
            totals[row] = label
    return totals


def _starting_with_total(table: pa.Table) -> Ints:
    """The rows whose first value has such a word in it."""
    found = [np.zeros(0, np.int64)]
    empty_so_far = np.arange(table.num_rows)
    for column in table.columns:
        if not len(empty_so_far):
            break
        cells = column if len(empty_so_far) == table.num_rows else column.take(empty_so_far)
        if is_text(cells.type):
            found.append(empty_so_far[mask(pc.match_substring_regex(as_text(cells), f"(?i){TOTAL}"))])
            empty_so_far = empty_so_far[~mask(pc.not_equal(as_text(cells), ""))]
        else:
            empty_so_far = empty_so_far[mask(cells.is_null())]
    return np.sort(np.concatenate(found))


class _Running:
    """A column's numbers, and what they come to above each row. What is no number is NaN."""

    def __init__(self, column: pa.Array) -> None:
        self.values = column.to_numpy(zero_copy_only=False)
        self._addends = np.nan_to_num(self.values)
        self._sums, self._counts = (np.append(0, np.cumsum(part)) for part in (self._addends, self._addends != 0))
        self._least = np.fmin.accumulate(self.values)
        self._greatest = np.fmax.accumulate(self.values)
        self._are_whole = bool((self._addends % 1 == 0).all())

    def fit(self, row: int, earlier_totals: Sequence[int]) -> _Fit:
        number = self.values[row]
        start = earlier_totals[-1] + 1 if earlier_totals else 0
        of_totals = self._addends[list(earlier_totals)]
        all_above = self._sums[row] - of_totals.sum(), self._counts[row] - np.count_nonzero(of_totals)
        since_last_total = self._sums[row] - self._sums[start], self._counts[row] - self._counts[start]
        counts = [n for total, n in (all_above, since_last_total) if abs(total - number) <= self._rounding(n, number)]
        if counts:
            return (_Fit.ZERO, _Fit.COPY, _Fit.SUM)[min(max(counts), 2)]
        is_in_range = row and self._least[row - 1] <= number <= self._greatest[row - 1]
        is_count = number in (row - len(earlier_totals), row - start)
        return _Fit.SUMMARY if is_in_range or is_count else _Fit.UNRELATED

    def _rounding(self, count: int, total: float) -> float:
        """How far a total may be from the sum of numbers that were each rounded to be shown."""
        to_cents = 0.0 if self._are_whole else 0.01 * math.sqrt(count)
        to_units = min(math.sqrt(count) + 0.5, abs(total) / 1000) if total % 1 == 0 and count > 1 else 0.0
        return max(to_cents, to_units, abs(total) / 1e12)
