"""Companies' names.

Pine & Elm Corp.    PINE AND ELM CORPORATION    the same key
Pine & Elm Corp.    Pine & Elm                  close: only the legal form is missing
Oak Income Fund     Oak Income Fund II          two companies, whatever else agrees
"""

import re

import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns import encoding
from merge_pipeline.columns.arrays import TEXT, Floats, Ints, Mask
from merge_pipeline.columns.text import visible
from merge_pipeline.fields.base import FieldType
from merge_pipeline.fields.comparing import Values, each_pair, edit_similarity
from merge_pipeline.fields.normalize import Abbreviations, bare_words, in_latin

LEGAL_FORMS = Abbreviations(
    LLC=["LIMITED LIABILITY COMPANY", "LIMITED LIABILITY COMP", "LIMITED LIABILITY CO", "L L C"],
    LLP=["LIMITED LIABILITY PARTNERSHIP", "L L P"],
    LP=["LIMITED PARTNERSHIP", "L P"],
    PLC=["PUBLIC LIMITED COMPANY", "P L C"],
    GMBH=["GESELLSCHAFT MIT BESCHRANKTER HAFTUNG", "G M B H"],
    AG=["AKTIENGESELLSCHAFT", "A G"],
    KG=["KOMMANDITGESELLSCHAFT"],
    SA=["SOCIETE ANONYME", "SOCIEDAD ANONIMA", "SOCIEDADE ANONIMA", "S A"],
    SARL=["SOCIETE A RESPONSABILITE LIMITEE", "S A R L"],
    SAS=["S A S"],
    SL=["SOCIEDAD LIMITADA", "S L"],
    SPA=["SOCIETA PER AZIONI", "S P A"],
    SRL=["S R L"],
    BV=["BESLOTEN VENNOOTSCHAP", "B V"],
    NV=["NAAMLOZE VENNOOTSCHAP", "N V"],
    AB=["AKTIEBOLAG"],
    AS=["AKSJESELSKAP", "AKTIESELSKAB", "ANONIM SIRKETI", "A S"],
    OY=["OSAKEYHTIO"],
    KK=["KABUSHIKI KAISHA", "株式会社", "K K"],
    PTY=["PROPRIETARY"],
    PTE=["PRIVATE", "PVT"],
    INC=["INCORPORATED"],
    CORP=["CORPORATION"],
    CO=["COMPANY"],
    LTD=["LIMITED"],
)
_SAYS_LITTLE = rf"\b(?:THE|{'|'.join(LEGAL_FORMS.short)})\b"
_NUMBER = re.compile(r".*\d.*|(?=[IVX])X{0,3}(?:IX|IV|V?I{0,3})")
_SIMILARITY_WITHOUT_FORMS = 0.95  # in a tier with a threshold, of names that differ in nothing else


class CompanyName(FieldType):
    name = "company_name"
    is_free_text = True
    commonness = 1e-4
    change_rate = 0.25

    def key_form(self, text: pa.Array, composed: bool) -> pa.Array:
        text = pc.replace_substring_regex(text, r"[&\x{ff06}]", " and ")
        # Japanese has no spaces, and writes this form in three ways.
        text = pc.replace_substring_regex(text, r"株式会社|[(\x{ff08}]株[)\x{ff09}]|\x{3231}", " 株式会社 ")
        return LEGAL_FORMS.shorten(bare_words(text))

    def compared(self, written: pa.Array, keys: pa.Array) -> pa.Array:
        spelled = in_latin(keys)
        without_form = visible(pc.replace_substring_regex(spelled, _SAYS_LITTLE, ""))
        return pc.if_else(pc.equal(without_form, ""), spelled, without_form)

    def similarity(self, values: Values, ours: Ints, theirs: Ints, measure: str) -> Floats:
        without_forms = edit_similarity(values.strings[ours], values.strings[theirs], measure)
        return _SIMILARITY_WITHOUT_FORMS * without_forms * ~self.rule_out(values, ours, theirs)

    def levels(self, values: Values, ours: Ints, theirs: Ints) -> Ints:
        return values.levels_of_words(ours, theirs)

    def agree(self, values: Values, ours: Ints, theirs: Ints) -> Mask:
        """An Inc and an LP of one name are often parent and child."""
        have_other_forms = each_pair(_have_none_in_common, values.derived(_legal_forms), ours, theirs)
        return super().agree(values, ours, theirs) & ~have_other_forms

    def rule_out(self, values: Values, ours: Ints, theirs: Ints) -> Mask:
        numbers = values.derived(_numbers)
        return numbers[ours] != numbers[theirs]


def _legal_forms(values: Values) -> list[set[str]]:
    return [set(text.split()).intersection(LEGAL_FORMS.short) for text in values.texts.to_pylist()]


def _have_none_in_common(ours: set[str], theirs: set[str]) -> bool:
    return bool(ours and theirs) and ours.isdisjoint(theirs)


def _numbers(values: Values) -> Ints:
    """A code that is equal for names with the same numbers, Roman ones included."""
    found = (" ".join(sorted(filter(_NUMBER.fullmatch, words))) for words in values.words)
    return encoding.encode(pa.array(found, TEXT))
