"""Whether the fields that a spec names exist."""

from collections.abc import Collection

from merge_pipeline.days.history import History
from merge_pipeline.sources.headers import assign_fields, require_columns
from merge_pipeline.spec import Spec
from merge_pipeline.spec.consistency import named_fields, require_fields
from merge_pipeline.store.store import Store


def check_fields(spec: Spec, store: Store, seen: Collection[str] = ()) -> list[str]:
    """Look for fields not `seen` in each source's newest file. Gives the sources that have none, and so leave doubt."""
    present = list(seen)
    unseen: list[str] = []
    if named_fields(spec) <= set(present):
        return unseen
    for source in spec.sources:
        history = History(spec, source, store)
        newest, before = history.newest(), len(present)
        for raw in history.tables(newest, copy=False) if newest else ():
            fields = assign_fields(spec, source, raw.table.column_names, raw.at_header())
            if fields and not seen:
                require_columns(spec, source, raw.table.column_names, fields, (), raw.at_header())
            present += [*fields, *source.constants]
        if len(present) == before:
            unseen.append(source.name)
    if not unseen:
        require_fields(spec, list(dict.fromkeys(present)))
    return unseen
