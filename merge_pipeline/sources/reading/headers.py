"""Which column of a file is which field."""

import functools
import re
from collections.abc import Collection, Iterable, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns.text import as_text
from merge_pipeline.errors import MergeError, suggest
from merge_pipeline.records.tables import fields_in
from merge_pipeline.sources.reading.raw import RawTable
from merge_pipeline.spec import Source, Spec
from merge_pipeline.spec.models import MASK
from merge_pipeline.spec.scalars import snake_case
from merge_pipeline.spec.sources import fields_tested

_NO_HEADER = "If the file has no header, set `header_row: none`."


@functools.lru_cache(1 << 16)
def squash(name: str) -> str:
    """`Order No`, `order_no` and `ORDERNO` are one header."""
    return snake_case(name).replace("_", "")


def mapped_columns(source: Source) -> list[tuple[str, str]]:
    """Pairs of a field and a column."""
    mapped = source.columns | ({"last_seen": (source.last_seen,)} if source.last_seen else {})
    return [(field, column) for field, columns in mapped.items() for column in columns]


def expected_headers(spec: Spec, source: Source) -> set[str]:
    """Squashed headers by which a header row can be recognised."""
    names = [
        *(column for _, column in mapped_columns(source)),
        *source.ignore,
        *source.only,
        *source.fields_read,
        *spec.fields,
        *spec.merge.key_fields,
        "last_seen",
    ]
    return {squash(name) for name in names}


def are_unknown(headers: Sequence[str], expected: Collection[str]) -> bool:
    """Whether nothing shows that this line is the header."""
    return bool(expected) and not any(squash(header) in expected for header in headers)


def _as_shown(spec: Spec, source: Source, headers: Sequence[str]) -> Sequence[str]:
    """For messages. A file that lacks its header has a record in its place, whose values may be private."""
    may_be_private = spec.private_fields and are_unknown(headers, expected_headers(spec, source))
    return [MASK] * len(headers) if may_be_private else headers


def assign_fields(spec: Spec, source: Source, headers: Sequence[str], where: str) -> dict[str, int]:
    """The position of each field's first column, in the file's order. `last_seen` counts as a field here."""
    mapped = mapped_positions(source, headers, where)
    positions = {field: found[0] for field, found in mapped.items()}
    taken = {*(i for found in mapped.values() for i in found), *ignored_positions(source, headers)}
    named = {squash(field): field for field in (*source.fields_read, *(field for _, field in spec.field_uses()))} | {
        "lastseen": "last_seen"
    }
    reserved = {"golden_id", "first_seen", *(f"{other.name}_last_seen".lower() for other in spec.sources)}
    reserved.update(spec.hierarchy_columns)
    own_names = set(named.values())
    shown = _as_shown(spec, source, headers)
    for i, header in enumerate(headers):
        if i in taken:
            continue
        own_name = snake_case(header) or f"column_{i + 1}"
        field = own_name if own_name in own_names else named.get(squash(header), own_name)
        remedy = f"In source '{source.name}', map one under `columns` or list it under `ignore`."
        if field in positions and headers[positions[field]] == header:
            raise MergeError(
                f"{where}: the header '{shown[i]}' is repeated. Rename one, or list it under `ignore`. Or set "
                f"`header_row`, and map one by its place, as in `columns: {{other: column_{i + 1}}}`. {_NO_HEADER}"
            )
        if field in positions:
            name = field if shown is headers else MASK
            raise MergeError(f"{where}: '{shown[positions[field]]}' and '{shown[i]}' would both be '{name}'. {remedy}")
        positions[field] = i
    for field in source.constants.keys() & positions.keys():
        raise MergeError(f"{where}: '{field}' is both a column and a constant. List the column under `ignore`.")
    for field in reserved & positions.keys():
        raise MergeError(
            f"{where}: '{field}' is one of the golden table's own columns. In source '{source.name}', give "
            f"'{headers[positions[field]]}' another name under `columns` or list it under `ignore`."
        )
    return dict(sorted(positions.items(), key=lambda item: item[1]))


def mapped_positions(source: Source, headers: Sequence[str], where: str) -> dict[str, list[int]]:
    positions: dict[str, list[int]] = {}
    for field, wanted in mapped_columns(source):
        if len(found := _find(source, wanted, headers)) > 1:
            raise MergeError(f"{where}: the header '{wanted}' is repeated. Rename one of them in the file.")
        if found:
            positions.setdefault(field, []).extend(found)
    return positions


def ignored_positions(source: Source, headers: Sequence[str]) -> set[int]:
    """A column that is both mapped and ignored is read under its new name."""
    if not (source.ignore or source.only):
        return set()

    def positions(names: Iterable[str]) -> set[int]:
        return {i for name in names for i in _find(source, name, headers)}

    not_listed = set(range(len(headers))) - positions(source.only) if source.only else set()
    return (positions(source.ignore) | not_listed) - positions(name for _, name in mapped_columns(source))


