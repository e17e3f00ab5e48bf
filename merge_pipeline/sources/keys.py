"""Keys: the form in which match fields are compared."""

import functools
import unicodedata
from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns import groups
from merge_pipeline.columns.arrays import Ints, Mask, by_distinct, in_parallel
from merge_pipeline.columns.text import as_text, fold_case, is_ascii, join, rewrite
from merge_pipeline.sources.normalize import normalize
from merge_pipeline.spec import Field, Spec

ColumnOf = Callable[[str], pa.Array]


def comparable(column: pa.Array, field: Field, composed: bool = False) -> pa.Array:
    """`composed` keeps an accented letter one character, for measuring edits."""
    text = normalize(as_text(column), field) if field.normalize else as_text(column)
    if field.type == "vin":
        return text
    if not is_ascii(text):
        text = pc.replace_substring(pc.utf8_normalize(text, "NFD"), "\N{NO-BREAK SPACE}", " ")
        text = rewrite(text, functools.partial(unicodedata.normalize, "NFC")) if composed else text
    return text if field.case_sensitive else fold_case(text)


def field_codes(spec: Spec, column_of: ColumnOf) -> dict[str, Ints]:
    """For each match field, a code that is equal where the keys are, and -1 where the field is empty."""

    def codes(name: str) -> Ints:
        coded = by_distinct(
            column_of(name), lambda values: pa.array(groups.encode(comparable(values, spec.field(name))))
        )
        return coded.fill_null(-1).to_numpy()

    return dict(zip(spec.merge.match_fields, in_parallel(codes, spec.merge.match_fields), strict=True))


def tier_codes(spec: Spec, codes: dict[str, Ints]) -> list[Ints]:
    return [groups.combine([codes[field] for field in tier.fields]) for tier in spec.merge.tiers]


def best_tier(has_tier: Sequence[Mask], count: int) -> Ints:
    """The first tier that each row has, or the number of tiers if it has none."""
    best = np.full(count, len(has_tier), np.int8)
    for tier in reversed(range(len(has_tier))):
        best[has_tier[tier]] = tier
    return best


def describe(fields: Sequence[str], column_of: ColumnOf) -> pa.Array:
    """Each row's keys as a person reads them: `vin=V1, von=O7`."""
    return join(*(join(f"{field}=", column_of(field)) for field in fields), separator=", ", skip_nulls=True)
