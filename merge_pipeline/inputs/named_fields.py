"""Whether the fields that a spec names exist, and fit what it does with them."""

from collections.abc import Collection, Iterator

from merge_pipeline.errors import MergeError, SpecError
from merge_pipeline.inputs.expression_types import Types, try_expressions, types_of_source
from merge_pipeline.inputs.history import History
from merge_pipeline.inputs.intake import Intake
from merge_pipeline.reading.headers import assign_fields
from merge_pipeline.reading.raw import RawTable
from merge_pipeline.spec import Source, Spec
from merge_pipeline.spec.consistency import named_fields, not_for_shards, require_fields
from merge_pipeline.store.store import Store
from merge_pipeline.values.lists import has_lists


def validate_on_files(spec: Spec, store: Store) -> list[str]:
    """Against each source's newest file. Gives the sources that have none, and so leave doubt."""
    types: dict[str, Types] = {source.name: {} for source in spec.sources}
    for source in spec.sources:
        for as_then, raw in _newest_tables(spec, source, store):
            types[source.name] |= types_of_source(spec, as_then, raw)
            _refuse_lists_on_shards(spec, as_then, raw)
    unseen = [name for name, fields in types.items() if not fields]
    if not unseen:
        require_fields(spec, list(dict.fromkeys(name for fields in types.values() for name in fields)))
    try_expressions(spec, types)
    return unseen


def check_fields(spec: Spec, store: Store, seen: Collection[str]) -> None:
    """Look for fields not `seen` in each source's newest file. A source that has none may yet send them."""
    if named_fields(spec) <= set(seen):
        return
    of_sources = [_fields_of_newest(spec, source, store) for source in spec.sources]
    if all(of_sources):
        require_fields(spec, list(dict.fromkeys([*seen, *(name for fields in of_sources for name in fields)])))


def _fields_of_newest(spec: Spec, source: Source, store: Store) -> list[str]:
    try:
        of_tables = [_positions(spec, as_then, raw) for as_then, raw in _newest_tables(spec, source, store)]
    except MergeError:
        return []  # a bad file fails its own day, and no other
    return [name for positions in of_tables for name in (*positions, *source.constants)]


def _refuse_lists_on_shards(spec: Spec, source: Source, raw: RawTable) -> None:
    for field, i in _positions(spec, source, raw).items() if spec.engine.is_sharded and raw.is_typed else ():
        if field in spec.merge.match_fields and field != source.id and has_lists(raw.table.column(i)):
            raise SpecError([spec.problem(("engine",), not_for_shards(field))])


def _positions(spec: Spec, source: Source, raw: RawTable) -> dict[str, int]:
    return assign_fields(spec, source, raw.table.column_names, raw.at_header())


def _newest_tables(spec: Spec, source: Source, store: Store) -> Iterator[tuple[Source, RawTable]]:
    """Each beside the source's settings for its date."""
    history = History(spec, source, store)
    if newest := history.newest():
        intake = Intake(spec, source.on(newest.date), store.folder, ())
        yield from ((intake.source, raw) for file in history.files_of(newest) for raw in intake.read(file)[1])
