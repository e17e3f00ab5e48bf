"""What a first spec declares of a field: its type, and what makes a key's spellings meet."""

import contextlib
import itertools
from collections import Counter
from collections.abc import Sequence

import phonenumbers
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.cli.drafting.profile import Column
from merge_pipeline.columns.text import as_text, fold_case

_STEPS = {"alphanumeric": r"[^\pL\pN]+", "leading_zeros": r"^0+"}
_WIDER = {frozenset({"integer", "decimal"}): "decimal", frozenset({"date", "timestamp"}): "timestamp"}
_PHONES_LOOKED_AT = 200


def field_settings(columns: Sequence[Column], is_key: bool) -> tuple[dict[str, object], str]:
    """From the field's columns in all feeds. Also gives what stops the type from being declared, if anything."""
    if subject := _subject(columns):
        region = _phone_region(columns) if subject == "phone" else None
        stand_ins = sorted({value for column in columns for value in column.stand_ins})
        settings = {"type": subject, "phone_region": region, "null_values": stand_ins}
        return {key: value for key, value in settings.items() if value}, ""
    if is_key and not columns[0].reading[0] and (steps := _normalizing_steps(columns)):
        return {"normalize": steps}, ""
    kinds = {column.reading[0] for column in columns}
    doubts = [" ".join(doubt.split()) for _, doubt in (column.reading for column in columns) if doubt]
    kind = kinds.pop() if len(kinds) == 1 else _WIDER.get(frozenset(map(str, kinds)))
    return ({"type": kind}, next(iter(doubts), "")) if kind else ({}, "")


def _subject(columns: Sequence[Column]) -> str | None:
    """That of a third of the values, or more. A small feed may have too few to show it."""
    counts: Counter[str | None] = Counter()
    for column in columns:
        counts[column.subject] += len(column.values) * (2 if column.subject else 1)
    return counts.most_common(1)[0][0]


def _normalizing_steps(columns: Sequence[Column]) -> list[str]:
    steps = []
    texts = [pc.unique(fold_case(as_text(column.values))) for column in columns]
    for step, pattern in _STEPS.items():
        changed = [pc.unique(pc.replace_substring_regex(text, pattern, "")) for text in texts]
        # A few keys meet by accident too, so more must be gained across the feeds than become one within them.
        if _shared(changed) - _shared(texts) > sum(map(len, texts)) - sum(map(len, changed)):
            steps.append(step)
            texts = changed
    return steps


def _shared(texts: list[pa.Array]) -> int:
    return sum(pc.is_in(one, other).true_count for one, other in itertools.combinations(texts, 2))


def _phone_region(columns: Sequence[Column]) -> str | None:
    """The region in which most numbers without a country code are valid. It is sought among those of the others.

    It is often just the foreign numbers that have a code, so their region cannot simply be taken.
    """
    written = [one for column in columns for one in column.sample[:_PHONES_LOOKED_AT].to_pylist()]
    codes = Counter(number.country_code or 0 for one in written if (number := _parsed(one, None)))
    local = [one for one in written if not one.startswith("+")]

    def valid_in(region: str) -> int:
        return sum(phonenumbers.is_valid_number(number) for one in local if (number := _parsed(one, region)))

    regions = [phonenumbers.region_code_for_country_code(code) for code, _ in codes.most_common()]
    best = max([*(region for region in regions if region in phonenumbers.SUPPORTED_REGIONS), "US"], key=valid_in)
    return best if valid_in(best) > len(local) / 2 else None


def _parsed(written: str, region: str | None) -> phonenumbers.PhoneNumber | None:
    with contextlib.suppress(phonenumbers.NumberParseException):
        return phonenumbers.parse(written, region)
    return None
