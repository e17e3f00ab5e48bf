"""The currency that an amount was written in. It is dropped from the number, so two must never meet in one rule."""

import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns.arrays import TEXT, is_text
from merge_pipeline.columns.text import as_text
from merge_pipeline.errors import MergeError
from merge_pipeline.members.members import Members
from merge_pipeline.spec import Spec
from merge_pipeline.values.numbers import CURRENCY

_RULES_ON_AMOUNTS = ("sum", "mean", "max", "min", "column_max", "column_min", "other_column_max", "other_column_min")
# What each sign may stand for. Any other stands only for itself.
_MEANINGS = {
    "$": {"USD", "CAD", "AUD"},
    "US$": {"USD"},
    "C$": {"CAD"},
    "CA$": {"CAD"},
    "A$": {"AUD"},
    "AU$": {"AUD"},
    "€": {"EUR"},
    "£": {"GBP"},
    "¥": {"JPY", "CNY"},
    "₹": {"INR"},
    "zł": {"PLN"},
    "kr": {"SEK", "NOK", "DKK"},
}


def currency_column(field: str) -> str:
    return f"_currency_{field}"


def currencies_in(written: pa.Array | pa.ChunkedArray) -> pa.Array | None:
    """Each value's sign or code, or None if no value has one."""
    if not is_text(written.type) or not pc.any(pc.match_substring_regex(as_text(written), r"[^\d\s.,+-]")).as_py():
        return None
    found = pc.extract_regex(pc.utf8_normalize(as_text(written), "NFKC"), f"(?P<sign>{CURRENCY})")
    signs = pc.utf8_rtrim(pc.struct_field(found, 0), ".").cast(TEXT)
    return signs if signs.null_count < len(signs) else None


def refuse_mixed_currencies(spec: Spec, members: Members) -> None:
    for field in _fields_used_as_amounts(spec, members):
        signs = sorted(pc.unique(as_text(members.column(currency_column(field))).drop_null()).to_pylist())
        if signs and not set.intersection(*(_MEANINGS.get(sign, {sign}) for sign in signs)):
            raise MergeError(
                f"'{field}' is added up or compared, but its values are in {' and '.join(signs)}. Convert them to one "
                "currency first, or give each currency a field of its own."
            )


def _fields_used_as_amounts(spec: Spec, members: Members) -> list[str]:
    with_signs = [field for field in members.fields if members.stored_types(currency_column(field))]
    used = set()
    for location, rule in spec.merge.rules() if with_signs else ():
        if rule.name in _RULES_ON_AMOUNTS:
            own = [str(location[2])] if location[1] == "column_selection" else with_signs
            used.update([rule.column] if rule.column else own)
    return [field for field in with_signs if field in used]
