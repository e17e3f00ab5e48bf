"""Whether the fields that a spec names exist."""

from collections.abc import Collection

from merge_pipeline.errors import MergeError
from merge_pipeline.inputs.history import History
from merge_pipeline.inputs.intake import Intake
from merge_pipeline.reading.headers import assign_fields, require_columns
from merge_pipeline.spec import Source, Spec
from merge_pipeline.spec.consistency import named_fields, require_fields
from merge_pipeline.store.store import Store


def check_fields(spec: Spec, store: Store, seen: Collection[str] = ()) -> list[str]:
    """Look for fields not `seen` in each source's newest file. Gives the sources that have none, and so leave doubt."""
    present = list(seen)
    unseen: list[str] = []
    if named_fields(spec) <= set(present):
        return unseen
    for source in spec.sources:
        try:
            fields = _fields_of_newest(spec, source, store, require=not seen)
        except MergeError:
            if not seen:
                raise
            fields = []  # a bad file fails its own day, and no other
        present += fields
        if not fields:
            unseen.append(source.name)
    if not unseen:
        require_fields(spec, list(dict.fromkeys(present)))
    return unseen


def _fields_of_newest(spec: Spec, source: Source, store: Store, require: bool) -> list[str]:
    history, intake, present = History(spec, source, store), Intake(spec, source, store.folder, ()), []
    for file in history.files_of(newest) if (newest := history.newest()) else ():
        for raw in intake.read(file)[1]:
            fields = assign_fields(spec, source, raw.table.column_names, raw.at_header())
            if fields and require:
                require_columns(spec, source, raw.table.column_names, fields, (), raw.at_header())
            present += [*fields, *source.constants]
    return present
