"""Companies' names.

Pine & Elm Corp.    PINE AND ELM CORPORATION    the same key
Pine & Elm Corp.    Pine & Elm                  close: only the legal form is missing
Oak Income Fund     Oak Income Fund II          two companies, whatever else agrees
"""

import re

import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns import encoding
from merge_pipeline.columns.arrays import TEXT, Floats, Ints, Mask, only
from merge_pipeline.columns.text import visible
from merge_pipeline.fields.base import FieldType
from merge_pipeline.fields.comparing import Values, each_pair, edit_similarity
from merge_pipeline.fields.normalize import bare_words, in_latin, replace_words

# Longer forms come first, since they hold shorter ones.
_LEGAL_FORMS = {
    "LIMITED LIABILITY (?:COMPANY|COMP|CO)|L L C": "LLC",
    "LIMITED LIABILITY PARTNERSHIP|L L P": "LLP",
    "LIMITED PARTNERSHIP|L P": "LP",
    "PUBLIC LIMITED COMPANY|P L C": "PLC",
    "GESELLSCHAFT MIT BESCHRANKTER HAFTUNG|G M B H": "GMBH",
    "AKTIENGESELLSCHAFT|A G": "AG",
    "SOCIETE ANONYME|SOCIEDAD ANONIMA|S A": "SA",
    "S A R L": "SARL",
    "S P A": "SPA",
    "S R L": "SRL",
    "B V": "BV",
    "N V": "NV",
    "PROPRIETARY": "PTY",
    "PRIVATE|PVT": "PTE",
    "INCORPORATED": "INC",
    "CORPORATION": "CORP",
    "COMPANY": "CO",
    "LIMITED": "LTD",
}
_ANY_FORM = "|".join([*_LEGAL_FORMS.values(), "THE", "AB", "AS", "OY", "KG", "KK"])
_NUMBER = re.compile(r".*\d.*|(?=[IVX])X{0,3}(?:IX|IV|V?I{0,3})")


class CompanyName(FieldType):
    name = "company_name"
    is_free_text = True
    commonness = 1e-4

    def key_form(self, text: pa.Array, composed: bool) -> pa.Array:
        words = bare_words(pc.replace_substring_regex(text, "[&\uff06]", " and "))
        return only(words := replace_words(words, _LEGAL_FORMS), pc.not_equal(words, ""))

    def compared(self, written: pa.Array, keys: pa.Array) -> pa.Array:
        spelled = in_latin(keys)
        without_form = visible(pc.replace_substring_regex(spelled, rf"\b(?:{_ANY_FORM})\b", ""))
        return pc.if_else(pc.equal(without_form, ""), spelled, without_form)

    def similarity(self, values: Values, ours: Ints, theirs: Ints, measure: str) -> Floats:
        without_forms = edit_similarity(values.strings[ours], values.strings[theirs], measure)
        return 0.95 * without_forms * ~self.rule_out(values, ours, theirs)

    def levels(self, values: Values, ours: Ints, theirs: Ints) -> Ints:
        return values.levels_of_words(ours, theirs)

    def agree(self, values: Values, ours: Ints, theirs: Ints) -> Mask:
        """An Inc and an LP of one name are often parent and child."""
        forms = values.cached(
            "forms", lambda: [set(text.split()) & {*_LEGAL_FORMS.values()} for text in values.texts.to_pylist()]
        )
        differ = each_pair(
            lambda one, other: (one and other and one.isdisjoint(other)) or False, forms, ours, theirs, bool
        )
        return super().agree(values, ours, theirs) & ~differ

    def rule_out(self, values: Values, ours: Ints, theirs: Ints) -> Mask:
        def numbers() -> Ints:
            found = (" ".join(sorted(filter(_NUMBER.fullmatch, words))) for words in values.words)
            return encoding.encode(pa.array(found, TEXT))

        codes = values.cached("numbers", numbers)
        return codes[ours] != codes[theirs]