def respelled(spec: Spec, source: Source, names: Iterable[str]) -> list[str]:
    """Those of these snake_case names that are read as another field, only because a rule names that.

    A rule on `dealer_code` makes the header `DEALERCODE` that field, which is the one way in which it changes reading.
    """
    of_rules = {field for _, field in spec.merge.field_uses()}
    own = {*of_rules, *spec.fields, *source.columns, *source.constants, *source.compute, *source.fields_read}
    squashed = {squash(field) for field in of_rules - {*spec.fields, *spec.merge.key_fields}}
    return [name for name in fields_in(names) if name not in own and name.replace("_", "") in squashed]


def numeric_positions(spec: Spec, source: Source, headers: Sequence[str], where: str) -> set[int]:
    return {i for field, i in assign_fields(spec, source, headers, where).items() if spec.field(field).kind.is_numeric}


def require_columns(
    spec: Spec, source: Source, raw: RawTable, found: Collection[str], earlier: Collection[str]
) -> None:
    """Refuse a file without a column that the source names, or that the merge uses and `earlier` snapshots had."""
    headers = raw.table.column_names
    where = raw.at_header()
    needed = [*(field for _, field in spec.merge.field_uses() if field in earlier), *source.named_fields]
    missing = [(field, field) for field in needed if field not in (*found, *source.compute, *source.columns)]
    missing += [
        (field, column)
        for field, column in mapped_columns(source)
        if field not in found or not _find(source, column, headers)
    ]
    missing += [(snake_case(column), column) for column in source.only if not _find(source, column, headers)]
    is_in_doubt = (
        bool(raw.header_line) and source.header_row is None and are_unknown(headers, expected_headers(spec, source))
    )
    headers = list(dict.fromkeys(_as_shown(spec, source, headers)))
    for field, column in missing:
        if not source.may_lack(field) and field not in source.constants:
            present = set(_find(source, column, raw.table.column_names))
            if source.only and present & ignored_positions(source, raw.table.column_names):
                raise MergeError(f"{where}: the spec needs the column '{column}'. Add it to the source's `only`.")
            is_left_out = present & set(raw.left_out)
            cause = "It was ignored when the store made its copy." if is_left_out else suggest(column, headers)
            remedy = _remedy_for_missing(source, field)
            raise MergeError(
                f"{where}: the column '{column}' is missing. {cause} {remedy}{f' {_NO_HEADER}' * is_in_doubt}"
            )
    given = {*found, *source.constants, *source.compute}
    if source.path and not any(field in given or source.may_lack(field) for field in spec.merge.compared_fields):
        raise MergeError(
            f"{where}: no column is a match field ({', '.join(spec.merge.compared_fields)}). The headers found are: "
            f"{', '.join(headers[:20])[:300]}. Map one under `columns`, or set `header_row` or `separator`. "
            + _NO_HEADER
        )
    if source.path and is_in_doubt and not (set(found) <= set(earlier) or _has_words_above_numbers(raw.table)):
        raise MergeError(
            f"{where}: the spec names none of the columns, so this line may be a row: {', '.join(headers[:20])[:300]}. "
            f"If it is the header, set `header_row: {raw.header_line}`. {_NO_HEADER}"
        )
    if source.ignore and not found:
        raise MergeError(f"{where}: source '{source.name}' ignores every column, so no row is left. Ignore fewer.")


def _remedy_for_missing(source: Source, field: str) -> str:
    """With `optional`, rows would lose a key that was only renamed, or all fail a filter that tests the field."""
    renamed = "If it was renamed, map the new name under `columns`, and the old one under `before`."
    if field in fields_tested(source.filter):
        return (
            f"{renamed} If old files lack it, they need `filter: {{}}` under `before`, or all their rows would leave."
        )
    return f"{renamed} If source '{source.name}' may lack it, set `optional: [{field}]`."


def _has_words_above_numbers(table: pa.Table) -> bool:
    """`name,zip` above `Ann,60630` is no row, since it has no digit in the columns where every row has one."""
    above_numbers = [
        header
        for header, column in zip(table.column_names, table.columns, strict=True)
        if header.strip() and pc.all(pc.match_substring_regex(as_text(column), r"\d|^\s*$")).as_py()
        if pc.any(pc.match_substring_regex(as_text(column), r"\d")).as_py()
    ]
    return bool(above_numbers) and not re.search(r"\d", "".join(above_numbers))


def _find(source: Source, wanted: str, headers: Sequence[str]) -> list[int]:
    """A column that has a header goes by its place too, but only if the spec says that the file has one."""
    exact = [i for i, header in enumerate(headers) if header.strip() == wanted]
    alike = [i for i, header in enumerate(headers) if squash(wanted) == (squash(header) or f"column{i + 1}")]
    by_place = [i for i in range(len(headers)) if source.header_row and squash(wanted) == f"column{i + 1}"]
    return exact or alike or by_place
