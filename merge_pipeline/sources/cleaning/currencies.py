"""The currency that an amount was written in. It is dropped from the number, so two must never meet in one field."""

import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns.arrays import TEXT, is_text, stored_values
from merge_pipeline.columns.text import as_text, has_any_of
from merge_pipeline.errors import MergeError
from merge_pipeline.fields.types.numbers import CURRENCY
from merge_pipeline.records.tables import currency_column
from merge_pipeline.sources.members import Members

_OF_NO_NUMBER = set(range(256)) - set(b"0123456789 .,+-")  # bytes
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


def currencies_in(written: pa.Array | pa.ChunkedArray) -> pa.Array | None:
    """Each value's sign or code, or None if no value has one."""
    distinct = stored_values(written)
    if not is_text(written.type) or not any(has_any_of(as_text(one), _OF_NO_NUMBER).any() for one in distinct):
        return None
    found = pc.extract_regex(pc.utf8_normalize(as_text(written), "NFKC"), f"(?P<sign>{CURRENCY})")
    signs = pc.utf8_rtrim(pc.struct_field(found, 0), ".").cast(TEXT)
    return signs if signs.null_count < len(signs) else None


def refuse_mixed_currencies(members: Members) -> None:
    for field in (field for field in members.fields if members.stored_types(currency_column(field))):
        signs = sorted(pc.unique(as_text(members.column(currency_column(field))).drop_null()).to_pylist())
        if signs and not set.intersection(*(_MEANINGS.get(sign, {sign}) for sign in signs)):
            raise MergeError(
                f"'{field}' has amounts in {' and '.join(signs)}, and a number does not keep its currency. Convert "
                "them to one first, or keep it in a field of its own. For that, give each source that has them "
                f"`columns: {{{field}: COLUMN, {field}_text: COLUMN}}` and "
                f"`compute: {{currency: \"regexp_extract({field}_text, '[^-0-9.,() ]+')\", {field}: {field}}}`."
            )
