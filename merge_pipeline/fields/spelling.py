"""How a file writes its numbers and dates, where a value can be read in two ways.

    03/04/2026    either order
    25/03/2026    only with the day first, so that is how the whole file is read

Such a value is an *example* of its way. Without one, and without a setting, the file is refused.
"""

import datetime as dt
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns.arrays import Mask, filled
from merge_pipeline.columns.text import as_text
from merge_pipeline.errors import AmbiguousError

DAY_FIRST = "%d/%m/%Y"
MONTH_FIRST = "%m/%d/%Y"
YEARS_AHEAD = 5
FIRST_OF_LAST_CENTURY = 69  # as strptime and most programs have it


@dataclass(frozen=True)
class Century:
    """In 2026, 31 is 2031 and 69 is 1969. A 58 may be a birth or the end of a lease, so it is not guessed."""

    snapshot_year: int
    start: int | None = None  # the spec's `century_start`

    def year_of(self, two_digits: int, written: str) -> int:
        if self.start:
            return self.start + (two_digits - self.start) % 100
        if two_digits >= FIRST_OF_LAST_CENTURY:
            return 1900 + two_digits
        if 2000 + two_digits <= self.snapshot_year + YEARS_AHEAD:
            return 2000 + two_digits
        raise AmbiguousError(written, "century_start", [self.snapshot_year - 99, 2000], "has a year of either century")


ANY_CENTURY = Century(dt.MAXYEAR)


@dataclass(frozen=True)
class Spelling:
    """What is known of how a file writes numbers and dates, beyond the column at hand."""

    zone: str = "UTC"
    decimal_mark: str | None = None
    date_format: str | None = None
    plain_is_point: bool = True
    columns_of: Callable[[type], Iterable[pa.Array]] = (
        lambda family: ()
    )  # the file's columns whose types are of a class
    century: Century = ANY_CENTURY
    source_zone: str | None = None  # of the times without an offset, if it is not the spec's


def settle(
    text: pa.Array, read: Mapping[str, pa.Array], others: Iterable[Mapping[str, pa.Array]], setting: str
) -> pa.Array:
    """Choose between two readings by the values that fit only one: in this column, or else in the file's others."""
    one, other = read.values()
    differ = pc.not_equal(as_text(one), as_text(other))
    shown = _shown(read)
    if not differ.true_count:
        if len(shown) < 2:
            return read[shown.pop()] if shown else one
        return min(read.values(), key=lambda values: values.null_count)
    shown = shown or set().union(*map(_shown, others))
    if len(shown) != 1:
        raise AmbiguousError(text.filter(differ)[0].as_py(), setting, read)
    return read[shown.pop()]


def made_up_example(way: str) -> str:
    """One that is nobody's value."""
    return {DAY_FIRST: "31/12/2000", MONTH_FIRST: "12/31/2000", ".": "1,000,000", ",": "1.000.000"}[way]


def examples(text: pa.Array, read: Mapping[str, pa.Array]) -> dict[str, str]:
    """For each way, a value that can be read only in that way."""
    return {way: text[int(fits.argmax())].as_py() for way, fits in _fits_alone(read).items() if fits.any()}


def _shown(read: Mapping[str, pa.Array]) -> set[str]:
    return {choice for choice, fits in _fits_alone(read).items() if fits.any()}


def _fits_alone(read: Mapping[str, pa.Array]) -> dict[str, Mask]:
    fits = {choice: filled(values) for choice, values in read.items()}
    fits_both = np.logical_and.reduce(list(fits.values()))
    return {choice: fit & ~fits_both for choice, fit in fits.items()}
