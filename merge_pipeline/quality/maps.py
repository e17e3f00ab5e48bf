"""The check that a source gets for its maps from files."""

import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns.arrays import TEXT
from merge_pipeline.columns.text import as_text
from merge_pipeline.expressions.syntax import names_in
from merge_pipeline.quality.declared import TableSubject
from merge_pipeline.quality.results import Check, Finding
from merge_pipeline.reading.maps import replacements
from merge_pipeline.spec import Source
from merge_pipeline.values.column import clean_column
from merge_pipeline.values.convert import Spelling
from merge_pipeline.wording import counted

_VALUES_NAMED = 20


def map_checks(source: Source) -> list[Check[TableSubject]]:
    check = Check(source.name, "values_mapped", "Each map's file has every value of its field.", values_mapped)
    return [check] if _checked_files(source) else []


def values_mapped(table: TableSubject) -> Finding:
    """A value that is already what others become lacks nothing."""
    spec = table.spec
    source = table.spec.source(table.asset).on(table.date)
    sentences = []
    lacking = []
    for field, file in _checked_files(source).items():
        results = pa.array(replacements(spec, source, field).values(), TEXT)
        known = as_text(clean_column(results, spec.field(field), False, Spelling(spec.timezone, ".")).values)
        values = as_text(table.column(field)).drop_null()
        counts = pc.value_counts(values.filter(pc.invert(pc.is_in(values, known)))).to_pylist()
        found = [
            (spec.shown(field, one["values"]), one["counts"]) for one in sorted(counts, key=lambda one: -one["counts"])
        ]
        lacking += [{"field": field, "value": value, "rows": count} for value, count in found]
        if found:
            named = ", ".join(value[:80] for value, _ in found[:_VALUES_NAMED]) + ", ..." * (len(found) > _VALUES_NAMED)
            sentences.append(f"{file} lacks {counted(len(found), 'value')} of {field}: {named}.")
    message = " ".join(sentences) or "The maps have every value."
    return Finding(not lacking, message, len(lacking), pa.Table.from_pylist(lacking) if lacking else None)


def _checked_files(source: Source) -> dict[str, str]:
    """What a map gave can no longer be seen in a field that is then computed from itself."""
    reworked = [field for field, sql in source.compute.items() if field in names_in(sql)]
    return {field: file for field, file in source.map_files.items() if field not in reworked}
