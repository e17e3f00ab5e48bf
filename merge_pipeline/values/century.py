"""The century of a year that is written with two digits."""

import datetime as dt
from dataclasses import dataclass

from merge_pipeline.errors import AmbiguousError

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
