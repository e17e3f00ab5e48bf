"""A vehicle identification number: 17 characters, of which the ninth may be a check digit."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns.arrays import mask, only
from merge_pipeline.columns.text import as_text, ascii_upper, has_any_of, own_bytes
from merge_pipeline.fields.base import FieldType
from merge_pipeline.fields.spelling import Spelling

_LETTERS = dict(zip(b"0123456789ABCDEFGHJKLMNPRSTUVWXYZ", map(int, "012345678912345678123457923456789"), strict=True))
_VALUES = np.array([_LETTERS.get(byte, 0) for byte in range(256)], np.int16)
_WEIGHTS = np.array([8, 7, 6, 5, 4, 3, 2, 10, 0, 9, 8, 7, 6, 5, 4, 3, 2], np.int16)


class Vin(FieldType):
    name = "vin"
    is_permanent = True
    has_check_digit = True

    def tidy(self, text: pa.Array) -> pa.Array:
        return ascii_upper(text)

    def parse(self, values: pa.Array, spelling: Spelling) -> pa.Array:
        text = self.tidy(as_text(values))
        has_other_character = has_any_of(text, set(range(256)) - _LETTERS.keys())
        vins = only(text, mask(pc.equal(pc.binary_length(text), 17)) & ~has_other_character)
        if not self.settings.check_digit or vins.null_count == len(vins):
            return vins
        letters = own_bytes(vins.fill_null("0" * 17)).reshape(-1, 17)
        expected = np.frombuffer(b"0123456789X", np.uint8)[_VALUES[letters] @ _WEIGHTS % 11]
        return only(vins, letters[:, 8] == expected)

    def key_form(self, text: pa.Array, composed: bool) -> pa.Array:
        """It is in capitals already."""
        return text
