"""Email addresses and phone numbers. A household or an office may share one, so it is never enough alone."""

import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns.text import is_ascii
from merge_pipeline.fields.base import FieldType
from merge_pipeline.fields.normalize import normalize


class Contact(FieldType):
    is_free_text = True
    commonness = 1e-4
    change_rate = 1.0

    def key_form(self, text: pa.Array, composed: bool) -> pa.Array:
        settings = self.settings
        plain = text if is_ascii(text) else pc.utf8_normalize(text, "NFKC")
        plain = normalize(plain, [self.name], settings.phone_region, has_own_placeholders=False)
        return super().key_form(plain, composed)


class Email(Contact):
    name = "email"


class Phone(Contact):
    name = "phone"
    is_whereabouts = True
