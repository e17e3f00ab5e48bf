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
from merge_pipeline.sources import numbers
from merge_pipeline.sources.formats.cells import texts_in_row

TOTAL = r"(?:grand |sub-? ?)?totals?:?"
_LAST_ROWS = 5
_MOST_TOTALS = 2000


class _Fit(enum.IntEnum):
    """What a number is to the numbers above it."""

    UNRELATED = 0
    SUMMARY = 1  # it could be their mean, or their count
    COPY = 2  # their sum, but of zeros or of one number, which any record could repeat
    SUM = 3


def rows_of_totals(table: pa.Table) -> dict[int, str]:
    """Each with its label. Its numbers sum up all the rows above, or those since the total before."""

    @functools.cache
    def readings(i: int) -> list[np.ndarray]:
        return _as_numbers(table.column(i))

    totals: dict[int, str] = {}
    for row in _may_say_total(table).tolist():
        cells = texts_in_row(table, row)
        label = next(filter(None, cells), "")
        if not re.fullmatch(f"(?i){TOTAL}", label):
            continue
        fits = set()
        for i in (i for i, cell in enumerate(cells) if re.search(r"\d", cell)):
            as_read = [_fit(values, row, list(totals)) for values in readings(i) if not np.isnan(values[row])]
            fits.update([max(as_read)] if as_read else [])
        if fits == {_Fit.COPY} or (_Fit.SUM in fits and _Fit.UNRELATED not in fits):
            totals[row] = label
    return totals


def _may_say_total(table: pa.Table) -> Ints:
    rows = np.arange(max(table.num_rows - _LAST_ROWS, 0), table.num_rows)
    if is_text(table.column(0).type):
        first = as_text(table.column(0))
        has_word = np.logical_or.reduce([mask(pc.match_substring(first, part)) for part in ("otal", "OTAL")])
        named = np.flatnonzero(has_word)
        named = named[mask(pc.match_substring_regex(first.take(named), rf"(?i)^\s*{TOTAL}\s*$"))]
        rows = np.union1d(rows, named[-_MOST_TOTALS:])
    return rows


def _as_numbers(column: pa.ChunkedArray) -> list[np.ndarray]:
    """With each decimal mark. What is no number is NaN."""
    text = pc.utf8_trim_whitespace(as_text(column))
    return [numbers.to_float(plain).to_numpy(zero_copy_only=False) for plain in numbers.readings(text).values()]


def _fit(values: np.ndarray, row: int, earlier_totals: Sequence[int]) -> _Fit:
    above = np.delete(values[:row], earlier_totals)
    since_last_total = values[earlier_totals[-1] + 1 : row] if earlier_totals else above
    return max(_fit_to(part, values[row]) for part in (above, since_last_total))


def _fit_to(above: np.ndarray, number: float) -> _Fit:
    addends = above[~np.isnan(above)]
    if len(addends) and abs(addends.sum() - number) <= _rounding(addends, number):
        return _Fit.SUM if np.count_nonzero(addends) > 1 else _Fit.COPY
    is_in_range = len(addends) and addends.min() <= number <= addends.max()
    return _Fit.SUMMARY if is_in_range or number == len(above) else _Fit.UNRELATED


def _rounding(addends: np.ndarray, total: float) -> float:
    """How far a total may be from the sum of numbers that were each rounded to be shown."""
    last_place = 1.0 if (addends % 1 == 0).all() and total % 1 == 0 else 0.01
    of_total = 0.5 if total % 1 == 0 else 0.0
    return max(min(last_place * math.sqrt(len(addends)) + of_total, abs(total) / 1000), abs(total) / 1e12)
