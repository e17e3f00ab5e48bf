"""What comparing two values needs to know of all the others that the field has on the day.

Two dates are near if few others lie between them, and a shared word proves more if few other values have it. With
these figures beside them, a few values compare just as they would among all.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from merge_pipeline.columns.tally import Tally
from merge_pipeline.fields.tokens import TokenCounts


@dataclass(frozen=True)
class Statistics:
    rows: int  # that have a value
    distinct: int
    equal_pairs: int  # of those rows, either way round, and with each row beside itself
    words: int  # in all the rows
    amounts: Tally  # of the rows' numbers or times
    may_be_mistyped: bool
    # These take long to work out, so they are there only where some values are compared without the others:
    tokens: TokenCounts | None = None  # of the distinct values
    respelled: Mapping[Any, "Statistics"] = field(default_factory=dict)  # by each of the type's `respellings`
