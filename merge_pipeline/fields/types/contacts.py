"""Email addresses and phone numbers. A household or an office may share one, and people change theirs."""

from typing import ClassVar

import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns.arrays import only
from merge_pipeline.fields.base import FieldType
from merge_pipeline.fields.normalize import normalize, without_variants


class Contact(FieldType):
    is_free_text = True
    commonness = 1e-4
    change_rate = 1.0
    made_up: ClassVar[str]  # a pattern for what people type into a form that insists

    def key_form(self, text: pa.Array, composed: bool) -> pa.Array:
        plain = normalize(without_variants(text), [self.name], self.settings.phone_region, has_own_placeholders=False)
        return super().key_form(only(plain, pc.invert(pc.match_substring_regex(plain, self.made_up))), composed)


class Email(Contact):
    name = "email"
    made_up = r"^(n/?a|none|null|unknown|nobody|no[._-]?e?mail)@|^[^@]*\s[^@]*$"


class Phone(Contact):
    name = "phone"
    made_up = rf"(1234567890?|{'|'.join(digit * 10 for digit in '123456789')})$"
    is_whereabouts = True
