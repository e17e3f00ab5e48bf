"""The settings without which the feeds' spellings of a key would not meet."""

import contextlib
import itertools
from collections import Counter
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.cli.drafting.profile import Column
from merge_pipeline.columns.text import as_text, fold_case

_STEPS = {"alphanumeric": r"[^\pL\pN]+", "leading_zeros": r"^0+"}


def key_settings(columns: Sequence[Column]) -> dict[str, object]:
    if columns[0].is_email or columns[0].reading[0]:
        return {}
    if columns[0].is_phone and (region := _phone_region(columns)):
        return {"normalize": ["phone"], "phone_region": region}
    steps = []
    texts = [pc.unique(fold_case(as_text(column.values))) for column in columns]
    for step, pattern in _STEPS.items():
        changed = [pc.unique(pc.replace_substring_regex(text, pattern, "")) for text in texts]
        # A few keys meet by accident too, so more must be gained across the feeds than become one within them.
        if _shared(changed) - _shared(texts) > sum(map(len, texts)) - sum(map(len, changed)):
            steps.append(step)
            texts = changed
    return {"normalize": steps} if steps else {}


def _shared(texts: list[pa.Array]) -> int:
    return sum(pc.is_in(one, other).true_count for one, other in itertools.combinations(texts, 2))


def _phone_region(columns: Sequence[Column]) -> str | None:
    """That of most numbers that have a country code."""
    import phonenumbers

    codes: Counter[int] = Counter()
    for written in (one for column in columns for one in column.sample[:200].to_pylist()):
        with contextlib.suppress(phonenumbers.NumberParseException):
            codes[phonenumbers.parse(written).country_code or 0] += 1
    return phonenumbers.region_code_for_country_code(codes.most_common(1)[0][0]) if codes else None
