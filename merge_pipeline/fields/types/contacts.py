"""Email addresses and phone numbers. A household or an office may share one, and people change theirs."""

import pyarrow as pa

from merge_pipeline.fields.base import FieldType
from merge_pipeline.fields.normalize import normalize, without_variants


class Contact(FieldType):
    is_free_text = True
    commonness = 1e-4
    change_rate = 1.0

    def key_form(self, text: pa.Array, composed: bool) -> pa.Array:
        plain = normalize(without_variants(text), [self.name], self.settings.phone_region, has_own_placeholders=False)
        return super().key_form(plain, composed)


class Email(Contact):
    name = "email"


class Phone(Contact):
    name = "phone"
    is_whereabouts = True
